package deploy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
)

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func create(t *testing.T, on *fleettest.Cluster, objects ...client.Object) {
	t.Helper()
	for _, obj := range objects {
		require.NoError(t, on.Client().Create(t.Context(), obj))
	}
}

func createFrom(t *testing.T, path string) {
	t.Helper()
	documents, err := yaml.ReadManifests([]string{path}, false, nil)
	require.NoError(t, err)
	for _, document := range documents {
		create(t, fleet.Hub, document.Object)
	}
}

// get waits for the object, and until it passes the checks.
func get[T client.Object](t *testing.T, on *fleettest.Cluster, obj T, checks ...func(*assert.CollectT, T)) T {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		require.NoError(c, on.Client().Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		for _, check := range checks {
			check(c, obj)
		}
	})
	return obj
}

func awaitGone(t *testing.T, on *fleettest.Cluster, obj client.Object) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		err := on.Client().Get(t.Context(), client.ObjectKeyFromObject(obj), obj)
		assert.True(c, apierrors.IsNotFound(err), "%T %s is still there: %v", obj, obj.GetName(), err)
	})
}
