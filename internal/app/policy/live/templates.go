package live

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/kube/content"
)

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	crdKind       = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
)

// watchedKind is the hub's objects of a kind that a policy, a Placement or a dependency names, or that decisions go by.
type watchedKind struct {
	gvk  schema.GroupVersionKind
	stop context.CancelFunc
	// synced stays set. Until then, no object of the kind is known to be absent, and failure may say why.
	synced    bool
	failure   string
	forbidden bool
	objects   map[string]map[string]*engine.Template // by namespace and name
}

func (w *watchedKind) get(id engine.ID) *engine.Template { return w.objects[id.Namespace][id.Name] }

func (w *watchedKind) example() client.Object {
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(w.gvk)
	return example
}

// answered reports whether the kind has been listed, or is not to be had with the account's permissions.
func (w *watchedKind) answered() bool { return w.synced || w.forbidden }

// watch starts to follow a kind, the first time that it gets it.
func (c *reconciler) watch(gvk schema.GroupVersionKind) *watchedKind {
	if w := c.kinds[gvk]; w != nil {
		return w
	}
	ctx, stop := context.WithCancel(c.ctx)
	w := &watchedKind{gvk: gvk, stop: stop, objects: map[string]map[string]*engine.Template{}}
	c.kinds[gvk] = w
	if engine.ExcludesKind(gvk.GroupKind()) {
		w.failure = fmt.Sprintf("a %s is never a template", gvk.GroupKind())
		return w
	}
	changed := func(obj *unstructured.Unstructured, deleted bool) { c.templateChanged(w, obj, deleted) }
	if err := follow(ctx, c, "templates/"+gvk.GroupKind().String(), gvk, changed, func(state controller.State) { c.kindChanged(w, state) }); err != nil {
		w.failure = w.explain(err)
	}
	return w
}

func (w *watchedKind) explain(err error) string {
	if meta.IsNoMatchError(err) {
		return fmt.Sprintf("the hub does not serve %s %s", w.gvk.GroupVersion(), w.gvk.Kind)
	}
	return fmt.Sprintf("the hub's objects of %s %s cannot be watched: %v", w.gvk.GroupVersion(), w.gvk.Kind, err)
}

func (c *reconciler) kindChanged(w *watchedKind, state controller.State) {
	switch {
	case w.synced:
		return
	case state.Synced:
		w.synced, w.failure = true, ""
		c.enqueueTemplatesOf(w)
		if w.gvk == namespaceKind || w.gvk == engine.QuotaKind { // The account may have been given the permission since the start.
			for name := range c.watch(namespaceKind).objects[""] {
				c.namespaceChanged(name)
			}
		}
	case state.Err != nil && w.explain(state.Err) != w.failure:
		w.failure, w.forbidden = w.explain(state.Err), apierrors.IsForbidden(state.Err)
	default:
		return
	}
	c.progress.Raise()
	for _, r := range c.records {
		if r.id.GroupKind == w.gvk.GroupKind() || w.gvk == crdKind && kinds.Custom(r.id.GroupKind) || c.waiting[r.id.Namespace].Has(r) {
			c.enqueueRecord(r)
		} else if c.refersTo(r, w.gvk) {
			c.enqueueStatus(r)
		}
	}
	for id, s := range c.policies {
		if slices.ContainsFunc(s.selectors(), func(selector match.Selector) bool { return selector.GVK == w.gvk }) {
			c.enqueuePolicyStatus(id)
		}
	}
}

func (c *reconciler) templateChanged(w *watchedKind, obj *unstructured.Unstructured, deleted bool) {
	id := engine.ID{GroupKind: w.gvk.GroupKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if c.state.Excludes(id) {
		return
	}
	defer c.updateHubState(w, obj)
	old, r := w.get(id), c.records[c.opts.PlacementKey(id)]
	if deleted || old == nil {
		c.enqueueReferrers(id)
	}
	if deleted {
		if delete(w.objects[id.Namespace], id.Name); len(w.objects[id.Namespace]) == 0 {
			delete(w.objects, id.Namespace)
		}
		if r != nil {
			r.deleted = obj.GetUID()
			c.enqueue(id)
			c.enqueueWaitingFor(id)
		}
		return
	}

	template := &engine.Template{Unstructured: obj}
	if old != nil {
		template.SeenAt = old.SeenAt
	} else if w.synced {
		template.SeenAt = time.Now()
	}
	if w.objects[id.Namespace] == nil {
		w.objects[id.Namespace] = map[string]*engine.Template{}
	}
	w.objects[id.Namespace][id.Name] = template
	switch {
	case old != nil && sameButForStatus(old.Unstructured, obj):
		c.enqueueStatus(r)
	case w.synced:
		c.enqueueIfWanted(id, template)
	}
}

// updateHubState takes from an object of the hub what affects the decisions about others.
func (c *reconciler) updateHubState(w *watchedKind, obj *unstructured.Unstructured) {
	switch w.gvk {
	case namespaceKind:
		c.namespaceChanged(obj.GetName())
	case engine.QuotaKind:
		c.namespaceChanged(obj.GetNamespace())
	case crdKind:
		for _, gvk := range c.state.SetCRD(obj) {
			if defined := c.kinds[gvk]; defined != nil {
				c.enqueueTemplatesOf(defined)
			}
		}
	}
}

func sameButForStatus(a, b *unstructured.Unstructured) bool {
	sameMetadata := func(field string) bool {
		return reflect.DeepEqual(content.Map(a.Object, "metadata")[field], content.Map(b.Object, "metadata")[field])
	}
	return sameMetadata("labels") && sameMetadata("annotations") && sameMetadata("deletionTimestamp") && sameMetadata("ownerReferences") &&
		reflect.DeepEqual(content.Body(a.Object), content.Body(b.Object))
}

func (c *reconciler) enqueueIfWanted(id engine.ID, template *engine.Template) {
	if c.records[c.opts.PlacementKey(id)] != nil || c.opts.AllNamespaces && id.GroupKind == namespaceKind.GroupKind() ||
		c.state.Selects(match.SubjectOf(template.Unstructured)) || len(c.state.Referrers(id)) > 0 {
		c.enqueue(id)
	}
}

func (c *reconciler) enqueueTemplatesOf(w *watchedKind) {
	c.enqueueSelected(w, match.Selector{}, false)
}

func (c *reconciler) enqueueSelected(w *watchedKind, selector match.Selector, byLabels bool) {
	if !c.started || !w.synced {
		return
	}
	namespaces := w.objects
	if selector.Namespace != "" {
		namespaces = map[string]map[string]*engine.Template{selector.Namespace: w.objects[selector.Namespace]}
	}
	for namespace, named := range namespaces {
		if selector.Name != "" {
			named = map[string]*engine.Template{selector.Name: named[selector.Name]}
		}
		for name, template := range named {
			if template != nil && (!byLabels || selector.Match(match.SubjectOf(template.Unstructured)) != match.None) {
				c.enqueueIfWanted(engine.ID{GroupKind: w.gvk.GroupKind(), Namespace: namespace, Name: name}, template)
			}
		}
	}
}

// templateOf returns r's template, or nil if there is none, in the version that a policy selects. It sets r.gvk.
// unknown is set while that cannot be told.
func (c *reconciler) templateOf(r *record) (template *engine.Template, unknown *watchedKind) {
	versions := slices.DeleteFunc(slices.Collect(maps.Values(c.kinds)), func(w *watchedKind) bool { return w.gvk.GroupKind() != r.id.GroupKind })
	slices.SortFunc(versions, func(a, b *watchedKind) int { return strings.Compare(a.gvk.Version, b.gvk.Version) })
	if r.gvk.Empty() && len(versions) == 0 {
		r.gvk = r.id.WithVersion(corev1.SchemeGroupVersion.Version) // Only dependencies and quotas get here unwatched.
	}
	if !r.gvk.Empty() {
		versions = slices.Insert(versions, 0, c.watch(r.gvk))
	}
	for _, w := range versions {
		if template := w.get(r.id); w.synced && template != nil && c.state.Selects(match.SubjectOf(template.Unstructured)) {
			r.gvk = w.gvk
			return template, nil
		}
	}
	if r.gvk.Empty() && r.id.Group == "" {
		versions[0] = c.watch(r.id.WithVersion(corev1.SchemeGroupVersion.Version))
	}
	w := versions[0]
	if r.gvk = w.gvk; !w.synced {
		return nil, w
	}
	return w.get(r.id), nil
}

func (c *reconciler) dropUnusedKinds() {
	used := map[schema.GroupVersionKind]bool{namespaceKind: true, engine.QuotaKind: true}
	for _, s := range c.policies {
		for _, selector := range s.selectors() {
			used[selector.GVK] = used[selector.GVK] || !s.policy.ID.IsOverride()
		}
	}
	for _, r := range c.records {
		used[r.gvk] = true
		used[crdKind] = used[crdKind] || kinds.Custom(r.id.GroupKind)
		if status := c.state.Decided(r.id); status != nil {
			for _, ref := range status.Dependencies {
				used[corev1.SchemeGroupVersion.WithKind(ref.Kind)] = true
			}
		}
	}
	for gvk, w := range c.kinds {
		if used[gvk] {
			continue
		}
		w.stop()
		delete(c.kinds, gvk)
		if err := c.hub.GetCache().RemoveInformer(c.ctx, w.example()); err != nil {
			// skein's cache refuses while the watch is still ending, and then stops the informer by itself.
			c.own.Log().Debug("The informer of a kind that no policy needs is still in use", zap.Stringer("kind", gvk), zap.Error(err))
		}
	}
}
