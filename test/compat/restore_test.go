package compat_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/await"
)

// restore puts samples on the server until the test ends, and returns them as they are there.
// The server gives each a new UID, which replaces the old one in the samples that follow.
func restore(t *testing.T, samples ...*object) (restored []*object) {
	var uids []string
	for _, sample := range samples {
		data, err := sample.MarshalJSON()
		require.NoError(t, err)
		obj := &object{}
		require.NoError(t, obj.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(data)))))
		create(t, servers.Hub.Client(), obj)
		t.Cleanup(func() { discard(t, obj) })
		if managers := sample.GetManagedFields(); managers != nil {
			require.NoError(t, patchMetadata(t.Context(), obj, "managedFields", managers))
		}
		if sample.GetUID() != "" {
			uids = append(uids, string(sample.GetUID()), string(obj.GetUID()))
		}
		restored = append(restored, obj.DeepCopy())
	}
	return restored
}

// create also writes the status, and makes the namespace. A Namespace that exists is replaced, since these servers delete none.
func create(t *testing.T, server client.Client, obj *object) {
	if name := obj.GetNamespace(); name != "" {
		require.NoError(t, client.IgnoreAlreadyExists(server.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
	}
	obj.SetResourceVersion("")
	obj.SetUID("")
	status, strict := obj.Object["status"], client.WithFieldValidation(server, metav1.FieldValidationStrict)
	err := strict.Create(t.Context(), obj)
	if apierrors.IsAlreadyExists(err) && obj.GetKind() == "Namespace" {
		err = strict.Update(t.Context(), obj)
	}
	require.NoError(t, err, nameOf(obj))
	if status != nil && !assert.ObjectsAreEqual(status, obj.Object["status"]) {
		obj.Object["status"] = status
		require.NoError(t, strict.Status().Update(t.Context(), obj), nameOf(obj))
	}
}

func patchMetadata[T any](ctx context.Context, obj *object, field string, value T) error {
	patch, err := json.Marshal(map[string]map[string]T{"metadata": {field: value}})
	if err != nil {
		return err
	}
	return servers.Hub.Client().Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch))
}

func discard(t *testing.T, obj *object) {
	if obj.GetKind() != "Namespace" {
		ctx := context.WithoutCancel(t.Context())
		require.NoError(t, client.IgnoreNotFound(patchMetadata(ctx, obj, "finalizers", []string{})))
		require.NoError(t, client.IgnoreNotFound(servers.Hub.Client().Delete(ctx, obj)))
	}
}

func reread(ctx context.Context, t require.TestingT, obj *object) *object {
	now := obj.DeepCopy()
	require.NoError(t, servers.Hub.Client().Get(ctx, client.ObjectKeyFromObject(obj), now), nameOf(obj))
	return now
}

func requireUntouched(t *testing.T, objects ...*object) {
	t.Helper()
	for _, obj := range objects {
		require.Equal(t, obj, reread(t.Context(), t, obj))
	}
}

func awaitGone(t *testing.T, objects ...*object) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		for _, obj := range objects {
			err := servers.Hub.Client().Get(t.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopy())
			assert.True(c, apierrors.IsNotFound(err), "%s is still there: %v", nameOf(obj), err)
		}
	})
}
