package compat_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestCustomResourcesKeepEveryField(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, sample := range r.objects("resources.yaml") {
			require.NotEmpty(t, sample.Object["status"], nameOf(sample))
			served := restore(t, sample)[0]
			typed, err := json.Marshal(decode[client.Object](t, served))
			require.NoError(t, err)
			rewritten := &object{}
			require.NoError(t, rewritten.UnmarshalJSON(typed))
			for _, kept := range []*object{served, rewritten} {
				requireSubset(t, kept.Object["spec"], sample.Object["spec"], nameOf(sample)+" spec")
				requireSubset(t, kept.Object["status"], sample.Object["status"], nameOf(sample)+" status")
			}
		}
	})
}

func TestEveryCRDHasASample(t *testing.T) {
	var sampled []schema.GroupVersionKind
	for _, r := range releases(t) {
		for _, sample := range r.objects("resources.yaml") {
			sampled = append(sampled, sample.GroupVersionKind())
		}
	}
	for _, crd := range definitions {
		for _, version := range crd.Spec.Versions {
			require.Contains(t, sampled, schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}, "see docs/compatibility.md")
		}
	}
}

// Once no Secret, template or index is left, the hub deletes the objects that it recognises as its own.
func TestTheHubCleansUpAfterItsRecords(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		guarded := r.objects("resources.yaml", "Placement", "ResourceRegistry")
		// A Namespace cannot be deleted here, so that template is still there.
		guarded = slices.DeleteFunc(guarded, func(obj *object) bool { return obj.GetName() == "shop.namespace" })
		for _, obj := range guarded {
			require.NotEmpty(t, obj.GetFinalizers(), nameOf(obj))
			unstructured.RemoveNestedField(obj.Object, "spec", "backendStore")
			unstructured.RemoveNestedField(obj.Object, "status", "indexed")
		}
		guarded = restore(t, guarded...)
		for _, obj := range guarded {
			require.NoError(t, servers.Hub.Client().Delete(t.Context(), obj))
		}
		clusters := restore(t, r.objects("resources.yaml", "KubernetesCluster")...)
		startHub(t)
		awaitGone(t, append(guarded, clusters...)...)
	})
}
