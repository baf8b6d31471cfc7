// Package object is the form in which caches and loops hold objects.
//
// Kubernetes' own kinds are held as protobuf, which takes about a third of the memory of their Go structs,
// and which the garbage collector need not scan. Every other type is held as it is.
package object

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
)

// Stored is one state of a Kubernetes object. What it stands for never changes, and it is safe for concurrent use.
type Stored struct {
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
func Whole(obj client.Object) *Stored {
	o := describe(obj)
	o.whole = obj
	return o
}

func describe(obj client.Object) *Stored {
	return &Stored{
		Key: client.ObjectKeyFromObject(obj), UID: obj.GetUID(), Version: obj.GetResourceVersion(),
		Finalizers: obj.GetFinalizers(), Deleting: obj.GetDeletionTimestamp() != nil,
	}
}

// SameState reports whether o and other are known to be one state of one object.
func (o *Stored) SameState(other *Stored) bool {
	return o.UID == other.UID && o.Version != "" && o.Version == other.Version
}

// HasFinalizer reports whether the object bears the finalizer.
func (o *Stored) HasFinalizer(name string) bool { return slices.Contains(o.Finalizers, name) }

// Labels returns the object's labels, without decoding it.
func (o *Stored) Labels() labels.Labels {
	whole, encoded := o.form()
	if whole != nil {
		return labels.Set(whole.GetLabels())
	}
	return encodedLabels(encoded)
}

// AllLabels yields each label's key and value, without decoding the object.
func (o *Stored) AllLabels() iter.Seq2[string, string] {
	whole, encoded := o.form()
	if whole != nil {
		return maps.All(whole.GetLabels())
	}
	return encodedLabels(encoded).all
}

// Size returns the length of the object's encoding. For an object that is held decoded, that takes encoding it.
func (o *Stored) Size() int {
	whole, encoded := o.form()
	if whole != nil {
		encoded, _ = json.Marshal(whole) // It came from JSON. If it cannot go back, it counts as empty.
	}
	return len(encoded)
}

// Copy returns the object, for the caller to keep and change.
func (o *Stored) Copy() client.Object {
	whole, encoded := o.form()
	if whole == nil {
		return o.codec.decode(encoded)
	}
	return content.Copy(whole)
}

// Shared returns the object, which the caller must not change.
func (o *Stored) Shared() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sharedLocked()
}

// Pin is Shared for a caller that will keep the result. From then on that is the only form in which the object is held.
func (o *Stored) Pin() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.whole, o.encoded = o.sharedLocked(), nil
	return o.whole
}

func (o *Stored) sharedLocked() client.Object {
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

func (o *Stored) form() (whole client.Object, encoded []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.whole, o.encoded
}

// CopyAs returns a copy of obj, an object of kind k, as its Go type and with its kind filled in.
func CopyAs[T client.Object](k kind.Kind, obj *Stored) (T, error) {
	copied := obj.Copy()
	own, ok := copied.(T)
	if !ok {
		return own, fmt.Errorf("the cache holds %s as %T, not as %T", k, copied, own)
	}
	own.GetObjectKind().SetGroupVersionKind(k.GVK)
	return own, nil
}
