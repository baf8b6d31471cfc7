package cache

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// namespaceStore is the part of an informer that one reflector fills: one namespace, or all. The informer's lock guards it.
type namespaceStore struct {
	informer *Informer
	name     string
	pending  *pendingWrites

	listed bool
	live   bool
	err    error
	// justListed is true from a list until the result of its watch.
	justListed bool
	// watchErr is that result. The next list does not clear it, or a kind that can only be listed would look healthy at each attempt.
	watchErr error
}

func (s *namespaceStore) covers(namespace string) bool {
	return s.name == metav1.NamespaceAll || s.name == namespace
}

// Decode implements Store.
func (s *namespaceStore) Decode(received runtime.Object) (item, Identity, error) {
	decoded, err := s.informer.decode(received)
	return decoded, decoded.Identity, err
}

// Put implements Store.
func (s *namespaceStore) Put(it item) {
	s.informer.change(it.Key, func(i *Informer) { i.put(it) })
}

// Delete implements Store.
func (s *namespaceStore) Delete(last item) {
	s.informer.change(last.Key, func(i *Informer) { i.remove(last.Key, last.stored) })
	s.pending.observe(last.Identity)
}

// change applies one event. Only an object that cannot be read changes the informer's health.
func (i *Informer) change(key client.ObjectKey, apply func(*Informer)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	before := i.invalid[key].Identity
	apply(i)
	if i.invalid[key].Identity != before {
		i.publish()
	}
}

// Replace implements Store.
func (s *namespaceStore) Replace(items []item, _ bool) {
	i := s.informer
	i.mu.Lock()
	defer i.mu.Unlock()
	s.replace(items)
	s.pending.afterList()
	s.err, s.justListed = nil, true
	i.publish()
}

func (s *namespaceStore) replace(items []item) {
	i := s.informer
	present := make(map[client.ObjectKey]bool, len(items))
	for _, it := range items {
		present[it.Key] = true
	}
	for _, key := range s.keys() {
		if !present[key] {
			gone := Identity{Key: key}
			if old := i.store.get(key); old != nil {
				gone.UID = old.UID
			}
			i.remove(key, nil)
			s.pending.observe(gone)
		}
	}
	for _, it := range items {
		i.put(it)
	}
	s.listed = true
	i.lists++
}

// keys includes those of the objects that cannot be read.
func (s *namespaceStore) keys() (keys []client.ObjectKey) {
	for _, obj := range s.informer.store.list(s.name) {
		keys = append(keys, obj.Key)
	}
	for key := range s.informer.invalid {
		if s.covers(key.Namespace) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Report implements Store.
func (s *namespaceStore) Report(ctx context.Context, live bool, err error) {
	s.informer.report(ctx, []*namespaceStore{s}, live, err)
	if apierrors.IsNotFound(err) {
		err = notServed(s.informer.kind.GVK)
	}
	s.pending.report(live, err)
}

// put needs i.mu. An object that cannot be read keeps its last readable state in the store, since it has not been deleted.
func (i *Informer) put(it item) {
	old := i.store.get(it.Key)
	if old != nil && old.UID != it.UID {
		i.remove(it.Key, nil)
		old = nil
	}
	if it.err != nil {
		i.markInvalid(it)
		i.observe(it.Identity)
		return
	}
	i.clearInvalid(it.Key)
	if old != nil && old.SameState(it.stored) {
		return
	}
	i.store.set(it.Key, it.stored)
	i.observe(it.Identity)
	i.notify(Event{Old: old, New: it.stored, Initial: !i.HasSynced()})
}

// remove needs i.mu. last is the object's final state, or nil if that is not known.
func (i *Informer) remove(key client.ObjectKey, last *object.Stored) {
	i.clearInvalid(key)
	old := i.store.get(key)
	if old == nil {
		return
	}
	i.store.set(key, nil)
	if last == nil {
		i.notify(Event{Old: old, Inferred: true})
	} else {
		i.notify(Event{Old: last})
	}
}

// observe tells the pending writes of a change to the store.
func (i *Informer) observe(change Identity) {
	if p := i.pendingIn(change.Key.Namespace); p != nil {
		p.observe(change)
	}
}

// knowsGone needs i.mu. It is asked about an object that the store lacks.
func (i *Informer) knowsGone(obj *object.Stored) bool {
	if it, found := i.invalid[obj.Key]; found {
		return it.UID != obj.UID
	}
	n := slices.IndexFunc(i.namespaces, func(s *namespaceStore) bool { return s.covers(obj.Key.Namespace) })
	return i.HasSynced() && (n < 0 || i.namespaces[n].listed)
}

// count needs i.mu.
func (i *Informer) count(change int) {
	if tell := i.cache.opts.Count; tell != nil && change != 0 {
		i.counted += change
		tell(i.kind, change)
	}
}
