package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// Action is what would happen to a copy.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	// Move deletes a copy whose work other clusters take over.
	Move Action = "move"
	// Hold leaves a copy as it is, or absent, although the edit concerns it.
	Hold   Action = "hold"
	Delete Action = "delete"
	// Release leaves a copy on its cluster, no longer managed.
	Release Action = "release"
)

// Change is what would happen to one copy. It has none of the object's values.
type Change struct {
	Action Action `json:"action"`
	// Cluster is empty for a Hold of the template as a whole.
	Cluster   string `json:"cluster,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// OldReplicas is what the copy has, and Replicas what it would have after a Create or an Update.
	OldReplicas *int32 `json:"oldReplicas,omitempty"`
	Replicas    *int32 `json:"replicas,omitempty"`
	// To are the clusters that take over in a Move.
	To      []string `json:"to,omitempty"`
	Message string   `json:"message,omitempty"`

	id engine.ID
}

type location struct {
	id      engine.ID
	cluster string
}

// changes compares a plan with the Placements. It leaves the State at the end of all moves.
func (in *input) changes(plan []engine.Planned) []Change {
	changes, finalActions := []Change{}, in.simulate(slices.Clone(plan))
	for n := range plan {
		if t := &plan[n]; t.Status != nil {
			changes = append(changes, in.changesOf(t, finalActions)...)
		}
	}
	return changes
}

// simulate lets the engine go on deciding, as if each copy that is written became healthy. It returns the final action on each copy that is no longer placed.
func (in *input) simulate(plan []engine.Planned) map[location]Change {
	finalActions, seen := map[location]Change{}, map[location]engine.Observation{}
	observed := func(id engine.ID, cluster string) engine.Observation {
		if observation, changed := seen[location{id, cluster}]; changed {
			return observation
		}
		return in.observe(id, cluster)
	}
	// Each round ends a move or a part of one. The bound is for a fault in the engine.
	for round, changed := 0, true; changed && round < 100; round++ {
		for n := range plan {
			t := &plan[n]
			for _, o := range t.Works {
				at := location{t.ID, o.Cluster.Name}
				switch {
				case o.Role == placement.RoleRetained:
					finalActions[at] = Change{Action: Hold, Message: o.Message}
				case o.Role == placement.RoleRemoving:
					finalActions[at] = Change{Action: Delete}
					if t.Status.Basis.Preserve || slices.ContainsFunc(t.Status.Clusters, func(c placement.Copy) bool { return c.Name == at.cluster && c.Preserve }) {
						finalActions[at] = Change{Action: Release}
					}
					if o.Action != engine.Hold {
						seen[at] = engine.Observation{Known: true, Gone: true}
					}
				case in.whyHeld(t, o) == "":
					seen[at] = engine.Observation{Known: true, Exists: true, Current: true, Healthy: new(true), Replicas: kinds.RetainedReplicas(t.Copies[at.cluster].Object)}
				}
			}
		}
		changed = in.state.Replan(plan, observed, in.opts.Now)
	}
	return finalActions
}

// whyHeld says why a Work is not carried out for now, or returns "".
func (in *input) whyHeld(t *engine.Planned, o engine.Work) string {
	if o.Action != engine.Apply {
		return o.Message
	}
	s := in.stored[t.ID]
	var invalid []placement.Reference
	if s != nil {
		invalid = in.state.InvalidOverrides(t.ID, s.Overrides)
	}
	if failure := t.OverrideFailure(o.Cluster.Name, invalid); failure != "" {
		return failure
	}
	// Only a change to Overwrite ends a conflict, and not that of an adoption.
	if had := s.copyOn(o.Cluster.Name); had != nil && had.State == placement.StateConflict && (!t.Status.Basis.Overwrite || s.Basis.Overwrite || s.Basis.AdoptingKarmada) {
		return had.Message
	}
	if !o.Cluster.Ready() {
		return notReady
	}
	return ""
}

func (in *input) changesOf(t *engine.Planned, finalActions map[location]Change) (changes []Change) {
	var gaining []string
	for _, o := range t.Works {
		c := in.changeOn(t, o, finalActions[location{t.ID, o.Cluster.Name}])
		if c.Action == Create || c.Action == Update && ptr.Deref(c.Replicas, 0) > ptr.Deref(c.OldReplicas, 0) {
			gaining = append(gaining, c.Cluster)
		}
		if c.Action != "" {
			changes = append(changes, c)
		}
	}
	if why := in.whyNewlyHeld(t); why != "" && !slices.ContainsFunc(changes, func(c Change) bool { return c.Action == Hold && c.Message == why }) {
		changes = slices.Insert(changes, 0, Change{Action: Hold, Message: why})
	}
	for n := range changes {
		c := &changes[n]
		c.id, c.Group, c.Kind, c.Namespace, c.Name = t.ID, t.ID.Group, t.ID.Kind, t.ID.Namespace, t.ID.Name
		if c.Action == Delete && len(gaining) > 0 {
			c.Action, c.To = Move, gaining
		}
	}
	return changes
}

// changeOn returns a Change with no Action if the copy stays as it is, for the same reason as before.
func (in *input) changeOn(t *engine.Planned, o engine.Work, final Change) Change {
	s, held := in.stored[t.ID], in.whyHeld(t, o)
	c, had := Change{Cluster: o.Cluster.Name}, s.copyOn(o.Cluster.Name)
	wanted, differs := t.Copies[c.Cluster], true
	if had != nil {
		sent := s.sent[c.Cluster]
		differs = wanted != nil && (sent == nil || !sameObject(wanted.Object, sent.Object))
		if exists(had) {
			c.OldReplicas = cmp.Or(replicasOf(sent, s.Basis.ReplicasPath), had.Replicas)
		}
	}
	switch {
	case o.Action != engine.Apply && had != nil && had.State == placement.StateConflict && !exists(had): // The object there is not skein's to remove.
	case final.Action == Hold && had != nil && had.Role == placement.RoleRetained:
	case final.Action == Hold:
		c.Action, c.Message = Hold, final.Message
	case final.Action != "" && held == "":
		c.Action, c.Message = final.Action, "at once"
	case final.Action != "":
		c.Action, c.Message = final.Action, "held first: "+held
	case held != "":
		if differs || had.Role != o.Role || held != notReady && held != had.Message {
			c.Action, c.Message = Hold, held
		}
	case differs || slices.Contains([]placement.State{placement.StateSuspended, placement.StateHeld, placement.StateOverrideFailed, placement.StateConflict}, had.State):
		if c.Action, c.Replicas = Create, replicasOf(wanted, t.Status.Basis.ReplicasPath); exists(had) || had != nil && had.State == placement.StateConflict {
			c.Action = Update
		}
	}
	return c
}

// sameObject takes a null for an absent field, as a server does. Either object may be nil.
func sameObject(a, b *unstructured.Unstructured) bool {
	return a == b || a != nil && b != nil && content.Covers(a.Object, b.Object) && content.Covers(b.Object, a.Object)
}

// whyNewlyHeld says why a template would not follow its policy, if that is new. It may have no copy to show that.
func (in *input) whyNewlyHeld(t *engine.Planned) string {
	last, scheduled := &placement.PlacementStatus{}, t.Scheduled()
	if s := in.stored[t.ID]; s != nil {
		last = s.PlacementStatus
	}
	was := ptr.Deref(meta.FindStatusCondition(last.Conditions, placement.ConditionScheduled), metav1.Condition{})
	switch {
	case scheduled.Status == metav1.ConditionFalse && scheduled.Reason != engine.ReasonTemplateGone && (scheduled.Reason != was.Reason || scheduled.Message != was.Message):
		return scheduled.Message
	case !slices.Contains(last.Notes, t.AwaitsEdit):
		return t.AwaitsEdit
	default:
		return ""
	}
}

// replicasOf reads the rendered copy, which may be nil, since an override may change its share.
func replicasOf(c *engine.Copy, path string) *int32 {
	if c == nil || c.Object == nil {
		return nil
	}
	if workload, err := kinds.WorkloadOf(c.Object, path); err == nil && workload != nil {
		return &workload.Replicas
	}
	return nil
}
