package registries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
)

// absenceInterval is how often a member is asked whether a kind that it does not serve is gone, until it is.
const absenceInterval = 5 * time.Minute

var errNotJoined = errors.New("the cluster's Secret limits it to other namespaces")

// watchKey includes the namespace, so that a forbidden namespace does not block the others.
type watchKey struct {
	gvk                schema.GroupVersionKind
	cluster, namespace string
}

// watch connects a member's informer to a source in the catalog, for one connection.
type watch struct {
	watchKey
	member manager.Manager // nil if the cluster has never answered
	kind   *catalog.Kind
	source *catalog.Source
	stop   context.CancelFunc
	replan func()

	// refusal is set while a watch of all namespaces is forbidden.
	refusal  atomic.Pointer[catalog.SourceStatus]
	retrying bool // only replan uses it

	unserved     goroutine.Signal
	gone         bool
	absenceAsked time.Time
}

func (c *Controller) startWatch(ctx context.Context, key watchKey, member manager.Manager) *watch {
	w := &watch{watchKey: key, member: member, kind: c.Catalog.Kind(key.gvk), replan: c.outdated.Raise, unserved: goroutine.NewSignal()}
	w.source = w.kind.Restart(key.cluster, key.namespace)
	ctx, w.stop = context.WithCancel(ctx)
	if member != nil {
		c.goroutines.Go(func() { w.start(ctx) })
	}
	return w
}

// start returns after the first list. From then on the informer retries by itself.
func (w *watch) start(ctx context.Context) {
	own, ok := w.member.GetCache().(*cache.Cache)
	if !ok {
		w.report(cache.Health{Err: fmt.Errorf("a %T is not the cache of a watcher's member", w.member.GetCache())})
		return
	}
	for failures := 1; ctx.Err() == nil; failures++ {
		err := describe(ctx, w.member, w.kind)
		if resource, _ := w.kind.Resource(); !resource.Namespaced && w.namespace != metav1.NamespaceAll {
			w.replan()
			return
		}
		if err == nil {
			if err = w.list(ctx, own); err == nil {
				return
			}
		}
		w.report(cache.Health{Err: err})
		if meta.IsNoMatchError(err) {
			w.confirmAbsence(ctx, own)
		}
		workqueue.Pause(ctx, workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}.Delay(failures), nil)
	}
}

func (w *watch) list(ctx context.Context, own *cache.Cache) error {
	k, err := formOf(w.gvk, w.member.GetScheme())
	if err != nil {
		return err
	}
	informer, err := own.Private(ctx, k, w.adjust)
	if err != nil {
		return err
	}
	listed := cache.NewSyncMark(k.String())
	err = informer.Subscribe(ctx, cache.Subscriber{OnEvent: w.apply, OnHealth: func(health cache.Health) {
		if w.report(health); health.Synced && len(health.Unlisted) == 0 {
			listed.Set()
		}
	}})
	if err != nil {
		return err
	}
	for {
		select {
		case <-listed.Done():
			w.source.Listed()
			return nil
		case <-w.unserved:
			w.confirmAbsence(ctx, own)
		case <-ctx.Done():
			return nil
		}
	}
}

// adjust removes the selectors and transforms that other controllers have set for the kind. Nothing else reads this informer, so Secrets are
// redacted before they are cached.
func (w *watch) adjust(s *cache.Settings) error {
	joined := s.Namespaces
	*s = cache.Settings{Namespaces: joined, Transforms: []func(client.Object){catalog.Redact}}
	if w.namespace == metav1.NamespaceAll {
		return nil
	}
	if len(joined) > 0 && !slices.Contains(joined, metav1.NamespaceAll) && !slices.Contains(joined, w.namespace) {
		return errNotJoined
	}
	s.Namespaces = []string{w.namespace}
	return nil
}

// confirmAbsence drops the objects of an earlier watch once the kind is confirmed to be gone. A 404 alone does not prove that.
func (w *watch) confirmAbsence(ctx context.Context, own *cache.Cache) {
	if !w.gone && time.Since(w.absenceAsked) > absenceInterval {
		gone, err := own.KindIsGone(ctx, w.gvk)
		if err != nil {
			logging.From(ctx).Debug("Cannot tell whether a kind is gone", zap.String("cluster", w.cluster), zap.Stringer("kind", w.gvk), zap.Error(err))
			return
		}
		w.absenceAsked, w.gone = time.Now(), gone
	}
	if w.gone {
		w.source.Gone()
	}
}

func (w *watch) report(health cache.Health) {
	condition := conditionOf(health)
	w.source.Report(condition)
	switch {
	case condition.Reason == catalog.ReasonNotServed:
		w.unserved.Raise()
	case condition.Reason == multicluster.ReasonForbidden && w.namespace == metav1.NamespaceAll:
		if w.refusal.CompareAndSwap(nil, &catalog.SourceStatus{Cluster: w.cluster, State: catalog.Missing, Condition: condition, Since: time.Now().UTC()}) {
			w.replan()
		}
	case health.Live && w.refusal.Swap(nil) != nil:
		w.replan()
	}
}

func conditionOf(health cache.Health) catalog.Condition {
	_, answered := errors.AsType[*apierrors.StatusError](health.Err)
	switch err := health.Err; {
	case health.Live:
		return catalog.Condition{}
	case err == nil:
		return catalog.Syncing()
	case meta.IsNoMatchError(err):
		return catalog.Condition{Reason: catalog.ReasonNotServed, Message: "the cluster does not serve the kind"}
	case errors.Is(err, errNotJoined):
		return catalog.Condition{Reason: multicluster.ReasonForbidden, Message: err.Error()}
	case apierrors.IsForbidden(err):
		return catalog.Condition{Reason: multicluster.ReasonForbidden, Message: fmt.Sprintf("%v; grant list and watch", err)}
	case answered:
		return catalog.Condition{Reason: multicluster.ReasonWatchFailed, Message: err.Error()}
	default:
		return catalog.Condition{Reason: multicluster.ReasonUnreachable, Message: err.Error()}
	}
}

func (w *watch) apply(event cache.Event) {
	if event.New != nil {
		w.source.Put(event.New)
	} else {
		w.source.Delete(event.Old.Key)
	}
}
