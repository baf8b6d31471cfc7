package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	builtin "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/kind"
	"github.com/skein/skein/internal/queue"
	"github.com/skein/skein/internal/stored"
	"github.com/skein/skein/pkg/multicluster"
)

// watchKey has the namespace, so that one which is forbidden holds up no other.
type watchKey struct {
	gvk                schema.GroupVersionKind
	cluster, namespace string
}

// watch connects an informer of the core to a source in the catalog, for one connection.
type watch struct {
	watchKey
	member manager.Manager // nil if the cluster has never answered
	kind   *catalog.Kind
	source *catalog.Source
	stop   context.CancelFunc
}

// follow starts and stops watches, each by itself.
func (c *Controller) follow(ctx context.Context, selection catalog.Selection) {
	before := c.watches
	c.watches = make(map[watchKey]*watch, len(before))
	for gvk, scope := range selection {
		for cluster, namespaces := range scope {
			member, absent := c.watcher.Cluster(cluster)
			for _, namespace := range namespaces {
				key := watchKey{gvk, cluster, namespace}
				w := before[key]
				if w == nil || w.member != member {
					w = c.startWatch(ctx, key, member)
				}
				if c.watches[key] = w; absent != nil {
					w.source.Report(c.whyAbsent(cluster))
				}
			}
		}
	}
	for key, w := range before {
		if c.watches[key] != w {
			w.stop()
		}
	}
}

func (c *Controller) whyAbsent(cluster string) catalog.Trouble {
	status, err := c.watcher.ClusterStatus(cluster)
	if err != nil || status.State != multicluster.StateDisconnected && status.State != multicluster.StateInvalid {
		return catalog.Syncing()
	}
	return catalog.Trouble{Reason: status.Reason, Message: status.Message}
}

func (c *Controller) startWatch(ctx context.Context, key watchKey, member manager.Manager) *watch {
	w := &watch{watchKey: key, member: member, kind: c.Catalog.Kind(key.gvk)}
	w.source = w.kind.Restart(key.cluster, key.namespace)
	if ctx, w.stop = context.WithCancel(ctx); member != nil {
		c.goroutines.Go(func() { w.start(ctx, c.outdated.Raise) })
	}
	return w
}

// start returns after the first list. From then on the informer retries by itself.
func (w *watch) start(ctx context.Context, replan func()) {
	for failures := 1; ctx.Err() == nil; failures++ {
		err := describe(ctx, w.member, w.kind)
		if resource, _ := w.kind.Resource(); !resource.Namespaced && w.namespace != metav1.NamespaceAll {
			replan()
			return
		}
		if err == nil {
			if err = w.list(ctx); err == nil {
				return
			}
		}
		w.report(cache.Health{Err: err})
		queue.Pause(ctx, queue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}.Delay(failures), nil)
	}
}

func (w *watch) list(ctx context.Context) error {
	k, err := formOf(w.gvk, w.member.GetScheme())
	if err != nil {
		return err
	}
	own, ok := w.member.GetCache().(*cache.Cache)
	if !ok {
		return fmt.Errorf("a %T is not the cache of a watcher's member", w.member.GetCache())
	}
	informer, err := own.Private(ctx, k, func(s *cache.Settings) {
		// The shared informers are narrowed for other controllers. As nothing else reads this one, Secrets lose their values at the door.
		*s = cache.Settings{Namespaces: s.Namespaces, Transforms: []func(client.Object){catalog.Redact}}
		if w.namespace != metav1.NamespaceAll {
			s.Namespaces = []string{w.namespace}
		}
	})
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandlerWithResyncPeriod(w, 0)
	if err != nil {
		return err
	}
	informer.Observe(ctx, w.report)
	select {
	case <-registration.HasSyncedChecker().Done():
		w.source.Listed()
	case <-ctx.Done():
	}
	return nil
}

// formOf chooses Go types for Kubernetes' own kinds, which the core then holds as protobuf.
func formOf(gvk schema.GroupVersionKind, scheme *runtime.Scheme) (kind.Kind, error) {
	known, _ := builtin.Scheme.New(gvk) // The error says only that it is not one of them.
	if example, ok := known.(client.Object); ok {
		return kind.Of(example, scheme)
	}
	return kind.For[*unstructured.Unstructured](scheme, gvk)
}

// describe asks a server for the names of a kind that has none yet. The kind's spelling must be exact.
func describe(ctx context.Context, server manager.Manager, k *catalog.Kind) error {
	if _, described := k.Resource(); described {
		return nil
	}
	asked, err := discovery.NewDiscoveryClientForConfigAndClient(server.GetConfig(), server.GetHTTPClient())
	if err != nil {
		return err
	}
	page, err := asked.ServerResourcesForGroupVersionWithContext(ctx, k.GVK.GroupVersion().String())
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, resource := range cmp.Or(page, &metav1.APIResourceList{}).APIResources {
		if resource.Kind == k.GVK.Kind && !strings.Contains(resource.Name, "/") && slices.Contains(resource.Verbs, "watch") {
			k.Describe(resource)
			return nil
		}
	}
	return &meta.NoKindMatchError{GroupKind: k.GVK.GroupKind(), SearchedVersions: []string{k.GVK.Version}}
}

func (w *watch) report(health cache.Health) {
	_, answered := errors.AsType[*apierrors.StatusError](health.Err)
	switch err := health.Err; {
	case health.Live:
		w.source.Report(catalog.Trouble{})
	case err == nil:
		w.source.Report(catalog.Syncing())
	case meta.IsNoMatchError(err):
		w.source.Report(catalog.Trouble{Reason: catalog.ReasonNotServed, Message: "the cluster does not serve the kind"})
	case apierrors.IsForbidden(err):
		w.source.Report(catalog.Trouble{Reason: multicluster.ReasonForbidden, Message: fmt.Sprintf("%v; grant list and watch", err)})
	case answered:
		w.source.Report(catalog.Trouble{Reason: multicluster.ReasonWatchFailed, Message: err.Error()})
	default:
		w.source.Report(catalog.Trouble{Reason: multicluster.ReasonUnreachable, Message: err.Error()})
	}
}

// TakesStored implements cache.StoredHandler.
func (*watch) TakesStored() {}

// OnAdd implements cache.ResourceEventHandler.
func (w *watch) OnAdd(item any, _ bool) {
	if obj, ok := item.(*stored.Object); ok {
		w.source.Put(obj)
	}
}

// OnUpdate implements cache.ResourceEventHandler.
func (w *watch) OnUpdate(_, item any) { w.OnAdd(item, false) }

// OnDelete implements cache.ResourceEventHandler.
func (w *watch) OnDelete(item any) {
	if tombstone, inferred := item.(toolscache.DeletedFinalStateUnknown); inferred {
		item = tombstone.Obj
	}
	if obj, ok := item.(*stored.Object); ok {
		w.source.Delete(obj.Key)
	}
}
