package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
)

// The bounds of the wait between attempts to watch a kind.
const (
	MinRetry = 200 * time.Millisecond
	MaxRetry = 10 * time.Second
)

// feed keeps one namespace of an informer current. client-go's reflector lists and watches, with the
// feed as its source and its store; retrying is done here, where it can be reported and cut short.
type feed struct {
	informer  *Informer
	namespace string
	wake      goroutine.Signal

	listed bool   // guarded by informer.changes
	health Health // guarded by informer.healthMu

	reflector *toolscache.Reflector
	abort     context.CancelCauseFunc // ends the current attempt
	streaming atomic.Bool             // the list is arriving over the watch
}

// errRedundant ends all feeds but the first when the kind turns out to have no namespaces.
var errRedundant = errors.New("another feed covers the kind")

func (f *feed) run() {
	ctx := f.informer.ctx
	for failures := 1; ; failures++ {
		began := time.Now()
		err := guard.Call(func() error { return f.attempt(ctx) })
		if ctx.Err() != nil || errors.Is(err, errRedundant) {
			return
		}
		if time.Since(began) > MaxRetry {
			failures = 1
		}
		if err != nil {
			logging.From(ctx).Debug("Cannot watch", append(guard.Fields(err), zap.String("namespace", f.namespace))...)
		}
		f.informer.report(f, Health{Err: err})
		workqueue.Pause(ctx, workqueue.Backoff{Min: MinRetry, Max: MaxRetry}.Delay(failures), f.wake)
	}
}

// attempt lists and then watches for as long as it can. It returns nil if the watch only needs a new list.
func (f *feed) attempt(ctx context.Context) error {
	if f.reflector == nil {
		if err := f.prepare(); err != nil {
			return err
		}
	}
	ctx, f.abort = context.WithCancelCause(ctx)
	defer f.abort(nil)
	err := f.reflector.ListAndWatchWithContext(transport.Bulk(ctx))
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if refusal, ok := errors.AsType[*noRetry](err); ok {
		err = refusal.err
	}
	if apierrors.IsNotFound(err) {
		return f.withdrawn(ctx)
	}
	return err
}

func (f *feed) prepare() error {
	i, gvk := f.informer, f.informer.kind.GVK
	mapping, err := i.cache.opts.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) {
		return notServed(gvk)
	}
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		i.clusterScoped.Store(true)
		if f != i.feeds[0] {
			i.changes.Lock()
			i.markListedLocked(f)
			i.changes.Unlock()
			i.report(f, Health{Live: true})
			return errRedundant
		}
		f.namespace = metav1.NamespaceAll
	}
	example, err := i.kind.New()
	if err != nil {
		return err
	}
	source := &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	f.reflector = toolscache.NewReflectorWithOptions(source, example, f, toolscache.ReflectorOptions{
		Name: i.kind.String(),
		// Used after a 429 only. It is short because the reflector does not always end it with the context.
		Backoff: &wait.Backoff{Duration: time.Second, Jitter: 1},
	})
	return nil
}

func (f *feed) options(raw metav1.ListOptions) *client.ListOptions {
	return &client.ListOptions{
		Namespace:     f.namespace,
		LabelSelector: f.informer.settings.Labels,
		FieldSelector: f.informer.settings.Fields,
		Limit:         raw.Limit,
		Continue:      raw.Continue,
		Raw:           &raw,
	}
}

func (f *feed) list(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
	list, err := f.informer.kind.NewList()
	if err != nil {
		return nil, err
	}
	f.streaming.Store(false)
	return list, f.informer.cache.live.List(ctx, list, f.options(raw))
}

func (f *feed) watch(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
	list, err := f.informer.kind.NewList()
	if err != nil {
		return nil, err
	}
	f.streaming.Store(ptr.Deref(raw.SendInitialEvents, false))
	stream, err := f.informer.cache.live.Watch(ctx, list, f.options(raw))
	if err != nil {
		_, answered := errors.AsType[*apierrors.StatusError](err)
		busy := apierrors.IsTooManyRequests(err)
		if busy {
			// A server also says this, without end, of a kind whose storage it cannot read. A list would tell why.
			f.informer.report(f, Health{Err: err})
		}
		if !answered || busy && f.streaming.Load() {
			err = &noRetry{err}
		}
		return nil, err
	}
	if !f.streaming.Load() {
		f.informer.report(f, Health{Live: true})
	}
	return stream, nil
}

// noRetry hides an error from the reflector, which would retry it in silence and without end.
type noRetry struct{ err error }

func (e *noRetry) Error() string { return e.err.Error() }

// Add implements cache.ReflectorStore.
func (f *feed) Add(received any) error { return f.apply(received, f.informer.put) }

// Update implements cache.ReflectorStore.
func (f *feed) Update(received any) error { return f.apply(received, f.informer.put) }

// Delete implements cache.ReflectorStore.
func (f *feed) Delete(received any) error { return f.apply(received, f.informer.remove) }

// Resync implements cache.ReflectorStore. Listeners resync on their own clocks.
func (*feed) Resync() error { return nil }

// Replace implements cache.ReflectorStore.
func (f *feed) Replace(received []any, _ string) error {
	listed := make([]*object.Stored, len(received))
	for n, item := range received {
		var err error
		if listed[n], err = f.informer.admit(item); err != nil {
			return err
		}
	}
	if err := f.informer.replace(f, listed); err != nil {
		return err
	}
	f.informer.lists.Add(1)
	f.informer.report(f, Health{Live: f.streaming.Load()})
	return nil
}

// apply ends the attempt on a failure, since the reflector would log it and go on without the change.
func (f *feed) apply(received any, change func(*object.Stored) error) error {
	obj, err := f.informer.admit(received)
	if err == nil {
		err = change(obj)
	}
	if err != nil {
		f.abort(err)
	}
	return nil
}
