package cache

import (
	"fmt"
	"slices"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/trim"
	"github.com/skein/skein/internal/util/guard"
)

// admit turns an object from the server into the form that is stored. Nothing changes it afterwards.
func (i *Informer) admit(received any) (*object.Stored, error) {
	obj, ok := received.(client.Object)
	if !ok {
		return nil, fmt.Errorf("the server sent a %T, which has no Kubernetes metadata", received)
	}
	obj.GetObjectKind().SetGroupVersionKind(i.kind.GVK)
	if !i.settings.KeepManagedFields {
		obj.SetManagedFields(nil)
	}
	if err := i.settings.transform(obj); err != nil {
		return nil, err
	}
	return i.codec.Store(obj)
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
		if err := guard.Run(func() { transform(obj) }); err != nil {
			return fmt.Errorf("transforming %s: %w", key, err)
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

// held returns an item of the store as what it is.
func held(item any) *object.Stored {
	return item.(*object.Stored) //nolint:forcetypeassert // Only admit's results enter client-go's untyped store.
}

func storeKey(key client.ObjectKey) string {
	return toolscache.NamespacedNameAsObjectName(key).String()
}

func newStore(indexers toolscache.Indexers) toolscache.Indexer {
	indexers[toolscache.NamespaceIndex] = func(item any) ([]string, error) { return []string{held(item).Key.Namespace}, nil }
	return toolscache.NewIndexer(func(item any) (string, error) { return storeKey(held(item).Key), nil }, indexers)
}
