package output

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/sets"
)

// Snapshot is all that one owner wants of some kinds, on all clusters. It does not change.
type Snapshot struct {
	name     string
	groups   objectset.Groups
	clusters []string // that its objects or its builder named

	owner labels.Selector
	// One of these made owner.
	ownerLabels  map[string]string
	partitionKey string
}

// addOwnerLabels makes obj match the owner.
func (s *Snapshot) addOwnerLabels(obj client.Object) error {
	if obj.GetName() == "" {
		return errors.New("it has no name; one that the server generates could not be applied twice")
	}
	own := obj.GetLabels()
	if _, ok := own[s.partitionKey]; !ok && s.partitionKey != "" {
		return fmt.Errorf("it lacks the label %q", s.partitionKey)
	}
	for key, value := range s.ownerLabels {
		if other, ok := own[key]; ok && other != value {
			return fmt.Errorf("its label %s=%s contradicts the owner's %s=%s", key, other, key, value)
		}
	}
	obj.SetLabels(labels.Merge(own, s.ownerLabels))
	return nil
}

// MarshalJSON gives the objects, without the values of Secrets.
func (s *Snapshot) MarshalJSON() ([]byte, error) {
	return objectset.Marshal(objectset.Dump{Name: s.name}, s.groups)
}

// LabeledSet is the objects of one kind that share their owner labels.
type LabeledSet[T client.Object] struct {
	labels map[string]string
	set    *objectset.Set
}

// Labels returns the owner labels.
func (l LabeledSet[T]) Labels() map[string]string { return maps.Clone(l.labels) }

// Set returns the objects. Changing them does not change the snapshot.
func (l LabeledSet[T]) Set() *sets.Set[T] { return (*sets.Set[T])(l.set.Fork()) }

// Partitions returns the objects of type T: in one set after [Builder.Build], and after [Builder.BuildPartitioned]
// in one for each value of the label, in order. It panics if T is not one of the snapshot's kinds.
func Partitions[T client.Object](s *Snapshot) []LabeledSet[T] {
	all := objectset.SetOf[T](s.groups)
	if s.partitionKey == "" {
		return []LabeledSet[T]{{s.ownerLabels, all}}
	}
	byValue := map[string]*objectset.Set{}
	for e := range all.All() {
		value := e.Object.GetLabels()[s.partitionKey]
		if byValue[value] == nil {
			byValue[value] = &objectset.Set{}
		}
		byValue[value].Share(e.Object)
	}
	var partitions []LabeledSet[T]
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		partitions = append(partitions, LabeledSet[T]{map[string]string{s.partitionKey: value}, byValue[value]})
	}
	return partitions
}
