// Package object is the form in which caches and loops hold objects.
//
// An object is encoded and compressed. That takes about a tenth of the memory of its Go value, and the garbage collector need not scan it.
package object

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"unique"
	"weak"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/compress"
)

// Stored is one state of a Kubernetes object. What it stands for never changes, and it is safe for concurrent use.
// A process may hold a million, so each word here counts.
type Stored struct {
	// These are all that tracking deletions and finalizers takes, so that needs no decoding.
	Key        client.ObjectKey
	UID        types.UID
	Version    string
	Deleting   bool
	unseen     bool                  // recent is from Offer, and nobody has got it yet. mu guards this.
	finalizers unique.Handle[string] // one on each line

	codec *Codec

	mu sync.Mutex
	// encoded has the labels as its head.
	encoded compress.Value
	whole   *client.Object // nil while the object is encoded
	// recent lets the indexes, predicates and handlers that look at one event share one decoding.
	recent weak.Pointer[client.Object]
}

// Whole stores obj as it is. Nobody may change it afterwards.
func Whole(obj client.Object) *Stored {
	o := describe(obj)
	o.whole = &obj
	return o
}

func describe(obj client.Object) *Stored {
	// The UID and the version share one allocation, and the objects of a namespace share its name.
	uid := obj.GetUID()
	both := string(uid) + obj.GetResourceVersion()
	return &Stored{
		Key: client.ObjectKey{Namespace: unique.Make(obj.GetNamespace()).Value(), Name: obj.GetName()},
		UID: types.UID(both[:len(uid)]), Version: both[len(uid):],
		Deleting: obj.GetDeletionTimestamp() != nil, finalizers: unique.Make(strings.Join(obj.GetFinalizers(), "\n")),
	}
}

// SameState reports whether o and other are known to be one state of one object.
// Their versions are not enough, since a server that was restored from a backup gives out the same ones a second time.
func (o *Stored) SameState(other *Stored) bool {
	return o.UID == other.UID && o.Version != "" && o.Version == other.Version && o.SameContent(other)
}

// SameContent reports whether two objects that have one key, UID and version are equal as JSON.
// As Go values, one that came as protobuf differs from the same one as JSON in its empty maps and its times.
func (o *Stored) SameContent(other *Stored) bool {
	whole, encoded := o.form()
	otherWhole, otherEncoded := other.form()
	if whole == otherWhole && (whole != nil || encoded.Equal(otherEncoded)) {
		return true
	}
	first, errFirst := json.Marshal(o.Shared())
	second, errSecond := json.Marshal(other.Shared())
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// HasFinalizer reports whether the object bears the finalizer.
func (o *Stored) HasFinalizer(name string) bool {
	for finalizer := range strings.Lines(o.finalizers.Value()) {
		if strings.TrimSuffix(finalizer, "\n") == name {
			return true
		}
	}
	return false
}

// Size returns the length of the object's compressed encoding or, if it is held decoded, of its JSON, which takes encoding it.
func (o *Stored) Size() int {
	whole, encoded := o.form()
	if whole == nil {
		return encoded.Size()
	}
	text, _ := json.Marshal(whole) // It came from JSON. If it cannot go back, it counts as empty.
	return len(text)
}

// Offer gives away the object that o was made of, which must share no memory with any other.
// If somebody wants o before the next garbage collection, as a hook does after an event, that saves decoding it.
func (o *Stored) Offer(original client.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.whole == nil {
		o.recent, o.unseen = weak.Make(&original), true
	}
}

// Copy returns the object, for the caller to keep and change.
func (o *Stored) Copy() client.Object {
	if offered := o.takeOffered(); offered != nil {
		return *offered
	}
	whole, encoded := o.form()
	if whole == nil {
		return o.decode(encoded)
	}
	return content.Copy(whole)
}

func (o *Stored) takeOffered() (offered *client.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unseen {
		offered, o.recent, o.unseen = o.recent.Value(), weak.Pointer[client.Object]{}, false
	}
	return offered
}

// Shared returns the object, which the caller must not change.
func (o *Stored) Shared() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return *o.sharedLocked()
}

// Pin is Shared for a caller that will keep the result. From then on that is the only form in which the object is held.
func (o *Stored) Pin() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.whole = o.sharedLocked()
	o.encoded = compress.Value{}
	return *o.whole
}

func (o *Stored) sharedLocked() *client.Object {
	if o.whole != nil {
		return o.whole
	}
	o.unseen = false
	decoded := o.recent.Value()
	if decoded == nil {
		decoded = new(o.decode(o.encoded))
		o.recent = weak.Make(decoded)
	}
	return decoded
}

func (o *Stored) form() (whole client.Object, encoded compress.Value) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.whole != nil {
		whole = *o.whole
	}
	return whole, o.encoded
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
