// Command peer runs the benchmark's workload on multicluster-runtime with its kubeconfig provider.
package main

import (
	"context"
	"errors"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/providers/kubeconfig"

	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/subject"
)

const (
	tunedQPS   = 500
	tunedBurst = 1000
)

func main() {
	if err := subject.Serve(signals.SetupSignalHandler(), build); err != nil {
		log.Fatal(err)
	}
}

// settings are all that differs between the default peer and the tuned one.
type settings struct {
	manager    manager.Options
	provider   kubeconfig.Options
	controller mccontroller.Options
}

func defaults(namespace string, scheme *runtime.Scheme) settings {
	var s settings
	s.manager.Scheme = scheme
	s.manager.Metrics.BindAddress = "0"
	s.manager.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	s.provider.Namespace = namespace
	s.provider.ClusterOptions = []cluster.Option{func(o *cluster.Options) {
		o.Scheme, o.NewCache = scheme, newNarrowCache
		// Otherwise each read of an unstructured object would go to the server.
		o.Client.Cache = &client.CacheOptions{Unstructured: true}
	}}
	return s
}

func (s *settings) tune() {
	// The manager's setting reaches the provider's controller, which then engages clusters
	// in parallel. It does not reach multi-cluster controllers, so those need their own.
	s.manager.Controller.MaxConcurrentReconciles = protocol.TunedWorkers
	s.controller.MaxConcurrentReconciles = protocol.TunedWorkers
	s.manager.Cache.DefaultTransform = cache.TransformStripManagedFields()
	s.provider.ClusterOptions = append(s.provider.ClusterOptions, func(o *cluster.Options) {
		o.Cache.DefaultTransform = cache.TransformStripManagedFields()
	})
	s.provider.RESTOptions = append(s.provider.RESTOptions, func(config *rest.Config) error {
		config.QPS, config.Burst = tunedQPS, tunedBurst
		return nil
	})
}

// newNarrowCache uses a field selector, since DefaultNamespaces would burden the peer with a further layer of caches.
func newNarrowCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	namespace, err := protocol.NamespaceOfCA(config.CAData)
	if err != nil {
		return nil, err
	}
	options.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", namespace)
	return cache.New(config, options)
}

// eagerCaches spares the peer its wait for one kind after another, which it polls for.
func eagerCaches(ctx context.Context, kinds []newObject) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		c, err := newNarrowCache(config, options)
		if err != nil {
			return nil, err
		}
		for _, kind := range kinds {
			if _, err := c.GetInformer(ctx, kind()); err != nil {
				return nil, err
			}
		}
		return c, nil
	}
}

// newObject returns an empty object of one kind.
type newObject func() client.Object

type objectPointer[T any] interface {
	*T
	client.Object
}

func newTyped[T any, P objectPointer[T]]() client.Object { return P(new(T)) }

func kindsOf(form protocol.Form) []newObject {
	switch form {
	case protocol.BuiltIn:
		return []newObject{newTyped[appsv1.Deployment]}
	case protocol.Custom:
		return []newObject{newTyped[benchv1.App]}
	case protocol.Protobuf:
		return []newObject{newTyped[benchv1.ProtoApp]}
	case protocol.Unstructured:
		return []newObject{func() client.Object {
			obj := &unstructured.Unstructured{}
			obj.SetGroupVersionKind(form.Kind())
			return obj
		}}
	default:
		return []newObject{newTyped[appsv1.Deployment], newTyped[corev1.Service], newTyped[corev1.Pod]}
	}
}

func build(ctx context.Context, hub *rest.Config, setup protocol.Setup, hook subject.Hook) (subject.Controllers, error) {
	scheme, err := subject.Scheme(setup.Form)
	if err != nil {
		return subject.Controllers{}, err
	}
	s, kinds := defaults(setup.Namespace, scheme), kindsOf(setup.Form)
	if setup.Tuned {
		s.tune()
	}
	if setup.Tuned && setup.Eager {
		s.provider.ClusterOptions = append(s.provider.ClusterOptions, func(o *cluster.Options) { o.NewCache = eagerCaches(ctx, kinds) })
	}
	provider := kubeconfig.New(s.provider)
	mgr, err := mcmanager.New(hub, provider, s.manager)
	if err != nil {
		return subject.Controllers{}, err
	}
	synced := func(ctx context.Context) (bool, error) {
		select {
		case <-mgr.Elected():
			return allSynced(ctx, provider, setup.Clusters, kinds)
		default:
			return false, nil
		}
	}
	err = provider.SetupWithManager(ctx, mgr)
	for _, kind := range kinds {
		err = errors.Join(err, addController(mgr, kind, s.controller, hook))
	}
	return subject.Controllers{Run: mgr.Start, Synced: synced}, err
}

func addController(mgr mcmanager.Manager, kind newObject, options mccontroller.Options, hook subject.Hook) error {
	return mcbuilder.ControllerManagedBy(mgr).For(kind()).WithOptions(options).Complete(
		mcreconcile.Func(func(ctx context.Context, request mcreconcile.Request) (reconcile.Result, error) {
			member, err := mgr.GetCluster(ctx, request.ClusterName)
			if err != nil {
				return reconcile.Result{}, err
			}
			obj := kind()
			if err := member.GetClient().Get(ctx, request.NamespacedName, obj); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			hook(ctx, string(request.ClusterName), obj)
			return reconcile.Result{}, nil
		}))
}

func allSynced(ctx context.Context, provider *kubeconfig.Provider, clusters int, kinds []newObject) (bool, error) {
	names := provider.ListClusters()
	if len(names) < clusters {
		return false, nil
	}
	for _, name := range names {
		member, err := provider.Get(ctx, name)
		if err != nil {
			return false, err
		}
		for _, kind := range kinds {
			// This waits for the informer's first list.
			if _, err := member.GetCache().GetInformer(ctx, kind()); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}
