package core_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/connrotation"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// BenchmarkFirstReconcile times a new cluster's way to its first reconcile, with skein and with a bare
// manager in turn. skein's time starts before its Secret is written, and the manager's with its rest.Config in hand.
func BenchmarkFirstReconcile(b *testing.B) {
	ctx, fleet := b.Context(), servers.Fork(b, "east")
	east := fleet.Member("east")
	require.NoError(b, east.Client().Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "a"}}))
	file, err := east.Kubeconfig(ctx)
	require.NoError(b, err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, fleet.Namespace, "east", file)
	require.NoError(b, err)
	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{})
	require.NoError(b, err)
	config := clusters[0].Config
	config.QPS = -1

	reconciled, removed := make(chan time.Time, 1), make(chan struct{}, 1)
	hub, err := fleet.NewManager(manager.Options{})
	require.NoError(b, err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{
		Namespaces: []string{fleet.Namespace},
		Cache:      multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}},
	})
	require.NoError(b, err)
	require.NoError(b, reconcile.NewLoop[configMap]("first", watcher, reconcile.Options{}).Add(ctx, reconcile.Hooks[configMap]{
		Reconcile: func(context.Context, string, configMap) (reconcile.Result, error) {
			reconciled <- time.Now()
			return reconcile.Result{}, nil
		},
		ClusterRemoved: func(context.Context, string) error {
			removed <- struct{}{}
			return nil
		},
	}))
	run(b, hub)
	await.Value(b, watcher.Listed())

	var withSkein, bare time.Duration
	for b.Loop() {
		began := time.Now()
		require.NoError(b, fleet.Hub.Client().Create(ctx, secret.DeepCopy()))
		withSkein += await.Value(b, reconciled).Sub(began)
		require.NoError(b, east.Leave(ctx))
		await.Value(b, removed)

		began = time.Now()
		// A dialer of its own keeps client-go from lending it the last round's TLS connection.
		dialer := connrotation.NewDialer((&net.Dialer{}).DialContext)
		config.Dial = dialer.DialContext
		options := manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{fleet.Namespace: {}}}}
		options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
		mgr, err := manager.New(config, options)
		require.NoError(b, err)
		require.NoError(b, ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(ctrlreconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
			reconciled <- time.Now()
			return ctrl.Result{}, nil
		})))
		stop := run(b, mgr)
		bare += await.Value(b, reconciled).Sub(began)
		stop()
		dialer.CloseAll()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(withSkein.Seconds()*1000/float64(b.N), "skein-ms")
	b.ReportMetric(bare.Seconds()*1000/float64(b.N), "bare-ms")
	b.ReportMetric(float64(withSkein)/float64(bare), "ratio")
}
