package match

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Precision says how closely a selector names an object. The higher is the more specific.
type Precision int

// The precisions.
const (
	None Precision = iota
	ByKind
	ByLabels
	ByName
)

// Subject is what an object is selected by.
type Subject struct {
	GVK             schema.GroupVersionKind
	Namespace, Name string
	Labels          labels.Set
}

// SubjectOf describes obj.
func SubjectOf(obj *unstructured.Unstructured) Subject {
	return Subject{GVK: obj.GroupVersionKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels()}
}

// Selector is a ResourceSelector that is ready for use. Its empty fields match anything.
type Selector struct {
	GVK             schema.GroupVersionKind
	Namespace, Name string
	labels          labels.Selector
}

// NewSelectors compiles the selectors, and restricts them to namespace unless that is empty. No selectors means everything there.
func NewSelectors(specs []policy.ResourceSelector, namespace string) ([]Selector, error) {
	if len(specs) == 0 {
		return []Selector{{Namespace: namespace}}, nil
	}
	selectors := make([]Selector, len(specs))
	for n, spec := range specs {
		s := Selector{GVK: schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind), Namespace: spec.Namespace, Name: spec.Name}
		if namespace != "" {
			s.Namespace = namespace
		}
		if spec.LabelSelector != nil && spec.Name == "" {
			var err error
			if s.labels, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
				return nil, fmt.Errorf("resourceSelectors[%d].labelSelector: %w", n, err)
			}
		}
		selectors[n] = s
	}
	return selectors, nil
}

// Match returns None if s does not select the subject.
func (s Selector) Match(subject Subject) Precision {
	switch {
	case !s.GVK.Empty() && s.GVK != subject.GVK, s.Namespace != "" && s.Namespace != subject.Namespace:
		return None
	case s.Name != "" && s.Name == subject.Name:
		return ByName
	case s.Name != "":
		return None
	case s.labels == nil:
		return ByKind
	case s.labels.Matches(subject.Labels):
		return ByLabels
	default:
		return None
	}
}

// Index finds the owners whose selectors may match a subject, without trying those of other kinds, namespaces or names.
// Its zero value is empty.
type Index[T comparable] struct {
	buckets map[bucket]map[T]bool
}

type bucket struct {
	gvk             schema.GroupVersionKind
	namespace, name string
}

// Add indexes owner under each of its selectors.
func (i *Index[T]) Add(owner T, selectors []Selector) {
	if i.buckets == nil {
		i.buckets = map[bucket]map[T]bool{}
	}
	for _, s := range selectors {
		b := bucket{s.GVK, s.Namespace, s.Name}
		if i.buckets[b] == nil {
			i.buckets[b] = map[T]bool{}
		}
		i.buckets[b][owner] = true
	}
}

// Remove undoes an Add.
func (i *Index[T]) Remove(owner T, selectors []Selector) {
	for _, s := range selectors {
		b := bucket{s.GVK, s.Namespace, s.Name}
		if delete(i.buckets[b], owner); len(i.buckets[b]) == 0 {
			delete(i.buckets, b)
		}
	}
}

// Candidates returns the owners that may select an object of the subject's kind and name, whatever its labels.
func (i *Index[T]) Candidates(subject Subject) []T {
	found := map[T]bool{}
	for _, b := range bucketsOf(subject) {
		for owner := range i.buckets[b] {
			found[owner] = true
		}
	}
	return slices.Collect(maps.Keys(found))
}

func bucketsOf(subject Subject) [6]bucket {
	gvk, namespace, name := subject.GVK, subject.Namespace, subject.Name
	return [6]bucket{{gvk, namespace, name}, {gvk, namespace, ""}, {namespace: namespace}, {gvk, "", name}, {gvk: gvk}, {}}
}

// Best returns the precision of the closest of the selectors.
func Best(selectors []Selector, subject Subject) (best Precision) {
	for _, s := range selectors {
		best = max(best, s.Match(subject))
	}
	return best
}
