package objectset

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/kind"
)

// Kind is a Go type with the name that servers know it by.
type Kind kindFields

// kindFields lets NewGroups take package sets' own type for a Kind.
type kindFields = struct {
	goType reflect.Type
	gvk    schema.GroupVersionKind
	lookUp func(*runtime.Scheme, schema.GroupVersionKind) (kind.Kind, error)
}

// KindOf returns the kind of T, which is named after its Go type.
func KindOf[T client.Object](version schema.GroupVersion) Kind {
	k := Kind{goType: reflect.TypeFor[T](), gvk: version.WithKind(""), lookUp: kind.For[T]}
	if k.goType.Kind() == reflect.Pointer {
		k.gvk.Kind = k.goType.Elem().Name()
	}
	return k
}

// GroupVersionKind returns the name that servers know the kind by.
func (k Kind) GroupVersionKind() schema.GroupVersionKind { return k.gvk }

// String returns a name such as "apps/v1 Deployment".
func (k Kind) String() string { return kind.Kind{GVK: k.gvk}.String() }

// Resolve finds k in scheme.
func Resolve(k Kind, scheme *runtime.Scheme) (kind.Kind, error) {
	resolved, err := k.lookUp(scheme, schema.GroupVersionKind{})
	if err == nil && resolved.GVK != k.gvk {
		err = fmt.Errorf("%v is %s in the scheme, not %s", k.goType, resolved, k)
	}
	if err != nil {
		return resolved, err
	}
	return resolved, resolved.Check()
}

// Group is the objects of one kind.
type Group struct {
	Kind Kind
	Set  *Set
}

// Groups is the content of a snapshot.
type Groups []Group

// NewGroups returns an empty set for each kind.
func NewGroups[K ~kindFields](kinds []K) Groups {
	groups := make(Groups, len(kinds))
	for n, k := range kinds {
		groups[n] = Group{Kind(k), &Set{}}
	}
	return groups
}

// Validate returns what is wrong with the kinds.
func (g Groups) Validate() error {
	for n, group := range g {
		if group.Kind.goType == nil {
			return errors.New("a kind is empty; make it with sets.KindOf")
		}
		if slices.ContainsFunc(g[:n], func(earlier Group) bool { return earlier.Kind.goType == group.Kind.goType }) {
			return fmt.Errorf("%s is listed twice", group.Kind)
		}
	}
	return nil
}

// Map returns the same kinds, with what change makes of each set.
func (g Groups) Map(change func(*Set) *Set) Groups {
	changed := slices.Clone(g)
	for n := range changed {
		changed[n].Set = change(g[n].Set)
	}
	return changed
}

// Index returns the place of k, or -1.
func (g Groups) Index(k Kind) int {
	return slices.IndexFunc(g, func(group Group) bool { return group.Kind.goType == k.goType })
}

// SetOf returns the set of T. It panics if there is none: an empty set in its place would have outputs pruned.
func SetOf[T client.Object](g Groups) *Set {
	n := g.Index(Kind{goType: reflect.TypeFor[T]()})
	if n < 0 {
		panic(fmt.Sprintf("%v is not among the snapshot's kinds", reflect.TypeFor[T]()))
	}
	return g[n].Set
}
