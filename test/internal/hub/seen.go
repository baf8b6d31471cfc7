package hub

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/test/internal/await"
)

// AwaitSeen returns when the running hub has the cluster in its fleet, and the present KubernetesCluster in its cache.
// Those come over other watches than what a test makes next, and so may come later.
func AwaitSeen(t testing.TB, hub client.Client, cluster string) {
	t.Helper()
	// The hub fills the state in again only when it has seen this write, and so all before it.
	record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}}
	require.NoError(t, hub.Status().Patch(t.Context(), record, client.RawPatch(types.MergePatchType, []byte(`{"status":{"state":null}}`))))
	await.That(t, func(c *assert.CollectT) {
		require.NoError(c, hub.Get(t.Context(), client.ObjectKey{Name: cluster}, record))
		assert.NotContains(c, []string{"", "Unregistered"}, record.Status.State)
	})
}
