package registries

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/kube/kind"
)

var errNotJoined = errors.New("the cluster's registration limits it to other namespaces")

// watchKey includes the namespace, so that a forbidden namespace does not block the others.
type watchKey struct {
	gvk                schema.GroupVersionKind
	cluster, namespace string
}

// watch connects a member's informer to a source in the catalog, for one connection.
type watch struct {
	watchKey
	connection *cluster.Connection // nil if the cluster has never answered
	kind       *catalog.Kind
	source     *catalog.Source
	cancel     context.CancelFunc
	replan     func()

	// refusal is set while a watch of all namespaces is forbidden.
	refusal  atomic.Pointer[catalog.SourceStatus]
	retrying bool // only replan uses it

	mu sync.Mutex
	// muted is whether the watch no longer counts for its cluster's status.
	muted bool
}

func (c *Controller) startWatch(ctx context.Context, key watchKey, connection *cluster.Connection) *watch {
	w := &watch{watchKey: key, connection: connection, kind: c.Catalog.Kind(key.gvk), replan: c.outdated.Raise, muted: connection == nil}
	w.source = w.kind.Restart(key.cluster, key.namespace)
	ctx, w.cancel = context.WithCancel(ctx)
	if connection != nil {
		if err := w.subscribe(ctx); err != nil {
			w.report(cache.Health{Err: err})
		}
	}
	return w
}

// subscribe starts an informer without the selectors and transforms that other controllers have set for the kind.
// Nothing else reads it, so Secrets are redacted before they are cached.
func (w *watch) subscribe(ctx context.Context) error {
	k, err := formOf(w.gvk, w.connection.Manager.GetScheme())
	if err != nil {
		return err
	}
	subscribed := make(chan struct{})
	defer close(subscribed)
	informer, err := w.connection.Cache().Private(ctx, k, func(s *cache.Settings) error {
		joined := s.Namespaces
		*s = cache.Settings{Namespaces: joined, Transforms: []func(client.Object){catalog.Redact}, ConfirmGone: true}
		if w.namespace != metav1.NamespaceAll {
			s.Namespaces = []string{w.namespace}
		}
		s.Precheck = func(ctx context.Context) error {
			<-subscribed // Until then, the cache would report a failure as the cluster's.
			return w.check(ctx, joined)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return informer.Subscribe(ctx, cache.EventHandler{Known: w.source.Objects(), OnEvent: w.apply, OnHealth: w.report})
}

// check fails unless the kind is spelt exactly, and the namespace is among those that the cluster has joined with.
func (w *watch) check(ctx context.Context, joined []string) error {
	if err := describe(ctx, w.connection.Manager, w.kind); err != nil || w.namespace == metav1.NamespaceAll {
		return err
	}
	if resource, _ := w.kind.Resource(); !resource.Namespaced {
		w.replan() // The new plan replaces this watch by one without a namespace.
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if len(joined) > 0 && !slices.Contains(joined, metav1.NamespaceAll) && !slices.Contains(joined, w.namespace) {
		return errNotJoined
	}
	return nil
}

func (w *watch) apply(event cache.Event) {
	if event.New != nil {
		w.source.Put(event.New)
	} else {
		w.source.Delete(event.Old.Key)
	}
}

// report tells the catalog and the cluster's status how the informer is doing.
func (w *watch) report(health cache.Health) {
	condition := catalog.Condition{Reason: health.Reason(), Message: health.Message(kind.Kind{GVK: w.gvk})}
	problem := condition
	switch {
	case errors.Is(health.Err, errNotJoined):
		condition, problem = catalog.Condition{Reason: cache.ReasonForbidden, Message: health.Err.Error()}, catalog.Condition{}
	case condition.Reason == cache.ReasonKindNotServed:
		problem = catalog.Condition{} // A member need not have every kind that is searched.
	case condition.Reason != "" || health.Live:
	case health.Err != nil:
		condition = catalog.Condition{Reason: cluster.ReasonUnreachable, Message: health.Err.Error()}
	default:
		condition = catalog.Syncing()
	}
	w.setProblem(problem, false)
	w.source.Report(condition)
	if health.Synced && health.NeverRead != nil {
		w.source.Listed(metav1.NamespaceAll) // There may be more such objects, in any namespace.
	} else if health.Synced {
		w.source.Listed(health.Unlisted...)
	}

	if condition.Reason == cache.ReasonForbidden && w.namespace == metav1.NamespaceAll {
		if w.refusal.CompareAndSwap(nil, &catalog.SourceStatus{Cluster: w.cluster, State: catalog.Missing, Condition: condition, Since: time.Now().UTC()}) {
			w.replan()
		}
	} else if health.Live && w.refusal.Swap(nil) != nil {
		w.replan()
	}
}

// setProblem reports to the cluster's status. With last, it ignores all later calls.
func (w *watch) setProblem(problem catalog.Condition, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.muted {
		w.muted = last
		source := strings.TrimSuffix("search of "+kind.Kind{GVK: w.gvk}.String()+" in "+w.namespace, " in ")
		w.connection.Report(source, problem.Reason, problem.Message)
	}
}

// mute takes the watch out of its cluster's status.
func (w *watch) mute() { w.setProblem(catalog.Condition{}, true) }

func (w *watch) stop() {
	w.mute()
	w.cancel()
}
