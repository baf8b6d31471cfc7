package engine

import (
	"fmt"
	"slices"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// OwnUIDAnnotation holds a Placement's own UID, from its second write on. It differs from the real UID after a restore from a backup.
const OwnUIDAnnotation = "placement.skein.dev/uid"

// StatusOf returns the decision in a Placement, with Basis.Restored set if the Placement comes from a backup.
func StatusOf(p *placement.Placement) *placement.PlacementStatus {
	uid, annotated := p.Annotations[OwnUIDAnnotation]
	restored := annotated && uid != string(p.UID)
	if !annotated && p.Generation == 1 {
		// A Placement is created before its copies, so a new one that already reports their state must have been restored.
		restored = slices.ContainsFunc(p.Status.Clusters, func(c placement.Copy) bool {
			toCome := c.Role != placement.RoleRemoving && (c.State == placement.StatePending || c.State == placement.StateWaiting)
			return c.State != "" && !toCome
		})
	}
	status := p.Status
	status.Basis.Restored = status.Basis.Restored || restored
	return &status
}

// EndRestore lets the next decision go ahead without the objects that a restored Placement waits for.
func (w *State) EndRestore(id ID) {
	if last := w.decisions[id]; last != nil && last.Basis.Restored {
		next := *last
		next.Basis.Restored = false
		w.SetDecision(id, &next)
	}
}

// awaitsRestore keeps a restored decision as it is, and reports true, until all the objects that it depends on exist again. A backup tool
// restores objects in any order, and a missing one would otherwise count as deleted.
func (d *decider) awaitsRestore() bool {
	last := d.previous
	if !last.Basis.Restored {
		return false
	}
	missing := d.missingSinceRestore()
	if missing == "" || d.asksForReschedule() {
		if d.Status.Basis.Restored = false; d.template != nil && kinds.RunsOnce(d.template.Unstructured) && d.template.GetUID() != last.Basis.UID {
			d.Status.Basis.FormerUID = last.Basis.UID
		}
		return false
	}
	remedy := fmt.Sprintf("to go on without it, give the template's annotation %s a new value", placement.RescheduleAnnotation)
	if d.template == nil && last.Basis.UID != "" {
		remedy = "to remove them, delete the Placement"
	} else if d.template == nil {
		remedy = "it was deleted before the backup, so delete the Placement and any copy that is left"
	}
	for name, c := range d.copies {
		if d.Cluster(name) != nil {
			rejoin(c)
		}
	}
	d.Status.Policy, d.Status.Overrides = last.Policy, last.Overrides
	d.freeze(ReasonRestoring, fmt.Sprintf("the Placement was restored, and its copies stay as they are until %s is back; %s", missing, remedy))
	return true
}

// missingSinceRestore names the first missing object that the last decision depends on, or returns "".
func (d *decider) missingSinceRestore() string {
	last := d.previous
	owner, claimed := PolicyOf(d.id, last)
	quota := PolicyID(policy.KindFederatedResourceQuota, d.id.Namespace, last.Basis.RefusedBy)
	remembered := func(c placement.Copy) bool {
		return c.LeftAt == nil || last.Basis.UID != "" || d.now.Sub(c.LeftAt.Time) < rememberLeft
	}
	switch {
	case quota.Name != "" && d.policies[quota] == nil && d.template != nil:
		return quota.String()
	case !slices.ContainsFunc(last.Clusters, remembered) && quota.Name == "":
		return ""
	case d.template == nil && owner.Kind != policy.KindFederatedResourceQuota:
		return "its template"
	case claimed && d.policies[owner] == nil:
		return owner.String()
	}
	for _, ref := range last.Overrides {
		if id := PolicyID(ref.Kind, d.id.Namespace, ref.Name); d.policies[id] == nil {
			return id.String()
		}
	}
	needs, _, _ := d.referrersNeeds()
	for _, c := range last.Clusters {
		switch {
		case c.LeftAt != nil || c.Role == placement.RoleAvoided:
		case d.Cluster(c.Name) == nil:
			return fmt.Sprintf("the cluster %q", c.Name)
		case c.Role == placement.RoleDependency && needs[c.Name] == 0:
			return "the Placement of what refers to it on " + c.Name
		}
	}
	return ""
}

func (d *decider) asksForReschedule() bool {
	if d.template == nil {
		return false
	}
	owner, _ := PolicyOf(d.id, d.previous)
	token := d.rescheduleToken(d.policies[owner])
	return token != "" && token != d.previous.Basis.Reschedule
}
