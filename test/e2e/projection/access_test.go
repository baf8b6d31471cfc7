package projection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/test/internal/await"
)

func TestTenantSeesOnlyItsNamespace(t *testing.T) {
	r := newParallelFixture(t)
	r.sql("INSERT INTO orders (tenant, id, customer) VALUES ('other', 'hidden', 'eve')")
	tenant := r.user("tenant", "get, list, watch")
	// The query does not filter by namespace.
	r.serveOrders("queries: {list: {sql: SELECT * FROM orders}, get: null}")

	for route, caller := range map[string]*rest.Config{"through the cluster": tenant, "directly": shared.direct(tenant)} {
		own := get(t, caller, r.expand(ordersPath))
		assert.Regexp(t, "^200 .*ada", own, route)
		assert.NotContains(t, own, "hidden", route)
		assert.Regexp(t, "^404", get(t, caller, r.expand(ordersPath+"/hidden")), route)
		for _, path := range []string{"/apis/$group/v1/namespaces/other/orders", "/apis/$group/v1/orders", "/apis/$group/v1/orders?watch=true", "/metrics"} {
			assert.Regexp(t, "^403", get(t, caller, r.expand(path)), "%s %s", route, path)
		}
		err := r.orders(caller).Delete(t.Context(), "first", metav1.DeleteOptions{})
		assert.True(t, apierrors.IsForbidden(err), "%s: %v", route, err)
	}

	events := r.watch(r.orders(tenant))
	r.sql("UPDATE orders SET customer = 'mal' WHERE id = 'hidden'; UPDATE orders SET customer = 'bob' WHERE id = 'first'")
	assert.Equal(t, "MODIFIED first bob", await.Value(t, events))

	anonymous := shared.direct(rest.AnonymousClientConfig(tenant))
	assert.Regexp(t, "^200", get(t, anonymous, "/readyz"))
	assert.Regexp(t, "^40[13]", get(t, anonymous, r.expand(ordersPath)))
	assert.Regexp(t, "^40[13]", get(t, anonymous, "/openapi/v3"))
	anonymous.BearerToken = "mistyped"
	assert.Regexp(t, "^401", get(t, anonymous, r.expand(ordersPath)))
}

func TestCallerIsBound(t *testing.T) {
	r := newParallelFixture(t)
	clerk := r.orders(r.user("clerk", "create, list"))
	r.serveOrders(`watch: {disabled: true}, queries: {list: {sql: "SELECT * FROM orders WHERE author = :user AND :userGroups::jsonb ? 'system:serviceaccounts'"}}`)

	_, err := clerk.Create(t.Context(), r.read(order("own", "customer: bob")), metav1.CreateOptions{})
	require.NoError(t, err)
	r.awaitRows("SELECT author FROM orders WHERE id = 'own'", "system:serviceaccount:$ns:clerk")
	list, err := clerk.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	assert.Equal(t, "own bob", describe(&list.Items[0]))
	r.answers(ordersPath, `200 .*"items":\[\]`)
}

// kube-apiserver sees only a patch, so it is for the projection server to ask about the rest.
func TestApplyNeedsCreateForANewRow(t *testing.T) {
	r := newParallelFixture(t)
	editor, author := r.user("editor", "patch"), r.user("author", "patch, create")
	r.serveOrders()
	apply := func(caller *rest.Config, name string) error {
		_, err := r.orders(caller).Apply(t.Context(), name, r.read(order(name, "customer: bob")), metav1.ApplyOptions{FieldManager: "test", Force: true})
		return err
	}

	require.NoError(t, apply(editor, "first"))
	err := apply(editor, "refused")
	assert.True(t, apierrors.IsForbidden(err), err)
	require.NoError(t, apply(author, "allowed"))
	r.awaitRows("SELECT id FROM orders WHERE customer = 'bob'", "first", "allowed")
}
