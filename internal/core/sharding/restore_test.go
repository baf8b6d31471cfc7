package sharding

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
)

// fakeHub stores the Lease of one cluster, and has no watch: the test calls Observe.
type fakeHub struct {
	typedcoordinationv1.LeaseInterface
	mu      sync.Mutex
	stored  *lease
	version int
	reads   int
}

var leaseResource = coordinationv1.Resource("leases")

func (h *fakeHub) Get(_ context.Context, name string, _ metav1.GetOptions) (*lease, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reads++; h.stored == nil {
		return nil, apierrors.NewNotFound(leaseResource, name)
	}
	return h.stored, nil
}

func (h *fakeHub) Create(ctx context.Context, l *lease, _ metav1.CreateOptions) (*lease, error) {
	return h.Update(ctx, l, metav1.UpdateOptions{})
}

func (h *fakeHub) Update(_ context.Context, l *lease, _ metav1.UpdateOptions) (*lease, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stored != nil && h.stored.ResourceVersion != l.ResourceVersion {
		return nil, apierrors.NewConflict(leaseResource, l.Name, nil)
	}
	h.version++
	h.stored = l.DeepCopy()
	h.stored.ResourceVersion = strconv.Itoa(h.version)
	return h.stored, nil
}

func (h *fakeHub) restore(l *lease, version int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored, h.version = l, version
}

// fakeWorkload serves one cluster.
type fakeWorkload struct {
	Workload
	serving atomic.Bool
	stops   atomic.Int64
}

func (w *fakeWorkload) Start(*leasectx.Context, string) { w.serving.Store(true) }
func (w *fakeWorkload) Stopped(string) bool             { return !w.serving.Load() }
func (*fakeWorkload) Owned(string, string)              {}
func (w *fakeWorkload) Pause(cluster string)            { w.Stop(cluster) }

func (w *fakeWorkload) Stop(string) {
	if w.serving.Swap(false) {
		w.stops.Add(1)
	}
}

// soleReplica returns a replica that has just taken the cluster east, whose Lease was free. Its watch has seen neither state.
func soleReplica(t *testing.T) (r *Replica, hub *fakeHub, work *fakeWorkload, free *lease) {
	series, err := metrics.New("sharding")
	require.NoError(t, err)
	hub, work = &fakeHub{}, &fakeWorkload{}
	r = New(t.Context(), Config{Group: "g", Identity: "a", Duration: time.Hour, Leases: hub, Workload: work, Series: series.Shard()})
	free = r.newLease(r.clusterLeaseName("east"))
	free.ResourceVersion = "10"
	hub.restore(free, 20)
	r.renewed(t.Context(), time.Now())
	r.Register("east")
	synctest.Wait()
	require.True(t, work.serving.Load())
	return r, hub, work, free
}

func TestWatchThatIsBehindStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hub, work, free := soleReplica(t)
		r.Observe(free, false)
		synctest.Wait()
		reads := hub.reads
		r.Observe(hub.stored, false)
		r.Relisted()
		synctest.Wait()
		require.True(t, work.serving.Load())
		require.Zero(t, work.stops.Load())
		require.Equal(t, reads, hub.reads, "a watch that has caught up costs no read")
	})
}

func TestLeaseIsTakenAgainAfterARestore(t *testing.T) {
	for name, restore := range map[string]func(r *Replica, hub *fakeHub, free *lease){
		"the watch had seen the write": func(r *Replica, hub *fakeHub, free *lease) {
			r.Observe(hub.stored, false)
			hub.restore(free, 10)
			r.Observe(free, false)
		},
		"the watch had missed the write": func(r *Replica, hub *fakeHub, free *lease) {
			hub.restore(free, 10)
			r.Observe(free, false)
		},
		"the watch has nothing to tell": func(r *Replica, hub *fakeHub, _ *lease) {
			hub.restore(nil, 5)
			r.Relisted()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, hub, work, free := soleReplica(t)
				restore(r, hub, free)
				synctest.Wait()
				require.Equal(t, "a", holderOf(hub.stored).identity)
				require.True(t, work.serving.Load())
			})
		})
	}
}
