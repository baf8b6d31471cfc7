package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// maxNamed is how many of the objects that cannot be read a message names. The log has them all.
	maxNamed = 3
	// refetchesPerSecond keeps a transform that panics at every object from flooding the server.
	refetchesPerSecond = 5
)

// markInvalid needs i.mu.
func (i *Informer) markInvalid(it item) {
	if i.invalid[it.Key].Identity != it.Identity {
		logging.From(i.ctx).Error("Cannot read an object; the others go on", append(goroutine.LogFields(it.err), zap.Stringer("object", it.Key))...)
	}
	i.invalid[it.Key] = it
	i.invalidKeys.add(it.Key)
	if i.store.get(it.Key) == nil {
		i.unreadKeys.add(it.Key)
	}
	// A panic may depend on more than the object, so it is retried. What does not decode never will.
	if _, panicked := errors.AsType[*goroutine.PanicError](it.err); !panicked {
		return
	}
	if i.refetches == nil {
		opts := workqueue.Options{QPS: refetchesPerSecond, Backoff: workqueue.Backoff{Min: MinRetry, Max: time.Minute}}
		i.refetches = workqueue.New(i.ctx, opts, i.refetch)
	}
	i.refetches.AddAfter(it.Key, MinRetry)
}

// clearInvalid needs i.mu.
func (i *Informer) clearInvalid(key client.ObjectKey) {
	delete(i.invalid, key)
	i.invalidKeys.remove(key)
	i.unreadKeys.remove(key)
}

// refetch gets an object again, since a transform that panicked may have changed a part of it. Any newer state is left to the watch.
func (i *Informer) refetch(ctx context.Context, key client.ObjectKey) workqueue.Outcome {
	// The health does not yet show a list that is being stored, so this waits for the lock.
	i.mu.Lock()
	_, invalid := i.invalid[key]
	i.mu.Unlock()
	if !invalid {
		return workqueue.Outcome{}
	}
	opts := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name).String()}
	_, err := i.listerWatcher.List(ctx, key.Namespace, opts, func(received runtime.Object) error {
		it, err := i.decode(received)
		i.change(key, func(i *Informer) {
			if err == nil && it.err == nil && i.invalid[key].Identity == it.Identity {
				i.put(it)
			}
		})
		return err
	})
	if err != nil {
		logging.From(ctx).Debug("Cannot get an object again", zap.Stringer("object", key), zap.Error(err))
	}
	return workqueue.Outcome{Retry: true}
}

// describeInvalid needs i.mu.
func (i *Informer) describeInvalid() (unread *client.ObjectKey, invalid error) {
	if len(i.invalid) == 0 {
		return nil, nil
	}
	if len(i.unreadKeys) > 0 {
		unread = new(i.unreadKeys[0])
	}
	keys := i.invalidKeys
	var named []string
	for _, key := range keys[:min(len(keys), maxNamed)] {
		named = append(named, fmt.Sprintf("%s: %v", toolscache.NamespacedNameAsObjectName(key), i.invalid[key].err))
	}
	if more := len(keys) - maxNamed; more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return unread, errors.New(strings.Join(named, "; "))
}

// whyInvalid returns nil unless the object exists and cannot be read.
func (i *Informer) whyInvalid(key client.ObjectKey) error {
	if i.Health().Invalid == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.invalid[key].err
}

// sortedKeys is a set that stays in order, so that an event does not have to sort it.
type sortedKeys []client.ObjectKey

func (s sortedKeys) find(key client.ObjectKey) (int, bool) {
	return slices.BinarySearchFunc(s, key, func(a, b client.ObjectKey) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (s sortedKeys) namespaces() (names []string) {
	for len(s) > 0 {
		names = append(names, s[0].Namespace)
		next, _ := s.find(client.ObjectKey{Namespace: s[0].Namespace + "\x00"})
		s = s[next:]
	}
	return names
}

func (s *sortedKeys) add(key client.ObjectKey) {
	if n, found := s.find(key); !found {
		*s = slices.Insert(*s, n, key)
	}
}

func (s *sortedKeys) remove(key client.ObjectKey) {
	if n, found := s.find(key); found {
		*s = slices.Delete(*s, n, n+1)
	}
}
