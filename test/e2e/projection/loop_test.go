package projection_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// serveOrdersApart serves them from a file, in a server that the test may stop. It makes its own certificate.
func (r *fixture) serveOrdersApart(patches ...string) *server {
	own, err := newServer(r.Context(), r.TempDir(), r.namespace, "--watch-projections=false", "--apiservice-managed-by", r.namespace, "--cert-dir", r.TempDir())
	require.NoError(r, err)
	writeFile(r, own.files, "orders.yaml", r.expand(manifest(r, "$ns", patches...)))
	require.NoError(r, own.start())
	r.Cleanup(func() {
		assert.NoError(r, own.stop())
		r.delete(r.apiService("$group"))
	})
	r.awaitAnswer(r.admin, ordersPath+"/first", "200")
	return own
}

// runLoop joins the cluster to a fleet as the member "east", and returns the calls of a loop over its orders.
func (r *fixture) runLoop() *process.Output {
	fork := fleet.Fork(r)
	file, err := fork.Hub.Kubeconfig(r.Context())
	require.NoError(r, err)
	member, err := kubeconfig.ToSecret(kubeconfig.Skein, fork.Namespace, "east", file)
	require.NoError(r, err)
	require.NoError(r, fork.Hub.Client().Create(r.Context(), member))
	hub, err := fork.NewManager(manager.Options{})
	require.NoError(r, err)
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Name: r.namespace, Namespaces: []string{fork.Namespace}})
	require.NoError(r, err)

	calls := &process.Output{}
	note := func(words ...any) error {
		_, err := fmt.Fprintln(calls, words...)
		return err
	}
	loop := reconcile.NewLoop[*unstructured.Unstructured]("orders", clusters, reconcile.Options{GVK: schema.GroupVersionKind{Group: r.group, Version: "v1", Kind: "Order"}})
	require.NoError(r, loop.Add(r.Context(), reconcile.Hooks[*unstructured.Unstructured]{
		Reconcile: func(_ context.Context, cluster string, order *unstructured.Unstructured) (reconcile.Result, error) {
			return reconcile.Result{}, note(cluster, "reconcile", describe(order))
		},
		FinalizerName: "example.com/refund",
		Finalize: func(_ context.Context, cluster string, order *unstructured.Unstructured) error {
			return note(cluster, "finalize", describe(order))
		},
		Deleted: func(_ context.Context, cluster string, request reconcile.Request) error {
			return note(cluster, "deleted", request.Name)
		},
	}))
	ended := make(chan error, 1)
	go func() { ended <- hub.Start(r.Context()) }()
	r.Cleanup(func() { assert.NoError(r, await.Value(r, ended)) })
	return calls
}

func TestLoopReconcilesTheRowsOfAMember(t *testing.T) {
	r := newParallelFixture(t)
	r.sql("INSERT INTO orders (tenant, id, customer) VALUES ('$ns', 'refunded', 'bob'), ('$ns', 'purged', 'cy')")
	own := r.serveOrdersApart()
	calls := r.runLoop()
	for _, order := range []string{"first ada", "refunded bob", "purged cy"} {
		calls.Await(t, "east reconcile "+order)
	}
	r.awaitRows("SELECT id FROM orders WHERE finalizers ? 'example.com/refund'", "first", "refunded", "purged")

	require.NoError(t, r.orders(r.admin).Delete(t.Context(), "refunded", metav1.DeleteOptions{}))
	calls.Await(t, "(?s)east finalize refunded bob\n.*east deleted refunded")
	r.awaitRows("SELECT id FROM orders", "first", "purged")

	r.sql("UPDATE orders SET customer = 'di' WHERE id = 'first'")
	calls.Await(t, "east reconcile first di")

	// This deletion leaves the highest version as it is, so a watch that resumed by that alone would miss it.
	require.NoError(t, own.stop())
	r.sql("DELETE FROM orders WHERE id = 'purged'")
	require.NoError(t, own.start())
	calls.Await(t, "east deleted purged")
	assert.NotRegexp(t, "deleted first|finalize (first|purged)", calls.String())

	connection, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		return state.PeerCertificates[0].VerifyHostname(r.expand("$ns." + home + ".svc"))
	}}}).DialContext(t.Context(), "tcp", own.address)
	require.NoError(t, err, "the server's own certificate must name its Service")
	assert.NoError(t, connection.Close())
}
