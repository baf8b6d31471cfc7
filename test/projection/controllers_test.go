package projection_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/proxy"
	"github.com/skein/skein/test/internal/process"
)

// The controllers work on every group, and one that is down holds them up, so this test has the cluster to itself.
func TestClusterControllersDeleteRows(t *testing.T) {
	const remaining = "SELECT id FROM orders"
	r := newRig(t)
	network := r.connectByProxy()
	r.serveOrders()
	k := r.kubectl()
	k.await("first", "get orders.$group")

	leaving := r.apply(namespace("$ns-leaving"))
	owner := r.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns, name: owner}}")
	r.sql(fmt.Sprintf(`INSERT INTO orders (tenant, id, owners) VALUES ('$ns-leaving', 'one', NULL), ('$ns-leaving', 'two', NULL),
		('$ns', 'owned', '[{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": %q}]')`, owner.GetUID()))
	// The namespace controller waits for 5 s before it begins, so the garbage collector goes first.
	r.delete(leaving)
	controllers := process.Start(t, nil, filepath.Join(programs, "kube-controller-manager"), "--kubeconfig", k.kubeconfig,
		"--controllers", "namespace-controller,garbage-collector-controller", "--leader-elect=false", "--secure-port", "0")
	r.delete(owner)
	r.awaitRows(remaining+" WHERE tenant = '$ns'", "first")

	network.Set(proxy.Cut)
	r.sql("INSERT INTO orders (tenant, id) VALUES ('$ns-leaving', 'three')")
	r.awaitAnswer(r.admin, "/api/v1/namespaces/$ns-leaving", "200 .*ContentDeletionFailed")
	require.NoError(t, r.refresh(leaving))
	assert.NotNil(t, leaving.GetDeletionTimestamp())

	network.Set(proxy.Open)
	r.awaitGone(leaving)
	r.awaitRows(remaining, "first")
	controllers.Kill()
}
