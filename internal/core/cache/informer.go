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

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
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
	codec         *object.Codec
	synced        milestone
	clusterScoped atomic.Bool
	lists         atomic.Int64

	// changes puts writes to the store, and what listeners are told of them, in one order.
	changes   sync.Mutex
	listeners map[*listener]struct{}
	counted   int // objects that Options.Count was told of

	healthMu  sync.Mutex
	health    Health
	reported  chan struct{} // closed and replaced whenever a feed reports
	observers map[*func(Health)]struct{}
}

var _ ctrlcache.Informer = (*Informer)(nil)

func startInformer(c *Cache, k kind.Kind, example client.Object, settings Settings, indexes map[string]client.IndexerFunc) *Informer {
	i := &Informer{
		cache: c, kind: k, settings: settings, started: time.Now(),
		synced:    newMilestone(k.String()),
		listeners: map[*listener]struct{}{},
		reported:  make(chan struct{}),
		observers: map[*func(Health)]struct{}{},
	}
	i.ctx, i.stop = context.WithCancelCause(logging.With(c.ctx, zap.Stringer("kind", k)))

	if !settings.KeepDecoded {
		i.codec = object.NewCodec(example, k.GVK)
	}
	indexers := toolscache.Indexers{}
	for field, values := range indexes {
		indexers[fieldIndex(field)] = i.fieldIndexer(field, values)
	}
	i.store = newStore(indexers)

	namespaces := settings.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		i.feeds = append(i.feeds, &feed{informer: i, namespace: namespace, wake: goroutine.NewSignal()})
	}
	for _, f := range i.feeds {
		c.goroutines.Go(f.run)
	}
	return i
}

// AddIndexers implements cache.Informer.
func (i *Informer) AddIndexers(indexers toolscache.Indexers) error {
	decoding := make(toolscache.Indexers, len(indexers))
	for name, values := range indexers {
		decoding[name] = func(item any) ([]string, error) { return values(held(item).Shared()) }
	}
	return i.addIndexers(decoding)
}

func (i *Informer) addIndexers(indexers toolscache.Indexers) error {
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

func (i *Informer) put(obj *object.Stored) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	return i.putLocked(obj)
}

func (i *Informer) putLocked(obj *object.Stored) error {
	old, err := i.get(obj.Key)
	if err != nil {
		return err
	}
	if old != nil && old.SameState(obj) {
		return nil
	}
	if err := i.store.Update(obj); err != nil {
		return err
	}
	if old != nil && old.UID != obj.UID {
		i.announce(notice{old: old, inferred: true})
		old = nil
	}
	i.announce(notice{old: old, current: obj, initial: !i.HasSynced()})
	return nil
}

func (i *Informer) remove(last *object.Stored) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	if old, err := i.get(last.Key); old == nil {
		return err
	}
	if err := i.store.Delete(last); err != nil {
		return err
	}
	i.announce(notice{old: last})
	return nil
}

// replace makes listed the whole content of f's namespace.
func (i *Informer) replace(f *feed, listed []*object.Stored) error {
	i.changes.Lock()
	defer i.changes.Unlock()
	before, err := i.lookup(f.namespace, nil)
	if err != nil {
		return err
	}
	present := make(map[client.ObjectKey]bool, len(listed))
	for _, obj := range listed {
		present[obj.Key] = true
	}
	for _, item := range before {
		if old := held(item); !present[old.Key] {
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

// get returns nil if there is no such object.
func (i *Informer) get(key client.ObjectKey) (*object.Stored, error) {
	item, found, err := i.store.GetByKey(storeKey(key))
	if !found {
		return nil, err
	}
	return held(item), nil
}

// count needs i.changes.
func (i *Informer) count(change int) {
	if tell := i.cache.opts.Count; tell != nil && change != 0 {
		i.counted += change
		tell(i.kind, change)
	}
}

// uncount takes the objects of an informer that has stopped out of the count.
func (i *Informer) uncount() {
	i.changes.Lock()
	defer i.changes.Unlock()
	i.count(-i.counted)
}

func (i *Informer) named(err error) error {
	return fmt.Errorf("%s: %s: %w", transport.Describe(i.cache.opts.Cluster), i.kind, err)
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

// KindIsGone is the cache's answer for the informer's kind.
func (i *Informer) KindIsGone(ctx context.Context) (bool, error) {
	return i.cache.KindIsGone(ctx, i.kind.GVK)
}
