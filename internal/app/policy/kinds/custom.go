package kinds

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

const (
	// maxTemplateDepth is how far below a custom kind's spec its templates are looked for.
	maxTemplateDepth    = 8
	defaultReplicasPath = ".spec.replicas"
)

// Custom reports whether skein reads the kind by convention, having no rules of its own for it.
func Custom(gk schema.GroupKind) bool {
	_, builtIn := ClusterScoped(gk)
	return !builtIn || gk == replicationController
}

// ScalePaths returns, for each version of a CustomResourceDefinition's kind, the replicas' path in its scale subresource, or "".
func ScalePaths(definition *unstructured.Unstructured) map[schema.GroupVersionKind]string {
	return byVersion(definition, func(version field) string { return version.at("subresources", "scale", "specReplicasPath").text() })
}

// byVersion returns nil for an object that is not a CustomResourceDefinition.
func byVersion[T any](definition *unstructured.Unstructured, pick func(version field) T) map[schema.GroupVersionKind]T {
	if kindOf(definition) != crd {
		return nil
	}
	spec, picked := read(definition).at("spec"), map[schema.GroupVersionKind]T{}
	for _, version := range spec.at("versions").items() {
		gvk := schema.GroupVersionKind{Group: spec.at("group").text(), Version: version.at("name").text(), Kind: spec.at("names", "kind").text()}
		picked[gvk] = pick(version)
	}
	return picked
}

func splitPath(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// RunsPods reports whether obj is a Pod, or has a Pod template.
func RunsPods(obj *unstructured.Unstructured) bool { return len(podSpecs(read(obj), kindOf(obj))) > 0 }

// podSpecs returns an object's Pod specs. In a custom kind, that is each field named spec that has a list of containers.
func podSpecs(root field, gk schema.GroupKind) (specs []field) {
	if path := PodSpecPath(gk); path != nil {
		return []field{root.at(path...)}
	}
	if Custom(gk) {
		walk(root.at("spec"), maxTemplateDepth, func(key string, f field) (descend bool) {
			fields, _ := f.value.(content.Fields)
			if _, listed := fields["containers"].([]any); key == "spec" && listed {
				specs = append(specs, f)
				return false
			}
			return true
		})
	}
	return specs
}

// walk visits the objects and lists below f in a fixed order. An item of a list has no key.
func walk(f field, depth int, visit func(key string, f field) (descend bool)) {
	if depth == 0 {
		return
	}
	each := func(key string, child field) {
		switch child.value.(type) {
		case content.Fields, []any:
			if visit(key, child) {
				walk(child, depth-1, visit)
			}
		}
	}
	switch value := f.value.(type) {
	case content.Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			each(key, f.at(key))
		}
	case []any:
		for _, item := range f.items() {
			each("", item)
		}
	}
}
