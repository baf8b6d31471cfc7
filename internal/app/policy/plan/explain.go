package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
)

// explanation is of one template. It names fields, and never has their values.
type explanation struct {
	Group     string          `json:"group,omitempty"`
	Kind      string          `json:"kind"`
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name"`
	Reason    string          `json:"reason"`
	Message   string          `json:"message,omitempty"`
	Policy    string          `json:"policy,omitempty"`
	MatchedBy string          `json:"matchedBy,omitempty"`
	Affinity  string          `json:"affinity,omitempty"`
	Lost      []lostPolicy    `json:"lost,omitempty"`
	NeededBy  []string        `json:"neededBy,omitempty"`
	Clusters  []chosenCluster `json:"clusters,omitempty"`
	Left      []leftClusters  `json:"left,omitempty"`

	id engine.ID
}

type lostPolicy struct {
	Policy string `json:"policy"`
	Why    string `json:"why"`
}

type chosenCluster struct {
	Name     string         `json:"name"`
	Role     placement.Role `json:"role"`
	Replicas *int32         `json:"replicas,omitempty"`
	Why      string         `json:"why"`
	Held     string         `json:"held,omitempty"`
	Changes  []fieldChange  `json:"changes,omitempty"`
	Error    string         `json:"error,omitempty"`
}

type fieldChange struct {
	Policy    string `json:"policy"`
	Rule      string `json:"rule"`
	Overrider string `json:"overrider"`
	Path      string `json:"path"`
}

type leftClusters struct {
	// Clusters has fewer than Count if it comes from a Placement.
	Clusters []string `json:"clusters"`
	Count    int      `json:"count"`
	Why      string   `json:"why"`
}

func (r *Result) explain(t *engine.Planned) explanation {
	e := explanation{id: t.ID, Group: t.ID.Group, Kind: t.ID.Kind, Namespace: t.ID.Namespace, Name: t.ID.Name}
	if t.Status == nil {
		e.Reason, e.Message = "NotPlaced", "no policy selects it, and nothing that is placed needs it"
		if r.state.Excludes(t.ID) {
			e.Message = "its kind or its namespace is never propagated"
		}
		return e
	}
	e.Reason, e.Message, e.Affinity, e.Left = t.Scheduled().Reason, t.Scheduled().Message, t.Status.Affinity, leftOut(t)
	winner, claimed := engine.PolicyOf(t.ID, t.Status)
	if claimed {
		e.Policy = winner.String()
	}
	for _, matching := range t.MatchingPolicies {
		if matching.ID == winner {
			e.MatchedBy = describePrecision(matching.Precision)
		} else {
			e.Lost = append(e.Lost, lostPolicy{Policy: matching.ID.String(), Why: matching.LostTo(winner, t.MatchingPolicies)})
		}
	}
	for _, referrer := range t.NeededBy {
		e.NeededBy = append(e.NeededBy, referrer.String())
	}
	for _, order := range t.Works {
		e.Clusters = append(e.Clusters, explainWork(t, order))
	}
	return e
}

func describePrecision(precision match.Precision) string {
	switch precision {
	case match.ByName:
		return "name"
	case match.ByLabels:
		return "labels"
	default:
		return "kind"
	}
}

func explainWork(t *engine.Planned, order engine.Work) chosenCluster {
	p, _ := placementOf(t, order)
	c := chosenCluster{Name: order.Cluster.Name, Role: order.Role, Replicas: order.Replicas, Why: whyChosen(t, order), Held: cmp.Or(order.Message, p.Held)}
	rendered := t.Copies[c.Name]
	if rendered == nil {
		return c
	}
	for _, step := range rendered.Steps {
		for _, change := range step.Changes {
			c.Changes = append(c.Changes, fieldChange{Policy: step.Policy.String(), Rule: step.Rule, Overrider: change.Overrider, Path: change.Path})
		}
	}
	if rendered.Err != nil {
		c.Error = rendered.Err.Error()
	}
	return c
}

func whyChosen(t *engine.Planned, order engine.Work) string {
	switch {
	case order.Role == placement.RoleDependency:
		return "something that needs it is placed there"
	case order.Role == placement.RoleRetained:
		return "it has a copy that may hold data"
	case order.Role != placement.RolePlaced:
		return "it has a copy that is no longer wanted"
	case t.ID.GroupKind == engine.QuotaKind.GroupKind() && t.Status.Basis.Spec == nil:
		return "the quota has an assignment for it"
	case t.Rejected == nil || t.Scheduled().Reason != engine.ReasonScheduled:
		return "it has the template from an earlier placement"
	case t.Status.Policy == nil:
		return "every Namespace goes to every cluster"
	case t.Status.Affinity != "":
		return fmt.Sprintf("it fits the affinity %q, the first that can be met", t.Status.Affinity)
	default:
		return "it fits the policy's placement"
	}
}

// leftOut falls back on the reasons of the last choice, if the clusters were not chosen anew.
func leftOut(t *engine.Planned) (left []leftClusters) {
	if t.Rejected == nil {
		for _, rejection := range t.Status.Rejected {
			left = append(left, leftClusters{Clusters: rejection.Clusters, Count: int(rejection.Count), Why: rejection.Reason})
		}
		return left
	}
	byReason := map[string][]string{}
	for name, why := range t.Rejected {
		byReason[why] = append(byReason[why], name)
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		slices.Sort(byReason[why])
		left = append(left, leftClusters{Clusters: byReason[why], Count: len(byReason[why]), Why: why})
	}
	return left
}
