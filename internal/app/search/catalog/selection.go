package catalog

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Selection says what is wanted of each kind. A kind may be wanted from no cluster, but its Scope is not nil.
type Selection map[schema.GroupVersionKind]Scope

// Scope gives the namespaces that are wanted of each cluster.
type Scope map[string]Namespaces

// Namespaces are sorted and do not overlap, so metav1.NamespaceAll never comes with others. They are never changed in place.
type Namespaces []string

// Add widens the selection by a kind's scope.
func (s Selection) Add(gvk schema.GroupVersionKind, scope Scope) {
	if s[gvk] == nil {
		s[gvk] = Scope{}
	}
	s[gvk].Add(scope)
}

// Add widens s by other.
func (s Scope) Add(other Scope) {
	for cluster, namespaces := range other {
		s[cluster] = s[cluster].With(namespaces...)
	}
}

// With returns the union.
func (n Namespaces) With(more ...string) Namespaces {
	union := slices.Concat(n, more)
	slices.Sort(union)
	if len(union) > 0 && union[0] == metav1.NamespaceAll {
		return union[:1]
	}
	return slices.Compact(union)
}

// Overlaps reports whether n includes namespace. For the empty namespace, which means all or none, any entry is enough.
func (n Namespaces) Overlaps(namespace string) bool {
	return slices.ContainsFunc(n, func(wanted string) bool { return overlap(wanted, namespace) })
}

func overlap(a, b string) bool { return a == b || a == metav1.NamespaceAll || b == metav1.NamespaceAll }
