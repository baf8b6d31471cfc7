package cache

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/trim"
	"github.com/skein/skein/internal/util/goroutine"
)

// item is an object from the server in the form that is stored, or else why it has none.
type item struct {
	Identity
	stored *object.Stored
	err    error
}

// decode fails only for what cannot even be named. Any other failure is the item's own.
func (i *Informer) decode(received runtime.Object) (item, error) {
	switch received := received.(type) {
	case client.Object:
		return i.transformAndEncode(received), nil
	case *runtime.Unknown:
		return i.decodeJSON(received)
	default:
		return item{}, fmt.Errorf("the server sent a %T, which has no Kubernetes metadata", received)
	}
}

func (i *Informer) decodeJSON(received *runtime.Unknown) (item, error) {
	obj, err := i.kind.New()
	if err != nil {
		return item{}, err
	}
	// A user's type may have an UnmarshalJSON of its own.
	failure := goroutine.Recover(func() error { return unmarshal(received.Raw, obj) })
	if failure == nil {
		return i.transformAndEncode(obj), nil
	}
	id, err := identify(received)
	return item{Identity: id, err: fmt.Errorf("it does not decode as %T: %w", obj, failure)}, err
}

func unmarshal(raw []byte, obj client.Object) error {
	// Its own method reads the text twice, and wants a kind, which the items of a built-in kind's list lack.
	if untyped, ok := obj.(*unstructured.Unstructured); ok {
		return json.Unmarshal(raw, &untyped.Object)
	}
	return json.Unmarshal(raw, obj)
}

// identify reads no more of an object than its metadata.
func identify(received runtime.Object) (Identity, error) {
	if unknown, ok := received.(*runtime.Unknown); ok {
		received = &metav1.PartialObjectMetadata{}
		if err := json.Unmarshal(unknown.Raw, received); err != nil {
			return Identity{}, fmt.Errorf("decoding an object's metadata: %w", err)
		}
	}
	obj, err := meta.Accessor(received)
	if err != nil {
		return Identity{}, err
	}
	return IdentityOf(obj), nil
}

func (i *Informer) transformAndEncode(obj client.Object) item {
	it := item{Identity: IdentityOf(obj)}
	obj.GetObjectKind().SetGroupVersionKind(i.kind.GVK)
	if !i.settings.KeepManagedFields {
		obj.SetManagedFields(nil)
	}
	if it.err = i.settings.transform(obj); it.err != nil {
		return it
	}
	// Hooks come too long after a first list to gain from this, and a transform may have put shared values into the object.
	if it.stored = i.codec.Store(obj); i.HasSynced() && len(i.settings.Transforms) == 0 {
		it.stored.Offer(obj)
	}
	return it
}

// TransformOf returns what the cache does to objects of obj's kind, or nil if it does nothing or obj cannot have come from it.
func (c *Cache) TransformOf(obj client.Object) trim.Transform {
	k, err := kind.Of(obj, c.opts.Scheme)
	if err != nil || c.opts.Settings == nil || obj.GetUID() == "" && obj.GetResourceVersion() == "" {
		return nil
	}
	settings := c.opts.Settings(k)
	if len(settings.Transforms) == 0 || !settings.KeepManagedFields && len(obj.GetManagedFields()) > 0 {
		return nil
	}
	return settings.transform
}

func (s Settings) transform(obj client.Object) error {
	if len(s.Transforms) == 0 {
		return nil
	}
	key, uid, version := client.ObjectKeyFromObject(obj), obj.GetUID(), obj.GetResourceVersion()
	finalizers, deleted := slices.Clone(obj.GetFinalizers()), obj.GetDeletionTimestamp().DeepCopy()
	for _, transform := range s.Transforms {
		if err := goroutine.RecoverFunc(func() { transform(obj) }); err != nil {
			return fmt.Errorf("transforming it: %w", err)
		}
	}
	// Deletions and finalizers are tracked by these, so no transform may change them.
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	obj.SetUID(uid)
	obj.SetResourceVersion(version)
	obj.SetFinalizers(finalizers)
	obj.SetDeletionTimestamp(deleted)
	return nil
}
