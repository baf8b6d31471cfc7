package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// GetLocalResource reads an object, as ofType's Go type, from the cache of local sources. That includes imported copies
// in the source namespace and selectors. It fails if the kind is not exported or the cache has not synced.
func (s *Syncer) GetLocalResource(name, namespace string, ofType runtime.Object) (runtime.Object, bool, error) {
	mirrors, err := s.localSources(ofType)
	for _, m := range mirrors {
		if unsynced := watchError(m); !isFilled(m) {
			err = unsynced
		} else if obj := m.Get(wire.Key{Namespace: namespace, Name: name}); obj != nil {
			typed, err := obj.As(ofType)
			return typed, err == nil, err
		}
	}
	return nil, false, err
}

// ListLocalResources is ListLocalResourcesBySelector for all objects.
func (s *Syncer) ListLocalResources(ofType runtime.Object) []runtime.Object {
	return s.ListLocalResourcesBySelector(ofType, labels.Everything())
}

// ListLocalResourcesBySelector lists the cache of GetLocalResource, sorted by namespace and name, once that has synced.
// If it cannot, because the kind is not exported or the syncer stops first, it logs why and returns nil.
func (s *Syncer) ListLocalResourcesBySelector(ofType runtime.Object, selector labels.Selector) []runtime.Object {
	list, err := s.listLocal(ofType, selector)
	if err != nil {
		s.log(context.Background()).Error("Cannot list local objects", zap.Error(err))
	}
	return list
}

func (s *Syncer) listLocal(ofType runtime.Object, selector labels.Selector) ([]runtime.Object, error) {
	mirrors, err := s.localSources(ofType)
	if err != nil {
		return nil, err
	}
	objects := map[wire.Key]*wire.Object{}
	for _, m := range mirrors {
		select {
		case <-m.Filled():
		case <-s.stopped:
		}
		if !isFilled(m) {
			return nil, fmt.Errorf("%w: %w", errStopped, watchError(m))
		}
		for _, obj := range m.List() {
			objects[obj.Key] = obj
		}
	}
	list := []runtime.Object{}
	for _, key := range slices.SortedFunc(maps.Keys(objects), func(a, b wire.Key) int { return strings.Compare(a.String(), b.String()) }) {
		if selector != nil && !selector.Empty() && !selector.Matches(labels.Set(objects[key].Unpack().GetLabels())) {
			continue
		}
		typed, err := objects[key].As(ofType)
		if err != nil {
			return nil, err
		}
		list = append(list, typed)
	}
	return list, nil
}

func isFilled(m *endpoint.Mirror) bool {
	select {
	case <-m.Filled():
		return true
	default:
		return false
	}
}

func (s *Syncer) localSources(ofType runtime.Object) (mirrors []*endpoint.Mirror, err error) {
	gvk, err := kindOf(ofType, s.scheme)
	if err != nil {
		return nil, inField("ofType", err)
	}
	for _, p := range s.pipelines {
		if p.up && p.from.GVK == gvk {
			mirrors = append(mirrors, p.sources)
		}
	}
	if len(mirrors) == 0 {
		return nil, fmt.Errorf("%s: no ResourceConfig exports %s", s.local.Name, kindName(gvk))
	}
	return mirrors, nil
}
