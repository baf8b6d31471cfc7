package projection_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// The suite's cluster is the member, and the hub has a CRD of the kind for the templates.
func TestAPolicyPlacesARow(t *testing.T) {
	r := newParallelFixture(t)
	r.serveOrders()
	origin, err := fleettest.Start(t.Context(), fleettest.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, origin.Stop()) })
	member, err := fleet.Fork(t).Hub.Kubeconfig(t.Context())
	require.NoError(t, err)
	joined, err := kubeconfig.ToSecret(kubeconfig.Skein, origin.Namespace, "east", member)
	require.NoError(t, err)
	require.NoError(t, origin.Hub.Client().Create(t.Context(), joined))
	path, err := hub.WriteKubeconfig(t.TempDir(), origin.Hub.Config())
	require.NoError(t, err)
	process.Start(t, hub.Env(), os.Args[0], "hub", "--controllers", "policy", "--kubeconfig", path)
	apply := func(documents ...string) {
		for _, document := range documents {
			await.That(t, func(c *assert.CollectT) {
				assert.NoError(c, origin.Hub.Client().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(r.read(document)), client.FieldOwner("test")))
			})
		}
	}

	const placed = "SELECT customer FROM orders WHERE id = 'placed'"
	apply(ownNamespace, crd("$group", "{type: object, x-kubernetes-preserve-unknown-fields: true}"), order("placed", "customer: bob"),
		`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: $ns, name: orders},
			spec: {resourceSelectors: [{apiVersion: $group/v1, kind: Order}], placement: {}}}`)
	r.awaitRows(placed, "bob")
	apply(order("placed", "customer: eve"))
	r.awaitRows(placed, "eve")
	require.NoError(t, origin.Hub.Client().Delete(t.Context(), r.read(order("placed", ""))))
	r.awaitRows("SELECT id FROM orders", "first")
}
