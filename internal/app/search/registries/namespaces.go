package registries

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	lookupTimeout  = 10 * time.Second
	lookupInterval = 30 * time.Second
	lookupWorkers  = 32
)

// presence is what is known of a namespace. When clusters differ, the highest value wins.
type presence int

const (
	absent presence = iota
	unanswered
	present
)

type namespaceKey struct{ cluster, name string }

// namespaceLookups asks members whether a namespace exists, to tell an empty one from a misspelt one. It works in the background, so a plan
// never waits for a member.
type namespaceLookups struct {
	watcher *multicluster.Watcher
	changed func()
	queue   *workqueue.Queue[namespaceKey]

	mu      sync.Mutex
	answers map[namespaceKey]presence
	used    sets.Set[namespaceKey]
}

func newNamespaceLookups(ctx context.Context, watcher *multicluster.Watcher, changed func()) *namespaceLookups {
	l := &namespaceLookups{watcher: watcher, changed: changed, answers: map[namespaceKey]presence{}, used: sets.New[namespaceKey]()}
	l.queue = workqueue.New(ctx, workqueue.Options{Workers: lookupWorkers}, l.ask)
	return l
}

// find returns what the clusters have answered so far.
func (l *namespaceLookups) find(name string, clusters sets.Set[string]) (found presence) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for cluster := range clusters {
		key := namespaceKey{cluster, name}
		if _, asked := l.answers[key]; !asked {
			l.answers[key] = unanswered
			l.queue.Add(key)
		}
		l.used.Insert(key)
		found = max(found, l.answers[key])
	}
	return found
}

// forgetUnused stops the lookups that find has not needed since the last call.
func (l *namespaceLookups) forgetUnused() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.answers, func(key namespaceKey, _ presence) bool { return !l.used.Has(key) })
	clear(l.used)
}

func (l *namespaceLookups) ask(ctx context.Context, key namespaceKey) workqueue.Outcome {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// If the member is down or forbids the request, the namespace counts as absent.
	answer := absent
	if member, err := l.watcher.Cluster(key.cluster); err == nil && member.GetAPIReader().Get(ctx, client.ObjectKey{Name: key.name}, &corev1.Namespace{}) == nil {
		answer = present
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before, needed := l.answers[key]
	if needed && before != answer {
		l.answers[key] = answer
		l.changed()
	}
	if !needed || answer == present {
		return workqueue.Outcome{}
	}
	return workqueue.Outcome{After: lookupInterval}
}
