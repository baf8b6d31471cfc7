package cache

import (
	"context"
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
	"k8s.io/apimachinery/pkg/types"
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
	// uid is that of the caller's object, if it has one.
	uid types.UID
	// gracePeriod is what an eviction asks for, if anything.
	gracePeriod *int64
}

type verb int

const (
	verbWrite verb = iota
	verbCreate
	verbDelete
	verbDeleteAll
	// These are creates on a subresource: an eviction, a binding, and any other. Their replies do not name the object or its state.
	verbEvict
	verbBind
	verbAction
)

// track runs a write, and leaves it pending in each running informer of its kind. One that starts later lists it.
func (c *Cache) track(ctx context.Context, to target, send func(context.Context) error) error {
	requests := map[*Informer]*request{}
	for _, i := range c.informersOf(to.gvk.GroupKind()) {
		if p := i.pendingIn(to.key.Namespace); p != nil {
			requests[i] = p.begin(to.key)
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
				p.add(req, i.deletedInCollection(m, n, r))
			}
		case to.key.Name == "" && m.Name == "":
			p.requireList()
		case to.verb == verbEvict, to.verb == verbBind, to.verb == verbAction:
			p.add(req, i.actionOf(to, req.uid))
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

func (i *Informer) unknownWrite(to target) write {
	w := write{Identity: Identity{Key: to.key}, effect: effectUnknown}
	if i.clusterScoped.Load() {
		w.Key.Namespace = ""
	}
	return w
}

// actionOf is for a create on a subresource. It takes that to have reached the object with the known UID, unless the caller named another.
func (i *Informer) actionOf(to target, known types.UID) write {
	w := i.unknownWrite(to)
	switch {
	case known == "", to.uid != "" && to.uid != known:
	case to.verb == verbEvict:
		w.UID, w.effect, w.gracePeriod = known, effectDeleting, to.gracePeriod
	case to.verb == verbBind && i.kind != i.kind.Metadata():
		w.UID, w.effect = known, effectBound
	}
	return w
}

// deletedInCollection is for one item of the reply, which has each object as it was before the delete.
func (i *Informer) deletedInCollection(list replyMetadata, n int, r *reply) write {
	obj := &list.Items[n].ObjectMeta
	hasFields := list.GroupVersionKind() == i.kind.GVK.GroupVersion().WithKind(i.kind.GVK.Kind+"List")
	scope := i.inScope(obj, true, hasFields, func() map[string]any { return r.item(n) })
	w := write{Identity: Identity{Key: client.ObjectKey{Namespace: obj.Namespace, Name: obj.Name}, UID: obj.UID}, effect: effectDeleting}
	switch {
	case scope == effectAbsent:
		w.effect = effectAbsent
	case obj.DeletionTimestamp == nil:
		w.maybeOutOfScope, w.hasFinalizers = scope == effectUnknown, len(obj.Finalizers) > 0
	case len(obj.Finalizers) > 0: // It stays as it is.
		w.Version, w.effect = obj.ResourceVersion, effectUnknown
	default: // The delete may have ended its grace period.
		w.effect = effectUnknown
	}
	return w
}

// writeOf is for a write of one object. delivered reports whether the watch has brought a state since the write began.
func (i *Informer) writeOf(to target, m replyMetadata, r *reply, delivered func(Identity) bool) write {
	w := i.unknownWrite(to)
	if to.verb == verbDelete && m.Details != nil {
		w.UID, w.effect = m.Details.UID, effectAbsent
	}
	if m.Name == "" {
		return w
	}
	w.Identity, w.created = IdentityOf(&m), to.verb == verbCreate
	terminating, grace := m.DeletionTimestamp != nil, m.DeletionGracePeriodSeconds
	unfinalized := terminating && len(m.Finalizers) == 0
	switch {
	case to.verb == verbDelete && !terminating, unfinalized && grace != nil && *grace == 0:
		// The object is gone. The reply to an update that removes the last finalizer has the version from before it.
		w.Version, w.effect = "", effectAbsent
	case unfinalized && grace == nil && to.verb != verbDelete:
		w.Version = "" // A Namespace has finalizers in its spec too, so it may be gone or not.
	case w.Version != "" && !delivered(w.Identity):
		// A Scale lacks its object's labels, also when only its metadata is asked for.
		hasLabels := m.Kind == to.gvk.Kind || len(m.Labels) > 0
		w.effect = i.inScope(&m.ObjectMeta, hasLabels, m.GroupVersionKind() == i.kind.GVK, r.content)
		if held := i.store.get(w.Key); holds(held, w.Identity) && m.GroupVersionKind() == i.kind.GVK && !i.matchesReply(held, r) {
			w.reused, w.effect = true, effectUnknown
		}
	}
	return w
}

// inScope tells whether an object in a reply is in the informer's scope: effectPresent, effectAbsent or effectUnknown.
// hasFields is whether content gives the whole object, in the informer's API version.
func (i *Informer) inScope(obj *metav1.ObjectMeta, hasLabels, hasFields bool, content func() map[string]any) effect {
	result := effectPresent
	if selector := i.settings.Labels; selector != nil && !selector.Empty() {
		if !hasLabels {
			result = effectUnknown
		} else if !selector.Matches(labels.Set(obj.Labels)) {
			return effectAbsent
		}
	}
	if selector := i.settings.Fields; selector != nil {
		known := fields.Set{"metadata.name": obj.Name, "metadata.namespace": obj.Namespace}
		for _, term := range selector.Requirements() {
			if !known.Has(term.Field) && hasFields {
				// Only the server knows what stands for a field that is not set.
				if value, found, err := unstructured.NestedString(content(), strings.Split(term.Field, ".")...); found && err == nil {
					known[term.Field] = value
				}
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

// matchesReply tells a write that has changed nothing from one on a restored server, which gives out the same versions a second time.
func (i *Informer) matchesReply(held *object.Stored, r *reply) bool {
	encoded, err := r.asJSON()
	if err != nil {
		return false
	}
	it, err := i.decode(&runtime.Unknown{Raw: encoded})
	return err == nil && it.err == nil && held.SameContent(it.stored)
}
