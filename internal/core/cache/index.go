package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// IndexField implements client.FieldIndexer.
func (c *Cache) IndexField(_ context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	k, err := kind.Of(obj, c.opts.Scheme)
	if err != nil {
		return err
	}
	return c.AddIndex(k, field, values)
}

// AddIndex indexes k by field without starting its informer. A field that is indexed already
// stays as it is, so that a set-up that failed halfway can be run again.
func (c *Cache) AddIndex(k kind.Kind, field string, values client.IndexerFunc) error {
	c.mu.Lock()
	known := c.indexes[k][field] != nil
	if !known {
		if c.indexes[k] == nil {
			c.indexes[k] = map[string]client.IndexerFunc{}
		}
		c.indexes[k][field] = values
	}
	informer := c.informers[k]
	c.mu.Unlock()

	if known || informer == nil {
		return nil
	}
	return informer.addIndex(fieldIndex(field), informer.recovering(field, scoped(values)))
}

// AddIndexers implements cache.Informer.
func (i *Informer) AddIndexers(indexers toolscache.Indexers) error {
	for name, values := range indexers {
		if err := i.addIndex(name, i.recovering(name, func(obj client.Object) ([]string, error) { return values(obj) })); err != nil {
			return err
		}
	}
	return nil
}

func (i *Informer) addIndex(name string, valuesOf func(*object.Stored) []string) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.store.addIndex(name, valuesOf) {
		return i.named(fmt.Errorf("the index %q exists already", name))
	}
	return nil
}

func fieldIndex(field string) string { return "field:" + field }

// indexValue scopes a value to a namespace, or to all with "". No namespace contains a slash.
func indexValue(namespace, value string) string { return namespace + "/" + value }

type indexFunc func(client.Object) ([]string, error)

// scoped gives each value twice: for all namespaces, and for the object's own.
func scoped(values client.IndexerFunc) indexFunc {
	return func(obj client.Object) (all []string, _ error) {
		for _, value := range values(obj) {
			all = append(all, indexValue("", value))
			if obj.GetNamespace() != "" {
				all = append(all, indexValue(obj.GetNamespace(), value))
			}
		}
		return all, nil
	}
}

// recovering leaves an object out of an index whose function fails or panics on it.
func (i *Informer) recovering(field string, valuesOf indexFunc) func(*object.Stored) []string {
	return func(obj *object.Stored) (values []string) {
		err := goroutine.Recover(func() (err error) {
			values, err = valuesOf(obj.Shared())
			return err
		})
		if err != nil {
			logging.From(i.ctx).Error("Object left out of an index", append(goroutine.LogFields(err), zap.String("field", field), zap.Stringer("object", obj.Key))...)
			return nil
		}
		return values
	}
}

// lookup returns the objects in a namespace that match every term of selector.
func (i *Informer) lookup(namespace string, selector fields.Selector, newer overrides) ([]*object.Stored, error) {
	if selector == nil || selector.Empty() {
		return newer.apply(i.store.list(namespace), func(*object.Stored) bool { return true }), nil
	}
	var matches []*object.Stored
	for n, term := range selector.Requirements() {
		if term.Operator != selection.Equals && term.Operator != selection.DoubleEquals {
			return nil, errors.New("the cache supports only exact field matches")
		}
		name, value := fieldIndex(term.Field), indexValue(namespace, term.Value)
		objects, indexed := i.store.byIndex(name, value)
		if !indexed {
			return nil, fmt.Errorf("selecting by field %s, which needs an index", term.Field)
		}
		objects = newer.apply(objects, func(obj *object.Stored) bool { return i.store.inIndex(obj, name, value) })
		if n > 0 {
			earlier := make(map[client.ObjectKey]bool, len(matches))
			for _, obj := range matches {
				earlier[obj.Key] = true
			}
			objects = slices.DeleteFunc(objects, func(obj *object.Stored) bool { return !earlier[obj.Key] })
		}
		matches = objects
	}
	return matches, nil
}
