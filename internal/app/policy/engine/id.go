package engine

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// ID names a template or a policy, in any version.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// IDOf names obj.
func IDOf(obj *unstructured.Unstructured) ID {
	return ID{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

// PolicyID names a policy or a quota. namespace is ignored for a cluster-scoped kind.
func PolicyID(kind, namespace, name string) ID {
	if clusterScoped(kind) {
		namespace = ""
	}
	return ID{schema.GroupKind{Group: policy.SchemeGroupVersion.Group, Kind: kind}, namespace, name}
}

// PolicyKinds returns the kinds of the policies and of the quota, sorted.
func PolicyKinds() []string {
	return []string{
		policy.KindClusterOverridePolicy, policy.KindClusterPropagationPolicy, policy.KindFederatedResourceQuota, policy.KindOverridePolicy, policy.KindPropagationPolicy,
	}
}

func clusterScoped(kind string) bool {
	return kind == policy.KindClusterPropagationPolicy || kind == policy.KindClusterOverridePolicy
}

// IsOverride reports whether it names a policy of one of the two override kinds.
func (id ID) IsOverride() bool {
	return id.Kind == policy.KindOverridePolicy || id.Kind == policy.KindClusterOverridePolicy
}

func (id ID) isPropagation() bool {
	return id.Kind == policy.KindPropagationPolicy || id.Kind == policy.KindClusterPropagationPolicy
}

// Dependency returns the ID of one of the template's dependencies.
func (id ID) Dependency(ref placement.Reference) ID {
	return ID{schema.GroupKind{Kind: ref.Kind}, id.Namespace, ref.Name}
}

// String has the form "Deployment shop/till".
func (id ID) String() string {
	return id.Kind + " " + cache.NewObjectName(id.Namespace, id.Name).String()
}

// Compare orders by namespace, kind and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), cmp.Compare(id.Name, other.Name))
}

func (id ID) reference() placement.Reference {
	return placement.Reference{Kind: id.Kind, Name: id.Name}
}
