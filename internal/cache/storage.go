package cache

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/guard"
)

// admit turns an object from the server into the form that is stored. Nothing changes it afterwards.
func (i *Informer) admit(received any) (client.Object, error) {
	obj, ok := received.(client.Object)
	if !ok {
		return nil, fmt.Errorf("the server sent a %T, which has no Kubernetes metadata", received)
	}
	obj.GetObjectKind().SetGroupVersionKind(i.kind.GVK)
	if !i.settings.KeepManagedFields {
		obj.SetManagedFields(nil)
	}
	if len(i.settings.Transforms) == 0 {
		return obj, nil
	}

	key, uid, version := client.ObjectKeyFromObject(obj), obj.GetUID(), obj.GetResourceVersion()
	finalizers, deleted := slices.Clone(obj.GetFinalizers()), obj.GetDeletionTimestamp().DeepCopy()
	for _, transform := range i.settings.Transforms {
		if err := guard.Run(func() { transform(obj) }); err != nil {
			return nil, fmt.Errorf("transforming %s: %w", key, err)
		}
	}
	// Deletions and finalizers are tracked by these, so no transform may change them.
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	obj.SetUID(uid)
	obj.SetResourceVersion(version)
	obj.SetFinalizers(finalizers)
	obj.SetDeletionTimestamp(deleted)
	return obj, nil
}

// restore returns the object that a stored item stands for. It is shared, and must not be changed.
func restore(item any) client.Object {
	return item.(client.Object) //nolint:forcetypeassert // Only admit's results enter client-go's untyped store.
}
