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
	return informer.addIndexers(toolscache.Indexers{fieldIndex(field): informer.fieldIndexer(field, values)})
}

// AddIndexers implements cache.Informer.
func (i *Informer) AddIndexers(indexers toolscache.Indexers) error {
	decoding := make(toolscache.Indexers, len(indexers))
	for name, values := range indexers {
		decoding[name] = func(item any) ([]string, error) { return values(stored(item).Shared()) }
	}
	return i.addIndexers(decoding)
}

func (i *Informer) addIndexers(indexers toolscache.Indexers) error {
	if err := i.store.AddIndexers(indexers); err != nil {
		return i.named(err)
	}
	return nil
}

func fieldIndex(field string) string { return "field:" + field }

// indexValue scopes a value to a namespace, or to all with "". No namespace contains a slash.
func indexValue(namespace, value string) string { return namespace + "/" + value }

func (i *Informer) fieldIndexer(field string, values client.IndexerFunc) toolscache.IndexFunc {
	return func(item any) ([]string, error) {
		obj := stored(item).Shared()
		var plain []string
		// An error from here would make client-go's store panic.
		if err := goroutine.RecoverFunc(func() { plain = values(obj) }); err != nil {
			logging.From(i.ctx).Error("Object left out of an index", append(goroutine.LogFields(err),
				zap.String("field", field), zap.Stringer("object", client.ObjectKeyFromObject(obj)))...)
		}
		scoped := make([]string, 0, 2*len(plain))
		for _, value := range plain {
			scoped = append(scoped, indexValue("", value))
			if obj.GetNamespace() != "" {
				scoped = append(scoped, indexValue(obj.GetNamespace(), value))
			}
		}
		return scoped, nil
	}
}

// lookup returns the stored items in a namespace that match every term of selector.
func (i *Informer) lookup(namespace string, selector fields.Selector) ([]any, error) {
	if selector == nil || selector.Empty() {
		return i.inNamespace(namespace), nil
	}
	var matches []any
	for n, term := range selector.Requirements() {
		if term.Operator != selection.Equals && term.Operator != selection.DoubleEquals {
			return nil, errors.New("the cache supports only exact field matches")
		}
		items, err := i.store.ByIndex(fieldIndex(term.Field), indexValue(namespace, term.Value))
		if err != nil {
			return nil, fmt.Errorf("selecting by field %s, which needs an index: %w", term.Field, err)
		}
		if n > 0 {
			earlier := make(map[client.ObjectKey]bool, len(matches))
			for _, item := range matches {
				earlier[stored(item).Key] = true
			}
			items = slices.DeleteFunc(items, func(item any) bool { return !earlier[stored(item).Key] })
		}
		matches = items
	}
	return matches, nil
}
