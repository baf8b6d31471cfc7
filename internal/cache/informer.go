package cache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kind"
	"github.com/skein/skein/internal/link"
	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/internal/owner"
)

// Informer holds the objects of one kind and tells its listeners how they change.
// An object that is replaced by another of the same name is always a deletion and then an addition.
type Informer struct {
	ctx      context.Context
	stop     context.CancelCauseFunc
	cache    *Cache
	kind     kind.Kind
	settings Settings
	feeds    []*feed
	started  time.Time

	store         toolscache.Indexer
	synced        milestone
	clusterScoped atomic.Bool

	// changes puts writes to the store, and what listeners are told of them, in one order.
	changes   sync.Mutex
	listeners map[*listener]struct{}

	healthMu  sync.Mutex
	health    Health
	reported  chan struct{} // closed and replaced whenever a feed reports
	observers map[*func(Health)]struct{}
}

var _ ctrlcache.Informer = (*Informer)(nil)

func startInformer(c *Cache, k kind.Kind, settings Settings, indexes map[string]client.IndexerFunc) *Informer {
	i := &Informer{
		cache: c, kind: k, settings: settings, started: time.Now(),
		synced:    newMilestone(k.String()),
		listeners: map[*listener]struct{}{},
		reported:  make(chan struct{}),
		observers: map[*func(Health)]struct{}{},
	}
	i.ctx, i.stop = context.WithCancelCause(logging.With(c.ctx, zap.Stringer("kind", k)))

	indexers := toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}
	for field, values := range indexes {
		indexers[fieldIndex(field)] = i.fieldIndexer(field, values)
	}
	i.store = toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, indexers)

	namespaces := settings.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		i.feeds = append(i.feeds, &feed{informer: i, namespace: namespace, wake: owner.NewSignal()})
	}
	for _, f := range i.feeds {
		c.goroutines.Go(f.run)
	}
	return i
}

// AddIndexers implements cache.Informer.
func (i *Informer) AddIndexers(indexers toolscache.Indexers) error {
	if err := i.store.AddIndexers(indexers); err != nil {
		return i.named(err)
	}
	return nil
}

// HasSynced implements cache.Informer.
func (i *Informer) HasSynced() bool { return i.synced.HasSynced() }

// HasSyncedChecker implements cache.Informer.
func (i *Informer) HasSyncedChecker() toolscache.DoneChecker { return i.synced }

// IsStopped implements cache.Informer.
func (i *Informer) IsStopped() bool { return i.ctx.Err() != nil }

func (i *Informer) put(obj client.Object) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	return i.putLocked(obj)
}

func (i *Informer) putLocked(obj client.Object) error {
	old, err := i.stored(obj)
	if err != nil {
		return err
	}
	recreated := old != nil && old.GetUID() != obj.GetUID()
	if old != nil && !recreated && obj.GetResourceVersion() != "" && old.GetResourceVersion() == obj.GetResourceVersion() {
		return nil
	}
	if err := i.store.Update(obj); err != nil {
		return err
	}
	if recreated {
		i.announce(notice{old: old, inferred: true})
		old = nil
	}
	i.announce(notice{old: old, current: obj, initial: !i.HasSynced()})
	return nil
}

func (i *Informer) remove(last client.Object) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	if old, err := i.stored(last); old == nil {
		return err
	}
	if err := i.store.Delete(last); err != nil {
		return err
	}
	i.announce(notice{old: last})
	return nil
}

// replace makes listed the whole content of f's namespace.
func (i *Informer) replace(f *feed, listed []client.Object) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	held, err := i.lookup(f.namespace, nil)
	if err != nil {
		return err
	}
	present := make(map[client.ObjectKey]bool, len(listed))
	for _, obj := range listed {
		present[client.ObjectKeyFromObject(obj)] = true
	}
	for _, item := range held {
		if old := restore(item); !present[client.ObjectKeyFromObject(old)] {
			if err := i.store.Delete(item); err != nil {
				return err
			}
			i.announce(notice{old: old, inferred: true})
		}
	}
	for _, obj := range listed {
		if err := i.putLocked(obj); err != nil {
			return err
		}
	}
	i.markListedLocked(f)
	return nil
}

func (i *Informer) markListedLocked(f *feed) {
	f.listed = true
	for _, other := range i.feeds {
		if !other.listed {
			return
		}
	}
	if !i.HasSynced() {
		close(i.synced.done)
		i.announce(notice{})
	}
}

func (i *Informer) stored(like client.Object) (client.Object, error) {
	item, found, err := i.store.Get(like)
	if !found {
		return nil, err
	}
	return restore(item), nil
}

func (i *Informer) named(err error) error {
	return fmt.Errorf("%s: %s: %w", link.Describe(i.cache.opts.Cluster), i.kind, err)
}

// milestone is the moment at which an informer or a listener has seen a whole first list.
type milestone struct {
	name string
	done chan struct{}
}

func newMilestone(name string) milestone { return milestone{name: name, done: make(chan struct{})} }

func (m milestone) Name() string                             { return m.name }
func (m milestone) Done() <-chan struct{}                    { return m.done }
func (m milestone) HasSynced() bool                          { return toolscache.IsDone(m) }
func (m milestone) HasSyncedChecker() toolscache.DoneChecker { return m }
