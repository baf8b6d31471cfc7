package projection_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/test/internal/await"
)

func TestTheManualsExample(t *testing.T) {
	r := newParallelFixture(t)
	own := strings.NewReplacer("store.example.com", "$group", "    version: v1alpha1", "    version: v1", "name: orders\n", "name: $ns\n", "orders-db", "$ns",
		"'acme'", "'$ns'", "  watch:\n", "  watch:\n    pollInterval: 1h\n")
	example := func(name string) string {
		text, err := os.ReadFile("../../../examples/projection/" + name)
		require.NoError(t, err)
		return own.Replace(string(text))
	}
	r.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public;" + example("orders.sql"))
	projection{r.applyWithCleanup(example("orders.yaml")), r}.await("Registered", "True").await("WatchComplete", "absent").await("WritesGuarded", "absent")
	r.awaitAnswer(r.admin, ordersPath+"?limit=1&fieldSelector=spec.customer=north-depot", "200 .*order-1001")
	orders := r.orders(r.admin)
	events := r.watch(orders)

	_, err := orders.Create(t.Context(), r.read(order("order-1002", "customer: bob")), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "ADDED order-1002 bob", await.Value(t, events))
	_, err = orders.Patch(t.Context(), "order-1002", types.MergePatchType, []byte(`{"spec": {"customer": "eve"}}`), metav1.PatchOptions{})
	require.ErrorContains(t, err, "cannot change hands")
	r.sql("UPDATE orders SET customer = 'ann' WHERE id = 'order-1002'")
	assert.Equal(t, "MODIFIED order-1002 ann", await.Value(t, events))
	r.sql("DELETE FROM orders WHERE id = 'order-1001'")
	assert.Equal(t, "DELETED order-1001 north-depot", await.Value(t, events))
}
