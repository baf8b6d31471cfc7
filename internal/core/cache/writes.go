package cache

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/util/logging"
)

// This file works out, from the reply to a write, what each informer of its kind must come to hold.

// target is what a write is sent to. Its key has no name for a generated name, and for a whole collection.
type target struct {
	gvk  schema.GroupVersionKind
	key  client.ObjectKey
	verb verb
}

type verb int

const (
	verbWrite verb = iota
	verbDelete
	verbDeleteAll
	// verbAction is a create on a subresource, such as an eviction. Its reply does not say what has become of the object.
	verbAction
)

// track runs a write, and leaves it pending in each running informer of its kind. One that starts later lists it.
func (c *Cache) track(ctx context.Context, to target, send func(context.Context) error) error {
	requests := map[*Informer]*request{}
	for _, i := range c.informersOf(to.gvk.GroupKind()) {
		if p := i.pendingIn(to.key.Namespace); p != nil {
			requests[i] = p.begin(to.key.Name)
			defer p.end(requests[i])
		}
	}
	r := &reply{}
	err := send(context.WithValue(ctx, replyKey{}, r))
	informers := c.informersOf(to.gvk.GroupKind())
	if !r.accepted || len(informers) == 0 {
		return err
	}
	m, unreadable := r.metadata(to.verb == verbDeleteAll)
	if unreadable != nil {
		logging.From(ctx).Debug("Cannot read the reply to a write; the next read asks the server", zap.Error(unreadable))
		m = replyMetadata{}
	}
	for _, i := range informers {
		p, req := i.pendingIn(to.key.Namespace), requests[i]
		if req == nil {
			req = &request{}
		}
		switch {
		case p == nil:
		case to.verb == verbDeleteAll && strings.HasSuffix(m.Kind, "List"):
			for n := range m.Items {
				p.add(req, i.deletedInCollection(&m.Items[n]))
			}
		case to.key.Name == "" && m.Name == "":
			p.requireList()
		default:
			p.add(req, i.writeOf(to, m, r, func(id Identity) bool { return p.delivered(req, id) }))
		}
	}
	return err
}

// informersOf returns the shared informers of a kind, in all its versions and forms.
func (c *Cache) informersOf(kind schema.GroupKind) (informers []*Informer) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for k, i := range c.informers {
		if k.GVK.GroupKind() == kind {
			informers = append(informers, i)
		}
	}
	return informers
}

// pendingIn returns nil for a namespace that is not cached.
func (i *Informer) pendingIn(namespace string) *pendingWrites {
	if len(i.settings.Namespaces) == 0 || i.clusterScoped.Load() {
		return i.pending[0]
	}
	n := slices.IndexFunc(i.settings.Namespaces, func(name string) bool { return name == metav1.NamespaceAll || name == namespace })
	if n < 0 {
		return nil
	}
	return i.pending[n]
}

// deletedInCollection is given an object as it was before the delete.
func (i *Informer) deletedInCollection(obj *metav1.PartialObjectMetadata) write {
	w := write{Identity: Identity{Key: client.ObjectKeyFromObject(obj), UID: obj.UID}, effect: effectDeleting}
	switch {
	case i.settings.Labels != nil && !i.settings.Labels.Matches(labels.Set(obj.Labels)):
		w.effect = effectAbsent
	case obj.DeletionTimestamp == nil:
	case len(obj.Finalizers) > 0: // It stays as it is.
		w.Version, w.effect = obj.ResourceVersion, effectUnknown
	default: // The delete may have ended its grace period.
		w.effect = effectUnknown
	}
	return w
}

// writeOf is for a write of one object. delivered reports whether the watch has brought a state since the write began.
func (i *Informer) writeOf(to target, m replyMetadata, r *reply, delivered func(Identity) bool) write {
	w := write{Identity: Identity{Key: to.key}, effect: effectUnknown}
	if i.clusterScoped.Load() {
		w.Key.Namespace = ""
	}
	if to.verb == verbDelete && m.Details != nil {
		w.UID, w.effect = m.Details.UID, effectAbsent
	}
	if to.verb == verbAction || m.Name == "" {
		return w
	}
	w.Identity = IdentityOf(&m)
	terminating, grace := m.DeletionTimestamp != nil, m.DeletionGracePeriodSeconds
	unfinalized := terminating && len(m.Finalizers) == 0
	switch {
	case to.verb == verbDelete && !terminating, unfinalized && grace != nil && *grace == 0:
		// The object is gone. The reply to an update that removes the last finalizer has the version from before it.
		w.Version, w.effect = "", effectAbsent
	case unfinalized && grace == nil && to.verb != verbDelete:
		w.Version = "" // A Namespace has finalizers in its spec too, so it may be gone or not.
	case w.Version != "" && !delivered(w.Identity):
		w.effect = i.effectOf(to, m, r)
		if held := i.store.get(w.Key); holds(held, w.Identity) && m.GroupVersionKind() == i.kind.GVK && !i.matchesReply(held, r) {
			w.reused, w.effect = true, effectUnknown
		}
	}
	return w
}

// effectOf tells whether the object that a write has left is in the informer's scope.
func (i *Informer) effectOf(to target, m replyMetadata, r *reply) effect {
	result := effectPresent
	if selector := i.settings.Labels; selector != nil && !selector.Empty() {
		if m.Kind != to.gvk.Kind && len(m.Labels) == 0 { // A Scale lacks its object's labels, also when only its metadata is asked for.
			result = effectUnknown
		} else if !selector.Matches(labels.Set(m.Labels)) {
			return effectAbsent
		}
	}
	if selector := i.settings.Fields; selector != nil {
		known := fields.Set{"metadata.name": m.Name, "metadata.namespace": m.Namespace}
		for _, term := range selector.Requirements() {
			if !known.Has(term.Field) && m.GroupVersionKind() == i.kind.GVK {
				addField(known, term.Field, r)
			}
			if !known.Has(term.Field) {
				result = effectUnknown
			} else if equal := known[term.Field] == term.Value; equal == (term.Operator == selection.NotEquals) {
				return effectAbsent
			}
		}
	}
	return result
}

// addField looks a selectable field up in a reply. Only the server knows what stands for one that is not set.
func addField(known fields.Set, field string, r *reply) {
	var whole map[string]any
	if encoded, err := r.asJSON(); err != nil || json.Unmarshal(encoded, &whole) != nil {
		return
	}
	if value, found, err := unstructured.NestedString(whole, strings.Split(field, ".")...); found && err == nil {
		known[field] = value
	}
}

// matchesReply tells a write that has changed nothing from one on a restored server, which gives out the same versions a second time.
func (i *Informer) matchesReply(held *object.Stored, r *reply) bool {
	encoded, err := r.asJSON()
	if err != nil {
		return false
	}
	it, err := i.decode(&runtime.Unknown{Raw: encoded})
	return err == nil && it.err == nil && held.SameContent(it.stored)
}
