package deploy_test

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	_ "modernc.org/sqlite"
	"sigs.k8s.io/controller-runtime/pkg/client"

	projection "github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/certificates"
)

const (
	example = "../../../internal/app/projection/example/"
	// datasources is where the example has its Secret.
	datasources = "kube-crisp"
	// needsTemporaryFile compares 9 MB of values, which is more than SQLite's cache holds.
	needsTemporaryFile = `SELECT tenant, id, total_cents, phase, labels, annotations, finalizers, created_at, deleted_at, version,
  (SELECT count(DISTINCT randomblob(1000000)) FROM orders a, orders b) || ' values' AS customer
FROM orders WHERE tenant = :namespace AND id = :name`
)

func createOrdersDatabase(t *testing.T, dir string) {
	dsn := "file:" + filepath.Join(dir, "orders.db")
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), string(readFile(t, example+"orders.sql")))
	require.NoError(t, errors.Join(err, db.Close()))
	secret := &corev1.Secret{ObjectMeta: named(datasources, "orders-db"), StringData: map[string]string{"dsn": dsn}}
	secret.Labels = map[string]string{projection.AllowProjectionLabel: "true"}
	create(t, fleet.Hub, secret)
}

// It is not parallel: while an APIService is unavailable, Helm's discovery is slow and noisy.
func TestProjectionServesRowsThroughTheCluster(t *testing.T) {
	const name = "skein-yes-projection"
	certificate, key, err := certificates.Write(t.TempDir(), name+"."+home+".svc")
	require.NoError(t, err)
	create(t, fleet.Hub, &corev1.Secret{ObjectMeta: named(home, "projection-tls"), Data: map[string][]byte{
		"tls.crt": readFile(t, certificate), "tls.key": readFile(t, key), "ca.crt": readFile(t, certificate),
	}})
	data := t.TempDir()
	createOrdersDatabase(t, data)

	p := newPod(t, home, name)
	p.hostPaths = []string{data}
	assert.Contains(t, p.container.Args, "--has-peers")
	// With no nodes, nothing routes a Service's address. This leads the cluster to the same port of the Pod.
	port := p.ports[p.targetPort(name, 443)]
	service := get(t, fleet.Hub, &corev1.Service{ObjectMeta: named(home, name)})
	service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}
	require.NoError(t, fleet.Hub.Client().Update(t.Context(), service))
	p.start("--bind-address="+podIP, "--apiservice-service-port="+port)

	createFrom(t, example+"orders.yaml")
	orders := get(t, fleet.Hub, &projection.CustomResourceProjection{ObjectMeta: named("", "orders")}, func(c *assert.CollectT, orders *projection.CustomResourceProjection) {
		assert.True(c, meta.IsStatusConditionTrue(orders.Status.Conditions, projection.ConditionRegistered))
	})
	rows := dynamic.NewForConfigOrDie(fleet.Hub.Config()).Resource(schema.GroupVersionResource{Group: "store.example.com", Version: "v1alpha1", Resource: "orders"})
	awaitCustomer := func(want string) {
		await.That(t, func(c *assert.CollectT) {
			order, err := rows.Namespace("acme").Get(t.Context(), "order-1001", metav1.GetOptions{})
			require.NoError(c, err)
			customer, _, err := unstructured.NestedString(order.Object, "spec", "customer")
			require.NoError(c, err)
			assert.Equal(c, want, customer)
		})
	}
	awaitCustomer("north-depot")
	if inImage() { // Outside a container, SQLite would fall back on this machine's /tmp.
		patch := fmt.Appendf(nil, `{"spec": {"queries": {"get": {"sql": %q}}}}`, needsTemporaryFile)
		require.NoError(t, fleet.Hub.Client().Patch(t.Context(), orders, client.RawPatch(types.MergePatchType, patch)))
		awaitCustomer("9 values")
	}
	registration := get(t, fleet.Hub, &registrationv1.APIService{ObjectMeta: named("", "v1alpha1.store.example.com")})
	assert.False(t, registration.Spec.InsecureSkipTLSVerify)

	require.NoError(t, fleet.Hub.Client().Delete(t.Context(), orders))
	awaitGone(t, fleet.Hub, registration)
	p.stop()

	// An upgrade would conflict with the edit, but makes a missing Service again.
	require.NoError(t, fleet.Hub.Client().Delete(t.Context(), service))
}
