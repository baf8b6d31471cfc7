package core_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// way sets up one way of using skein, which calls hook.
type way func(ctx context.Context, w *multicluster.Watcher, hook func()) error

// BenchmarkTakeover times a replica's way from getting the Lease to its first hook, as a cold and as a warm standby in turn.
// Its one member has 1,000 ConfigMaps of 2 KB.
func BenchmarkTakeover(b *testing.B) {
	fleet := servers.Fork(b, "east")
	east := fleet.Member("east")
	require.NoError(b, east.Join(b.Context()))
	var creating errgroup.Group
	creating.SetLimit(8)
	for n := range 1000 {
		creating.Go(func() error {
			return east.Client().Create(b.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: fmt.Sprint("map-", n)},
				Data:       map[string]string{"value": strings.Repeat(fmt.Sprintf("%04d", n), 500)},
			})
		})
	}
	require.NoError(b, creating.Wait())

	compare := func(name string, use way) {
		b.Run(name, func(b *testing.B) {
			var cold, warm time.Duration
			for b.Loop() {
				cold += takeOver(b, fleet, false, use)
				warm += takeOver(b, fleet, true, use)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cold.Seconds()*1000/float64(b.N), "cold-ms")
			b.ReportMetric(warm.Seconds()*1000/float64(b.N), "warm-ms")
			b.ReportMetric(float64(warm)/float64(cold), "ratio")
		})
	}
	compare("loop", func(ctx context.Context, w *multicluster.Watcher, hook func()) error {
		return reconcile.NewLoop[configMap]("takeover", w, reconcile.Options{}).Add(ctx, reconcile.Hooks[configMap]{
			Reconcile: func(context.Context, string, configMap) (reconcile.Result, error) {
				hook()
				return reconcile.Result{}, nil
			},
		}, predicate.LabelChangedPredicate{})
	})
	compare("controller", func(_ context.Context, w *multicluster.Watcher, hook func()) error {
		return w.RegisterClusterSetup("takeover", multicluster.ClusterSetupFunc(func(_ context.Context, _ string, mgr manager.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(ctrlreconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
				hook()
				return ctrl.Result{}, nil
			}))
		}))
	})
	compare("snapshot", func(ctx context.Context, w *multicluster.Watcher, hook func()) error {
		return input.Reconcile(ctx, func(context.Context) (reconcile.Result, error) {
			hook()
			return reconcile.Result{}, nil
		}, input.ReconcileOptions{}, input.NewSource("takeover", w, sets.KindOf[configMap](corev1.SchemeGroupVersion)))
	})
}

// standingBy is how long a replica is left to settle before the Lease is free. A plain controller does not tell when it has.
const standingBy = time.Second

func takeOver(b *testing.B, fleet *fleettest.Fleet, warm bool, use way) time.Duration {
	b.Helper()
	lock := &timedLock{LeaseLock: leaseLock(b, fleet, fmt.Sprint("leader-", time.Now().UnixNano()), "replica"), acquired: make(chan time.Time, 1)}
	hub, err := fleet.NewManager(manager.Options{LeaderElection: true, LeaderElectionResourceLockInterface: lock, RetryPeriod: new(200 * time.Millisecond)})
	require.NoError(b, err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{
		Namespaces: []string{fleet.Namespace}, WarmStandby: warm,
		Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}},
	})
	require.NoError(b, err)
	first := make(chan time.Time, 1)
	require.NoError(b, use(b.Context(), watcher, sync.OnceFunc(func() { first <- time.Now() })))
	defer run(b, hub)()
	if warm {
		await.That(b, func(c *assert.CollectT) { assert.NoError(c, watcher.Ready()) })
	}
	time.AfterFunc(standingBy, func() { lock.free.Store(true) })
	return await.Value(b, first).Sub(await.Value(b, lock.acquired))
}

// timedLock is a Lease that cannot be had until it is free, and that tells when it was acquired.
type timedLock struct {
	*resourcelock.LeaseLock
	free     atomic.Bool
	acquired chan time.Time
}

func (l *timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if !l.free.Load() {
		return errors.New("another replica leads")
	}
	err := l.LeaseLock.Create(ctx, record)
	if err == nil {
		l.acquired <- time.Now()
	}
	return err
}
