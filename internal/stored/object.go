// Package stored is the form in which caches and loops hold objects.
//
// Kubernetes' own kinds are held as protobuf, which takes about a third of the memory of their Go structs,
// and which the garbage collector need not scan. Every other type is held as it is.
package stored

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/content"
)

// Object is one state of a Kubernetes object. What it stands for never changes, and it is safe for concurrent use.
type Object struct {
	// These are all that tracking deletions and finalizers takes, so that needs no decoding.
	Key        client.ObjectKey
	UID        types.UID
	Version    string
	Finalizers []string
	Deleting   bool

	mu      sync.Mutex
	whole   client.Object // nil while the object is encoded
	encoded []byte
	codec   *Codec
	// recent lets the indexes, predicates and handlers that look at one event share one decoding.
	recent weak.Pointer[client.Object]
}

// Whole stores obj as it is. Nobody may change it afterwards.
func Whole(obj client.Object) *Object {
	o := describe(obj)
	o.whole = obj
	return o
}

func describe(obj client.Object) *Object {
	return &Object{
		Key: client.ObjectKeyFromObject(obj), UID: obj.GetUID(), Version: obj.GetResourceVersion(),
		Finalizers: obj.GetFinalizers(), Deleting: obj.GetDeletionTimestamp() != nil,
	}
}

// SameState reports whether o and other are known to be one state of one object.
func (o *Object) SameState(other *Object) bool {
	return o.UID == other.UID && o.Version != "" && o.Version == other.Version
}

// HasFinalizer reports whether the object bears the finalizer.
func (o *Object) HasFinalizer(name string) bool { return slices.Contains(o.Finalizers, name) }

// Labels returns the object's labels, without decoding it.
func (o *Object) Labels() labels.Labels {
	whole, encoded := o.form()
	if whole != nil {
		return labels.Set(whole.GetLabels())
	}
	return encodedLabels(encoded)
}

// AllLabels yields each label's key and value, without decoding the object.
func (o *Object) AllLabels() iter.Seq2[string, string] {
	whole, encoded := o.form()
	if whole != nil {
		return maps.All(whole.GetLabels())
	}
	return encodedLabels(encoded).all
}

// Copy returns the object, for the caller to keep and change.
func (o *Object) Copy() client.Object {
	whole, encoded := o.form()
	if whole == nil {
		return o.codec.decode(encoded)
	}
	return content.Copy(whole)
}

// Shared returns the object, which the caller must not change.
func (o *Object) Shared() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sharedLocked()
}

// Pin is Shared for a caller that will keep the result. From then on that is the only form in which the object is held.
func (o *Object) Pin() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.whole, o.encoded = o.sharedLocked(), nil
	return o.whole
}

func (o *Object) sharedLocked() client.Object {
	if o.whole != nil {
		return o.whole
	}
	if recent := o.recent.Value(); recent != nil {
		return *recent
	}
	decoded := new(o.codec.decode(o.encoded))
	o.recent = weak.Make(decoded)
	return *decoded
}

func (o *Object) form() (whole client.Object, encoded []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.whole, o.encoded
}
