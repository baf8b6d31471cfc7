// Package store answers the API's verbs with SQL. It has the interfaces that k8s.io/apiserver's handlers call.
package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/metrics"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Store is one projection's rows.
type Store struct {
	rest.TableConvertor

	plan   *plan.Plan
	db     *database.Client
	series *metrics.Projection
	rules  rules
	// feed, cache and slots are nil if the projection is not watched, not cached, or not limited.
	feed  *feed.Feed
	cache *cache
	slots chan struct{}
	locks locks
}

// New returns a store. It calls conditionChanged, which must not block, when Condition may have changed.
func New(p *plan.Plan, db *database.Client, series *metrics.Projection, conditionChanged func()) (*Store, error) {
	s := &Store{plan: p, db: db, series: series, cache: newCache(p.CacheTTL, series)}
	db.UseColumnsOf(p.List.Last(), database.Values{plan.Limit: int64(0)})
	columns := p.Spec.Resource.AdditionalPrinterColumns
	if len(columns) == 0 {
		columns = []apiextensionsv1.CustomResourceColumnDefinition{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}}
	}
	var err error
	if s.TableConvertor, err = tableconvertor.New(columns); err != nil {
		return nil, fmt.Errorf("spec.resource.additionalPrinterColumns: %w", err)
	}
	if s.rules, err = newRules(p); err != nil {
		return nil, fmt.Errorf("spec.resource.schema: %w", err)
	}
	if slots := ptr.Deref(p.Spec.DataSource.MaxConcurrentQueries, int32(db.MaxOpen())); slots > 0 {
		s.slots = make(chan struct{}, slots)
	}
	if p.Watch == nil {
		return s, nil
	}
	layout, err := json.Marshal([]any{p.Kind, p.Spec.Mapping, p.List.Last().SQL, p.Spec.Queries.List.Parameters, p.Watch.Poll.Last().SQL})
	s.feed = feed.New(feed.Options{Plan: p, Source: source{s}, Series: series, Layout: uint32(xxhash.Sum64(layout)), Changed: s.cache.drop, ConditionChanged: conditionChanged})
	return s, err
}

// ConvertToTable leaves the cell of a NULL empty. The library would print "<no value>", since it expects nulls to be pruned.
func (s *Store) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	table, err := s.TableConvertor.ConvertToTable(ctx, obj, options)
	if err != nil {
		return nil, err
	}
	for _, row := range table.Rows {
		for n, cell := range row.Cells {
			if cell == "<no value>" {
				row.Cells[n] = nil
			}
		}
	}
	return table, nil
}

// Run serves watches until ctx ends.
func (s *Store) Run(ctx context.Context) {
	if s.feed != nil {
		s.feed.Run(ctx)
	}
}

// Condition says why watches are incomplete, or is zero.
func (s *Store) Condition() feed.Condition {
	if s.feed == nil {
		return feed.Condition{}
	}
	return s.feed.Condition()
}

// New returns an empty object of the kind.
func (s *Store) New() runtime.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(s.plan.Kind)
	return obj
}

// NewList returns an empty list of the kind.
func (s *Store) NewList() runtime.Object { return s.newList() }

func (s *Store) newList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(s.plan.Kind.GroupVersion().WithKind(s.plan.Spec.Resource.ListKind))
	return list
}

func keyOf(ctx context.Context, name string) rowmap.Key {
	return rowmap.Key{Namespace: request.NamespaceValue(ctx), Name: name}
}

// requestFor builds a request with the caller from ctx. A poll has no caller.
func requestFor(ctx context.Context, key rowmap.Key, values database.Values) plan.Request {
	caller, _ := request.UserFrom(ctx)
	return plan.Request{Key: key, User: caller, Values: values}
}

func asUnstructured(obj runtime.Object) (*unstructured.Unstructured, error) {
	typed, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("the request has a %T in the place of an object", obj)
	}
	return typed, nil
}
