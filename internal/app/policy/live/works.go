package live

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// makeWorks holds back the copies that cannot be rendered, and those whose Namespace or dependencies have not arrived.
func (p *pass) makeWorks() {
	p.works, p.held = map[string]Work{}, map[string]Outcome{}
	p.waiting.remove(p.record)
	for _, o := range p.decision.Works {
		cluster := o.Cluster.Name
		state, message := o.State, o.Message
		if o.Action == engine.Apply {
			state, message = p.blockedReason(cluster)
		}
		order := Work{Action: o.Action, GVK: p.gvk, ReplicasPath: p.decision.Status.Basis.ReplicasPath, Preconditions: o.Preconditions}
		switch {
		case o.Action == engine.Retain:
			p.held[cluster] = Outcome{State: state, Message: message}
		case state != "":
			order.Action, order.AwaitGone = engine.Hold, o.Role == placement.RoleEvicted
			p.held[cluster] = Outcome{State: state, Message: message}
		case o.Action == engine.Apply:
			basis := p.decision.Status.Basis
			order.Object, order.Template, order.Replaces, order.Overwrite = p.rendering.Copies[cluster].Object, basis.UID, p.replaced, basis.Overwrite
			order.AdoptKarmada, order.KeepKarmada = p.adopting, p.karmada.converted.Has(cluster)
			order.RaiseTo = ptr.Deref(o.RaiseTo, 0)
		}
		p.works[cluster] = order
	}
}

func (p *pass) blockedReason(cluster string) (placement.State, string) {
	if failure := p.rendering.OverrideFailure(cluster, p.invalidOverrides); failure != "" {
		return placement.StateOverrideFailed, failure
	}
	if p.wasApplied(cluster) {
		return "", ""
	}
	if p.awaitsNamespace(cluster) {
		p.waiting.add(p.record)
		return placement.StateWaiting, "it waits for its Namespace"
	}
	for _, ref := range p.decision.Status.Dependencies {
		if waits, why := p.awaits(p.id.Dependency(ref), cluster); waits {
			p.waiting.add(p.record)
			message := fmt.Sprintf("it waits for the %s %s%s", ref.Kind, ref.Name, why)
			if why != "" && p.blocked == "" {
				p.blocked = truncated(cluster + ": " + message)
			}
			return placement.StateWaiting, message
		}
	}
	return "", ""
}

// wasApplied reports whether the cluster has had this very template, with these dependencies.
func (p *pass) wasApplied(cluster string) bool {
	if p.stored == nil {
		return false
	}
	last, next := &p.stored.Status, p.decision.Status
	had := copyOn(last, cluster)
	return had != nil && had.Role == placement.RolePlaced && had.State == placement.StateApplied && last.Basis.Edit == next.Basis.Edit && slices.Equal(last.Dependencies, next.Dependencies)
}

// awaitsNamespace lets a Namespace that is a template get there first, with the labels that admission goes by.
func (p *pass) awaitsNamespace(cluster string) bool {
	w, id := p.watch(namespaceKind), namespaceID(p.id.Namespace)
	if id.Name == "" {
		return false
	}
	r := p.records[p.opts.PlacementKey(id)]
	switch {
	case !w.synced:
		return w.failure == ""
	case r == nil:
		return false
	case !r.sent:
		return true
	}
	placed := copyOn(p.state.Decided(id), cluster)
	outcome := p.copies.Outcome(id, cluster, nil)
	return placed != nil && placed.Role == placement.RolePlaced && outcome.State == placement.StatePending && outcome.Copy == nil
}

// awaits reports whether a dependency is still to come to a cluster. why, if there is a reason, starts with a colon.
func (p *pass) awaits(dependency engine.ID, cluster string) (waits bool, why string) {
	w := p.watch(dependency.WithVersion(corev1.SchemeGroupVersion.Version))
	if !w.synced {
		return true, withColon(w.failure)
	}
	// One that the hub lacks may be optional, or the member's own.
	if template := w.get(dependency); template == nil || template.GetDeletionTimestamp() != nil || kinds.Derived(template.Unstructured) {
		return false, ""
	}
	outcome := p.copies.Outcome(dependency, cluster, nil)
	return !outcome.Exists && outcome.State != placement.StateConflict, withColon(outcome.Message)
}

func withColon(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}
