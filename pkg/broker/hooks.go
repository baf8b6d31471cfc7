package broker

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/kind"
)

// Operation names what happened to the source. Create and Update both create the copy or bring it up to date.
type Operation int

// Everything in the first list is a Create. So is the repair of a copy that is missing; that of an edited one is an Update.
const (
	Create Operation = iota
	Update
	Delete
)

// String returns "create", "update" or "delete".
func (o Operation) String() string {
	switch o {
	case Create:
		return "create"
	case Update:
		return "update"
	case Delete:
		return "delete"
	default:
		return "unknown"
	}
}

// ShouldProcessFunc drops an event by returning false. It runs as events arrive, one at a time, also for imported copies.
// If it panics, the event waits, and it is asked again.
type ShouldProcessFunc func(obj *unstructured.Unstructured, op Operation) bool

// ResourceEquivalenceFunc drops an update, or a resync, by returning true. It runs after the ShouldProcessFunc.
// If it panics, the update is processed.
type ResourceEquivalenceFunc func(old, current *unstructured.Unstructured) bool

// TransformFunc turns a source, which it may change, into its copy. It runs for several objects at once, never twice at once for one.
//
// A nil result writes nothing, and leaves a copy that exists as it is. true asks for a retry, with or without a result.
// numRequeues counts the attempts before this one, from 0. A panic, or a result of the wrong kind, fails this object alone, which is retried.
//
// On a Delete the result names what to delete. If the source went while the syncer was stopped, from is rebuilt from
// the copy: it has the source's name and namespace, and if the kinds differ nothing else but the copy's labels and annotations.
type TransformFunc func(from runtime.Object, numRequeues int, op Operation) (runtime.Object, bool)

// OnSuccessfulSyncFunc gets the transform's result once the copy is up to date, even if that took no write. It runs concurrently, as a
// TransformFunc does. Returning true, or a panic, repeats the whole operation.
type OnSuccessfulSyncFunc func(synced runtime.Object, op Operation) bool

// Transform makes a TransformFunc of a function with types. From is the type that the ResourceConfig gives for the source.
func Transform[From, To runtime.Object](transform func(from From, numRequeues int, op Operation) (To, bool)) TransformFunc {
	return func(from runtime.Object, numRequeues int, op Operation) (runtime.Object, bool) {
		typed, ok := from.(From)
		if !ok {
			panic(fmt.Sprintf("the transform takes a %T, but the ResourceConfig gives it a %T", typed, from))
		}
		to, retry := transform(typed, numRequeues, op)
		if kind.IsNil(to) {
			return nil, retry
		}
		return to, retry
	}
}

// DefaultResourcesEquivalent compares labels, annotations and spec. In spite of its name, the default is to process every update.
func DefaultResourcesEquivalent(old, current *unstructured.Unstructured) bool {
	return maps.Equal(old.GetLabels(), current.GetLabels()) && maps.Equal(old.GetAnnotations(), current.GetAnnotations()) && AreSpecsEquivalent(old, current)
}

// AreSpecsEquivalent compares the spec alone. Any two objects without one, such as ConfigMaps, are equivalent.
func AreSpecsEquivalent(old, current *unstructured.Unstructured) bool {
	return equality.Semantic.DeepEqual(old.Object["spec"], current.Object["spec"])
}

// ResourcesNotEquivalent lets every update through.
func ResourcesNotEquivalent(_, _ *unstructured.Unstructured) bool { return false }
