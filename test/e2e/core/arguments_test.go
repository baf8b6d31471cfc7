package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

func addLoop[T client.Object](r *rig, name string, clusters multicluster.ClusterWatcher, opts reconcile.Options) error {
	return reconcile.NewLoop[T](name, clusters, opts).Add(r.ctx, reconcile.Hooks[T]{Deleted: r.hooks().Deleted})
}

func TestWrongArgumentsFailAtOnce(t *testing.T) {
	t.Parallel()
	r := running(t)
	finalize := func(context.Context, string, configMap) error { return nil }
	loop := reconcile.NewLoop[configMap]("maps", r.watcher, reconcile.Options{})
	withOptions := func(opts reconcile.Options) error { return addLoop[configMap](r, "maps", r.watcher, opts) }
	withTrigger := func(t reconcile.Trigger) error {
		return withOptions(reconcile.Options{Triggers: []reconcile.Trigger{t}})
	}
	watcher := func(edit func(*multicluster.Options)) error {
		opts := multicluster.Options{Namespaces: []string{r.fleet.Namespace}}
		edit(&opts)
		_, err := multicluster.NewWatcher(r.hub, opts)
		return err
	}
	foreign := &v1alpha1.KubernetesCluster{}
	ended, end := context.WithCancel(r.ctx)
	end()

	for _, c := range []struct {
		want string
		err  error
	}{
		{`loop "foreign": *v1alpha1.KubernetesCluster is not in the scheme`, addLoop[*v1alpha1.KubernetesCluster](r, "foreign", r.watcher, reconcile.Options{})},
		{"set the version and kind in the option GVK", addLoop[*unstructured.Unstructured](r, "any", r.watcher, reconcile.Options{})},
		{"is not a pointer to a Kubernetes type", addLoop[client.Object](r, "any", r.watcher, reconcile.Options{})},
		{"the name is empty", addLoop[configMap](r, "", r.watcher, reconcile.Options{})},
		{"no clusters to run on", addLoop[configMap](r, "maps", nil, reconcile.Options{})},
		{"no clusters to run on", addLoop[configMap](r, "maps", (*multicluster.Watcher)(nil), reconcile.Options{})},
		{"the manager is nil", addLoop[configMap](r, "maps", multicluster.Single(nil), reconcile.Options{})},
		{"GVK says v1 Pod, but *v1.ConfigMap is v1 ConfigMap", withOptions(reconcile.Options{GVK: corev1.SchemeGroupVersion.WithKind("Pod")})},
		{"Workers is -1", withOptions(reconcile.Options{Workers: -1})},
		{"Burst has no effect", withOptions(reconcile.Options{Burst: 1})},
		{"exceeds MaxBackoff", withOptions(reconcile.Options{MinBackoff: time.Hour, MaxBackoff: time.Second})},
		{"trigger 1: *v1alpha1.KubernetesCluster is not in the scheme", withTrigger(reconcile.Owns(foreign))},
		{"trigger 1: the object that names the kind is nil", withTrigger(reconcile.Owns(nil))},
		{"trigger 1: it has no function", withTrigger(reconcile.Watches(&corev1.Pod{}, nil))},
		{"trigger 1: it has no clusters", withTrigger(reconcile.Owns(&corev1.Pod{}).In(nil))},
		{"every hook is nil", loop.Add(r.ctx, reconcile.Hooks[configMap]{})},
		{"has no Finalize hook", loop.Add(r.ctx, reconcile.Hooks[configMap]{Reconcile: r.hooks().Reconcile, FinalizerName: ours})},
		{"has no FinalizerName", loop.Add(r.ctx, reconcile.Hooks[configMap]{Finalize: finalize})},
		{"not a valid finalizer name", loop.Add(r.ctx, reconcile.Hooks[configMap]{Finalize: finalize, FinalizerName: "a b"})},
		{"needs a domain", loop.Add(r.ctx, reconcile.Hooks[configMap]{Finalize: finalize, FinalizerName: "cleanup"})},
		{"predicate 1 is nil", loop.Add(r.ctx, r.hooks(), nil)},
		{"can no longer start", loop.Add(ended, r.hooks())},
		{"every handler is nil", events.NewWatcher[configMap]("events", r.watcher, events.Options{}).Add(r.ctx, events.Handlers[configMap]{})},
		{"the object is nil", events.NewWatcher[configMap]("events", r.watcher, events.Options{}).Send(r.ctx, "east", nil)},
		{"needs a name and a handler", r.watcher.RegisterClusterSetup("nil", multicluster.ClusterSetupFunc(nil))},
		{"not in the scheme", r.watcher.AddIndex(multicluster.NewIndex(foreign, "field", func(*v1alpha1.KubernetesCluster) []string { return nil }))},
		{"Namespaces is required", watcher(func(o *multicluster.Options) { o.Namespaces = nil })},
		{`"Not_One" in Namespaces`, watcher(func(o *multicluster.Options) { o.Namespaces = []string{"Not_One"} })},
		{`unknown Secret convention "flux"`, watcher(func(o *multicluster.Options) { o.Secrets.Conventions = []kubeconfig.Convention{"flux"} })},
		{"cannot be negative", watcher(func(o *multicluster.Options) { o.ProbeTimeout = -1 })},
		{"cache scope 1", watcher(func(o *multicluster.Options) { o.Cache.Scopes = []multicluster.Scope{{Kind: foreign}} })},
		{"cache transform 1", watcher(func(o *multicluster.Options) { o.Cache.Transforms = []multicluster.Transform{{}} })},
	} {
		require.ErrorContains(t, c.err, c.want)
	}
	r.awaitSynced("east")
	require.NoError(t, r.watcher.Ready())

	// This signature has no error to return.
	r.watcher.RegisterClusterHandler(nil)
	require.ErrorContains(t, r.watcher.Ready(), "nil handler")
	require.Len(t, r.watcher.Status().Errors, 1)
}
