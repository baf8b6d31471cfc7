package cache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/features"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Informer holds the objects of one kind and tells its listeners how they change. It has a Reflector for each of its namespaces.
// An object that is replaced by another of the same name is always a deletion and then an addition.
type Informer struct {
	ctx           context.Context
	stop          context.CancelCauseFunc
	cache         *Cache
	kind          kind.Kind
	settings      Settings
	codec         *object.Codec
	started       time.Time
	pending       []*pendingWrites // one for each reflector
	synced        SyncMark
	listerWatcher ListerWatcher // set before the reflectors start

	// Reads use these, and take no lock of the informer's.
	store         *indexer
	status        atomic.Pointer[status]
	clusterScoped atomic.Bool
	// lastRefusal is when the server began to refuse the kind, or when a read last failed for that, as the time since started.
	lastRefusal atomic.Int64

	users map[user]func() bool // guarded by cache.mu

	// mu puts the writes to the store, and what listeners are told of them, in one order.
	mu          sync.Mutex
	namespaces  []*namespaceStore
	invalid     map[client.ObjectKey]item
	invalidKeys sortedKeys
	unreadKeys  sortedKeys                         // the invalid objects that the store lacks
	refetches   *workqueue.Queue[client.ObjectKey] // nil until a transform panics
	lists       int
	askedIfGone time.Time
	counted     int // objects that Options.Count was told of
	listeners   map[*listener]struct{}
	subscribers int
	hasProblem  bool // that Options.Report was told of
}

func startInformer(c *Cache, k kind.Kind, example client.Object, settings Settings, indexes map[string]client.IndexerFunc) *Informer {
	i := &Informer{
		cache: c, kind: k, settings: settings, started: time.Now(), synced: NewSyncMark(k.String()), store: newIndexer(),
		users: map[user]func() bool{}, invalid: map[client.ObjectKey]item{}, listeners: map[*listener]struct{}{},
	}
	i.ctx, i.stop = context.WithCancelCause(logging.With(c.ctx, zap.Stringer("kind", k)))
	i.status.Store(&status{changed: make(chan struct{})})

	if !settings.KeepDecoded {
		i.codec = object.NewCodec(example, k.GVK)
	}
	for field, values := range indexes {
		i.store.addIndex(fieldIndex(field), i.recovering(field, scoped(values)))
	}

	names := settings.Namespaces
	if len(names) == 0 {
		names = []string{metav1.NamespaceAll}
	}
	selective := settings.Labels != nil && !settings.Labels.Empty() || settings.Fields != nil && !settings.Fields.Empty()
	for _, name := range names {
		p := &pendingWrites{store: i.store, selective: selective, relist: goroutine.NewSignal(), wake: goroutine.NewSignal()}
		i.namespaces, i.pending = append(i.namespaces, &namespaceStore{informer: i, name: name, pending: p}), append(i.pending, p)
	}
	c.goroutines.Go(i.run)
	c.goroutines.AfterFunc(i.ctx, i.cleanUp)
	return i
}

// run finds the kind's resource, and then runs the reflectors.
func (i *Informer) run() {
	err := workqueue.Retry(i.ctx, workqueue.Backoff{Min: MinRetry, Max: MaxRetry}, i.pending[0].wake, func(ctx context.Context) (err error) {
		if i.listerWatcher, err = i.findResource(ctx); err != nil {
			logging.From(ctx).Debug("Cannot watch", zap.Error(err))
			i.report(ctx, i.namespaces, false, err)
		}
		return err
	})
	if err != nil {
		return
	}
	reflect := func(n int) {
		r, p := i.newReflector(), i.pending[n]
		r.Store, r.Namespace, r.Wake, r.relist, r.beforeList = i.namespaces[n], i.namespaces[n].name, p.wake, p.relist, p.beforeList
		r.Run(i.ctx)
	}
	for n := 1; n < len(i.namespaces); n++ {
		i.cache.goroutines.Go(func() { reflect(n) })
	}
	reflect(0)
}

// newReflector returns one with the informer's selectors, and no store.
func (i *Informer) newReflector() *Reflector[item] {
	r := &Reflector[item]{
		ListerWatcher: i.listerWatcher, Stream: features.FeatureGates().Enabled(features.WatchListClient), WatchTimeout: i.cache.opts.WatchTimeout,
	}
	if i.settings.Labels != nil {
		r.Labels = i.settings.Labels.String()
	}
	if i.settings.Fields != nil {
		r.Fields = i.settings.Fields.String()
	}
	return r
}

func (i *Informer) findResource(ctx context.Context) (ListerWatcher, error) {
	if check := i.settings.Precheck; check != nil {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	mapping, err := i.cache.opts.Mapper.RESTMapping(i.kind.GVK.GroupKind(), i.kind.GVK.Version)
	if meta.IsNoMatchError(err) {
		return nil, notServed(i.kind.GVK)
	}
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		i.clusterScoped.Store(true)
		i.mu.Lock()
		i.namespaces = i.namespaces[:1]
		i.namespaces[0].name = metav1.NamespaceAll
		i.mu.Unlock()
	}
	return i.cache.listerWatcherFor(i.kind, mapping)
}

// cleanUp takes a stopped informer out of the cache, the metrics and the cluster's status.
func (i *Informer) cleanUp() {
	i.cache.remove(i, nil)
	i.mu.Lock()
	i.count(-i.counted)
	i.reportProblem()
	refetches := i.refetches
	i.mu.Unlock()
	if refetches != nil {
		<-refetches.Idle()
	}
}

// Retry has a reflector that is failing try again now.
func (i *Informer) Retry() {
	for _, p := range i.pending {
		p.wake.Raise()
	}
}

// HasSynced implements cache.Informer.
func (i *Informer) HasSynced() bool { return toolscache.IsDone(i.synced) }

// HasSyncedChecker implements cache.Informer.
func (i *Informer) HasSyncedChecker() toolscache.DoneChecker { return i.synced }

// IsStopped implements cache.Informer.
func (i *Informer) IsStopped() bool { return i.ctx.Err() != nil }

func (i *Informer) named(err error) error {
	return fmt.Errorf("%s: %s: %w", transport.Describe(i.cache.opts.Cluster), i.kind, err)
}

func (i *Informer) stoppedError() error {
	return i.named(fmt.Errorf("%w: %w", transport.ErrNotConnected, context.Cause(i.ctx)))
}

// SyncMark is client-go's DoneChecker for a first list.
type SyncMark struct {
	name string
	done chan struct{}
}

// NewSyncMark returns a mark that is not set.
func NewSyncMark(name string) SyncMark { return SyncMark{name: name, done: make(chan struct{})} }

// Name implements cache.DoneChecker.
func (m SyncMark) Name() string { return m.name }

// Done implements cache.DoneChecker.
func (m SyncMark) Done() <-chan struct{} { return m.done }

// Set may be called again, but not by two goroutines at once.
func (m SyncMark) Set() {
	if !toolscache.IsDone(m) {
		close(m.done)
	}
}
