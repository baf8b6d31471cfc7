package output_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/multicluster"
)

// stallingHub is a fleet of one cluster, whose lists wait for resume while it is stalled.
type stallingHub struct {
	client.Client
	stalled atomic.Bool
	resume  chan struct{}
}

func (h *stallingHub) Cluster(string) (client.Client, error) { return h, nil }
func (h *stallingHub) ListClusters() []string                { return []string{multicluster.LocalCluster} }

func (h *stallingHub) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if h.stalled.Load() {
		<-h.resume
	}
	return h.Client.List(ctx, list, opts...)
}

type input struct{ names, unread []string }

func (i input) ClusterNames() []string   { return i.names }
func (i input) UnreadClusters() []string { return i.unread }

func TestSkippedSnapshotStillHoldsPruning(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	server := fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).Build()
	synctest.Test(t, func(t *testing.T) {
		hub := &stallingHub{Client: server, resume: make(chan struct{})}
		with := output.NewApplier(hub)
		apply := func(from input, objects ...metav1.ObjectMeta) (output.Counts, error) {
			snapshot, err := builderOf(objects...).Build(map[string]string{"owner": "test"})
			require.NoError(t, err)
			report, err := snapshot.ApplyMultiCluster(t.Context(), with, output.OutputOpts{Inputs: []output.Input{from}})
			return report[multicluster.LocalCluster], err
		}
		object := metav1.ObjectMeta{Namespace: "default", Name: "a"}
		east, both := input{names: []string{"east"}}, input{names: []string{"east", "west"}}
		westUnread := input{names: both.names, unread: []string{"west"}}
		_, err := apply(east, object)
		require.NoError(t, err)

		// Only the second snapshot, which the third replaces in the queue, shows that west may be the object's reason.
		hub.stalled.Store(true)
		_, err = apply(east, object)
		require.ErrorIs(t, err, output.ErrPending)
		_, err = apply(both, object)
		require.ErrorIs(t, err, output.ErrPending)
		_, err = apply(westUnread)
		require.ErrorIs(t, err, output.ErrPending)
		close(hub.resume)
		synctest.Wait()

		counts, err := apply(westUnread)
		require.NoError(t, err)
		require.Equal(t, output.Counts{Held: 1}, counts)
		counts, err = apply(both)
		require.NoError(t, err)
		require.Equal(t, output.Counts{Pruned: 1}, counts)
	})
}
