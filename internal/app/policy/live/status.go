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
	limitHealthMessages(status.Clusters)
	status.Rule, status.Ready, status.MissingDependencies = describeRule(&status), readySummary(status.Clusters), p.missing
	status.Overrides = slices.Concat(status.Overrides, p.invalidOverrides)
	for _, id := range p.rendering.Applied {
		status.Overrides = append(status.Overrides, placement.Reference{Kind: id.Kind, Name: id.Name})
	}
	status.Notes = slices.Concat(p.hubNotes(), status.Notes, p.rendering.Notes)
	status.Notes = status.Notes[:min(len(status.Notes), maxNotes)]

	scheduled := p.decision.Scheduled()
	scheduled.Message = truncated(scheduled.Message)
	status.Basis.AdoptingKarmada = p.adopting && hasMoreToAdopt(scheduled.Reason, status.Clusters)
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
	// A watch may outlast its cluster's credentials, or not have noticed an outage yet.
	if !p.clusterIsReady(c.Name) && !isFailure(outcome.State) && outcome.State != placement.StateUnreachable {
		outcome = Outcome{State: placement.StateUnreachable, Message: "the cluster is not ready"}
	}
	if c.State, c.Message, c.ScalingReverted = outcome.State, outcome.Message, outcome.ScalingReverted; c.ScalingReverted {
		c.Message = scalingMessage(p.id.GroupKind, order.ReplicasPath)
	}
	had := copyOn(last, c.Name)
	p.setHealth(c, had, outcome)
	switch {
	case c.State != placement.StatePending || had == nil:
	case p.unchecked(had, c, last):
		c.State, c.Message, c.ScalingReverted, c.CountsAsHealthy = had.State, had.Message, had.ScalingReverted, had.CountsAsHealthy
		c.Healthy, c.HealthReason, c.HealthMessage, c.DesiredReplicas, c.ReadyReplicas = had.Healthy, had.HealthReason, had.HealthMessage, had.DesiredReplicas, had.ReadyReplicas
	default: // Its Pods are still there while an edit is on its way.
		if c.ReadyReplicas = had.ReadyReplicas; ptr.Equal(had.Replicas, c.Replicas) {
			c.DesiredReplicas = had.DesiredReplicas
		}
	}
	switch held, is := p.held[c.Name]; {
	case !is, c.Role == placement.RoleRetained && isFailure(c.State):
	case held.State == placement.StateSuspended && had != nil && had.State != held.State && outcome.State == placement.StatePending:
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
	if had.State != placement.StateApplied && !isFailure(had.State) {
		return false
	}
	unchanged := had.Role == c.Role && ptr.Equal(had.Replicas, c.Replicas) && last.Basis.Edit == p.status.Basis.Edit
	return unchanged && (!p.sent || p.copies.Outcome(p.id, c.Name, nil).State == placement.StatePending)
}

func isFailure(state placement.State) bool {
	return slices.Contains([]placement.State{placement.StateConflict, placement.StateForbidden, placement.StateOverrideFailed, placement.StateFailed}, state)
}

// appliedCondition tells of the first failure, or else of the first copy that cannot be reached, or else of the first that is not done.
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
		n := slices.IndexFunc(behind, func(c placement.Copy) bool { return isFailure(c.State) })
		if n < 0 {
			n = slices.IndexFunc(behind, func(c placement.Copy) bool { return c.State == placement.StateUnreachable })
		}
		first := behind[max(0, n)]
		if first.State == placement.StateApplied {
			first.State = placement.StatePending
		}
		message := andMore(first.Name+withColon(first.Message), len(behind)-1)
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

func andMore(first string, more int) string {
	if more == 0 {
		return first
	}
	return fmt.Sprintf("%s; and %d more", first, more)
}

// setConditions returns last with exactly the types of next. A condition keeps its time while its status is unchanged.
func setConditions(last []metav1.Condition, next ...metav1.Condition) []metav1.Condition {
	conditions := slices.DeleteFunc(slices.Clone(last), func(c metav1.Condition) bool { return meta.FindStatusCondition(next, c.Type) == nil })
	for _, c := range next {
		meta.SetStatusCondition(&conditions, c)
	}
	return conditions
}
