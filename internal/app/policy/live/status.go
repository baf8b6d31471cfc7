package live

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// These keep a Placement small, with many clusters too.
const (
	maxMessage = 1000
	maxNotes   = 20
)

func truncated(message string) string { return fmt.Sprintf("%.*s", maxMessage, message) }

// buildStatus adds the outcomes to the decision.
func (p *pass) buildStatus() {
	if p.decision.Status == nil {
		return
	}
	status, last := *p.decision.Status, &placement.PlacementStatus{}
	if p.stored != nil {
		last = &p.stored.Status
	}
	p.status = &status

	status.Clusters = slices.Clone(status.Clusters)
	for n := range status.Clusters {
		p.setCopyState(&status.Clusters[n], last)
	}
	status.Overrides = slices.Concat(status.Overrides, p.invalidOverrides)
	for _, id := range p.rendering.Applied {
		status.Overrides = append(status.Overrides, placement.Reference{Kind: id.Kind, Name: id.Name})
	}
	status.Notes = slices.Concat(p.hubNotes(), status.Notes, p.rendering.Notes)
	status.Notes = status.Notes[:min(len(status.Notes), maxNotes)]

	scheduled := p.decision.Scheduled()
	scheduled.Message = truncated(scheduled.Message)
	others := []metav1.Condition{appliedCondition(&status), healthyCondition(&status)}
	if message := p.decision.AlsoOnHub; message != "" {
		others = append(others, condition(placement.ConditionMembersOnly, engine.ReasonRunsOnHub, message))
	}
	status.Conditions = append([]metav1.Condition{scheduled}, setConditions(last.Conditions, others...)...)
}

func (p *pass) setCopyState(c *placement.Copy, last *placement.PlacementStatus) {
	order, ordered := p.works[c.Name]
	if !ordered {
		if c.LeftAt != nil {
			c.State, c.Message = placement.StateUnreachable, "the cluster has left the fleet"
		}
		return
	}
	outcome := p.copies.Outcome(p.id, c.Name, &order)
	c.State, c.Message, c.Healthy = outcome.State, outcome.Message, outcome.Healthy
	had := copyOn(last, c.Name)
	switch {
	case c.State != placement.StatePending:
	case !p.clusterIsReady(c.Name):
		c.State, c.Message = placement.StateUnreachable, "the cluster is not ready"
	case p.unchecked(had, c, last):
		c.State, c.Message, c.Healthy = had.State, had.Message, had.Healthy
	}
	switch held, is := p.held[c.Name]; {
	case !is, c.Role == placement.RoleRetained && isFailure(c.State):
	case held.State == placement.StateSuspended && had != nil && had.State != held.State && outcome.State == placement.StatePending && p.clusterIsReady(c.Name):
		// Until the Work has reached the cluster's worker, the last one may still repair the copy.
		c.State, c.Message = placement.StatePending, ""
	default:
		c.State, c.Message = held.State, held.Message
	}
	c.Message = truncated(c.Message)
}

func (p *pass) clusterIsReady(name string) bool {
	works := p.decision.Works
	n, found := slices.BinarySearchFunc(works, name, func(o engine.Work, name string) int { return cmp.Compare(o.Cluster.Name, name) })
	return found && works[n].Cluster.Ready()
}

// unchecked reports whether c is as it was before a restart, which has yet to look at it. That is not worth a write.
func (p *pass) unchecked(had, c *placement.Copy, last *placement.PlacementStatus) bool {
	if had == nil || had.State != placement.StateApplied && !isFailure(had.State) {
		return false
	}
	unchanged := had.Role == c.Role && ptr.Equal(had.Replicas, c.Replicas) && last.Basis.Edit == p.status.Basis.Edit
	return unchanged && (!p.sent || p.copies.Outcome(p.id, c.Name, nil).State == placement.StatePending)
}

func isFailure(state placement.State) bool {
	return slices.Contains([]placement.State{placement.StateConflict, placement.StateForbidden, placement.StateOverrideFailed, placement.StateFailed}, state)
}

// appliedCondition tells of the first failure, or else of the first copy that is not done.
func appliedCondition(status *placement.PlacementStatus) metav1.Condition {
	var behind []placement.Copy
	var retained []string
	for _, c := range status.Clusters {
		if c.Role == placement.RoleRetained && !isFailure(c.State) {
			retained = append(retained, c.Name)
		} else if c.LeftAt == nil && c.Role != placement.RoleAvoided && (c.State != placement.StateApplied || c.Role == placement.RoleRemoving) {
			behind = append(behind, c)
		}
	}
	switch {
	case len(behind) > 0:
		first := behind[max(0, slices.IndexFunc(behind, func(c placement.Copy) bool { return isFailure(c.State) }))]
		if first.State == placement.StateApplied {
			first.State = placement.StatePending
		}
		message := first.Name + withColon(first.Message)
		if len(behind) > 1 {
			message = fmt.Sprintf("%s; and %d more", message, len(behind)-1)
		}
		return metav1.Condition{Type: placement.ConditionApplied, Status: metav1.ConditionFalse, Reason: string(first.State), Message: message}
	case len(retained) > 0:
		message := "copies that may hold data stay on " + engine.TruncateList(retained, len(retained), 4)
		return metav1.Condition{Type: placement.ConditionApplied, Status: metav1.ConditionTrue, Reason: string(placement.RoleRetained), Message: message}
	case status.Summary == "":
		return metav1.Condition{Type: placement.ConditionApplied, Status: metav1.ConditionFalse, Reason: "NoCopies"}
	default:
		return metav1.Condition{Type: placement.ConditionApplied, Status: metav1.ConditionTrue, Reason: "Applied"}
	}
}

func healthyCondition(status *placement.PlacementStatus) metav1.Condition {
	var unhealthy []string
	known := status.Summary != ""
	for _, c := range status.Clusters {
		switch {
		case c.Role != placement.RolePlaced && c.Role != placement.RoleDependency:
		case c.Healthy == nil:
			known = false
		case !*c.Healthy:
			unhealthy = append(unhealthy, c.Name)
		}
	}
	switch {
	case len(unhealthy) > 0:
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionFalse, Reason: "Unhealthy", Message: "on " + engine.TruncateList(unhealthy, len(unhealthy), 4)}
	case !known:
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionUnknown, Reason: "NotKnown"}
	default:
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionTrue, Reason: "Healthy"}
	}
}

// setConditions returns last with exactly the types of next. A condition keeps its time while its status is unchanged.
func setConditions(last []metav1.Condition, next ...metav1.Condition) []metav1.Condition {
	conditions := slices.DeleteFunc(slices.Clone(last), func(c metav1.Condition) bool { return meta.FindStatusCondition(next, c.Type) == nil })
	for _, c := range next {
		meta.SetStatusCondition(&conditions, c)
	}
	return conditions
}
