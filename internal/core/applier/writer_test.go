package applier

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

var ref = Ref{GVK: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Key: client.ObjectKey{Namespace: "default", Name: "a"}}

func configMap(version, value string) *unstructured.Unstructured {
	obj := ref.Object()
	obj.Object["data"] = map[string]any{"value": value}
	if version != "" {
		obj.SetUID("uid")
		obj.SetResourceVersion(version)
	}
	return obj
}

func answerApply(t *testing.T, config runtime.ApplyConfiguration, stored *unstructured.Unstructured) {
	obj, ok := config.(runtime.Unstructured)
	require.True(t, ok)
	obj.SetUnstructuredContent(stored.DeepCopy().Object)
}

// server answers a get with stored, and an apply with the desired value at the version next.
type server struct {
	stored *unstructured.Unstructured
	next   string
	record Record
}

// apply returns the verbs of the requests that it has made.
func (s *server) apply(t *testing.T, cached *unstructured.Unstructured) (verbs []string, err error) {
	c := interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			return runtime.DefaultUnstructuredConverter.FromUnstructured(s.stored.Object, obj)
		},
		Apply: func(_ context.Context, _ client.WithWatch, config runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
			s.stored = configMap(s.next, "desired")
			answerApply(t, config, s.stored)
			return nil
		},
	})
	w := Writer{Client: c, Exact: true, OnRequest: func(verb string) { verbs = append(verbs, verb) }}
	_, err = w.Apply(t.Context(), &s.record, Request{Ref: ref, Cached: cached, Manifest: func(*unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return configMap("", "desired"), nil
	}})
	return verbs, err
}

func TestOlderVersionIsCacheLagOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, old := &server{next: "9"}, configMap("5", "old")
		requests := func(why string, want ...string) {
			t.Helper()
			verbs, err := s.apply(t, old)
			require.NoError(t, err)
			assert.Equal(t, want, verbs, why)
		}
		requests("it differs", "create and patch")
		requests("the cache lags")
		time.Sleep(CacheLag)
		requests("the server still has the write", "get")
		s.stored = old
		requests("the server was restored", "get", "create and patch")
	})
}

func TestOnlyRepairsThatChangeSomethingAreDamped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		edit := func(seen, afterApply string) error {
			s.next = afterApply
			_, err := s.apply(t, configMap(seen, "edited at "+seen))
			return err
		}
		for _, version := range []string{"11", "12", "13", "14", "15", "16", "17", "18"} {
			require.NoError(t, edit(version, version))
		}
		for _, version := range []string{"2", "3", "4", "5", "6"} {
			require.NoError(t, edit(version+"0", version+"1"))
		}
		require.Equal(t, DampedError{minBackoff}, edit("70", "71"))
		s.record.Invalidate()
		require.NoError(t, edit("70", "71"), "a new manifest is no repair")
	})
}

func TestAnEditDuringATakeoverIsRepaired(t *testing.T) {
	applied, value := configMap("2", "desired"), metav1.NewFieldsV1(`{"f:data":{"f:value":{}}}`)
	applied.SetManagedFields([]metav1.ManagedFieldsEntry{
		{Manager: "skein", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: value},
		{Manager: "kubectl", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: value},
	})
	for name, c := range map[string]struct {
		patched  *unstructured.Unstructured
		version  string
		repaired bool
	}{
		"no edit": {configMap("3", "desired"), "3", false},
		"an edit": {configMap("4", "edited"), "2", true},
	} {
		w := Writer{FieldManager: "skein", Exact: true, Client: interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
			Apply: func(_ context.Context, _ client.WithWatch, config runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
				answerApply(t, config, applied)
				return nil
			},
			Patch: func(_ context.Context, _ client.WithWatch, obj client.Object, _ client.Patch, _ ...client.PatchOption) error {
				return runtime.DefaultUnstructuredConverter.FromUnstructured(c.patched.DeepCopy().Object, obj)
			},
		})}
		var record Record
		apply := func(cached *unstructured.Unstructured) Result {
			result, err := w.Apply(t.Context(), &record, Request{Ref: ref, Cached: cached, OwnExclusively: true, Manifest: func(*unstructured.Unstructured) (*unstructured.Unstructured, error) {
				return configMap("", "desired"), nil
			}})
			require.NoError(t, err, name)
			return result
		}
		assert.Equal(t, c.version, apply(configMap("1", "old")).Object.GetResourceVersion(), name)
		assert.Equal(t, c.repaired, apply(c.patched).Written, name)
	}
}
