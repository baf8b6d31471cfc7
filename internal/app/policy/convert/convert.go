// Package convert turns objects that were exported from Karmada's API server into manifests for skein's hub.
package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

var (
	clusterKind   = schema.GroupKind{Group: "cluster.karmada.io", Kind: "Cluster"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// FromKarmada returns the manifests in an order in which they can be applied, and a warning for each of the user's objects that is left out.
// What Karmada and Kubernetes have made for themselves is left out with no warning.
func FromKarmada(documents []yaml.Document, opts engine.Options) (manifests []*unstructured.Unstructured, warnings []string) {
	state := engine.NewState(opts)
	for _, doc := range documents {
		obj, id := doc.Object, engine.IDOf(doc.Object)
		switch {
		case obj.GetDeletionTimestamp() != nil:
			warnings = append(warnings, fmt.Sprintf("%s is left out, since it is being deleted", id))
		case id.GroupKind == clusterKind:
			manifests = append(manifests, kubernetesCluster(obj))
		case isShared(id.GroupKind):
			manifests = append(manifests, kinds.Strip(obj))
		case strings.HasSuffix(id.Group, ".karmada.io"):
			warnings = append(warnings, fmt.Sprintf("%s is left out, since skein has no such kind", id))
		case state.Excludes(id), kinds.Derived(obj), obj.GetLabels()["karmada.io/system"] == "true", id.GroupKind == crdKind && strings.HasSuffix(id.Name, ".karmada.io"):
		case kinds.Finished(obj) != "":
			warnings = append(warnings, fmt.Sprintf("%s is left out, since it has ended and must not run again", id))
		default:
			manifests = append(manifests, template(obj))
		}
	}
	slices.SortStableFunc(manifests, func(a, b *unstructured.Unstructured) int { return cmp.Compare(rank(a), rank(b)) })
	return manifests, warnings
}

// isShared reports whether skein reads a kind of Karmada's unchanged.
func isShared(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Group: search.SchemeGroupVersion.Group, Kind: "ResourceRegistry"} ||
		kind.Group == policy.SchemeGroupVersion.Group && slices.Contains(engine.PolicyKinds(), kind.Kind)
}

// rank puts what holds other objects first, and templates last, so that their policies are there when they arrive.
func rank(obj *unstructured.Unstructured) int {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == namespaceKind, kind == crdKind:
		return 0
	case engine.ExcludesKind(kind):
		return 1
	default:
		return 2
	}
}

func template(exported *unstructured.Unstructured) *unstructured.Unstructured {
	obj := kinds.Strip(exported)
	// A Job's copies lack this field, but its template may have it.
	if ttl, has := content.Map(exported.Object, "spec")["ttlSecondsAfterFinished"]; has {
		content.Map(obj.Object, "spec")["ttlSecondsAfterFinished"] = ttl
	}
	return obj
}

// kubernetesCluster keeps what policies select by. It has no address and no credentials. Its annotation keeps a hub that
// lacks --adopt-karmada from placing a second copy of what Karmada runs.
func kubernetesCluster(cluster *unstructured.Unstructured) *unstructured.Unstructured {
	obj := kinds.Strip(cluster)
	obj.SetGroupVersionKind(multicluster.SchemeGroupVersion.WithKind("KubernetesCluster"))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{multicluster.FromKarmadaAnnotation: "true"}))
	from, spec := content.Map(obj.Object, "spec"), content.Fields{}
	if zone, _ := from["zone"].(string); zone != "" {
		spec["zones"] = []any{zone}
	}
	for _, key := range []string{"provider", "region", "zones"} {
		if from[key] != nil {
			spec[key] = from[key]
		}
	}
	// Karmada sets these two during an outage, and nothing would take them off again.
	taints, _ := from["taints"].([]any)
	taints = slices.DeleteFunc(taints, func(taint any) bool {
		fields, _ := taint.(content.Fields)
		return fields["key"] == "cluster.karmada.io/not-ready" || fields["key"] == "cluster.karmada.io/unreachable"
	})
	if len(taints) > 0 {
		spec["taints"] = taints
	}
	obj.Object["spec"] = spec
	return obj
}
