package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
)

func (b *builder) templateOf(p stored) Template {
	status := &p.Status
	t := Template{
		Object: objectOf(p.id), Policy: status.Policy, Rule: status.Rule, Overrides: status.Overrides,
		MissingDependencies: status.MissingDependencies, Notes: status.Notes,
	}
	if scheduled := meta.FindStatusCondition(status.Conditions, placement.ConditionScheduled); scheduled != nil && isIntended(scheduled.Reason) {
		t.Notes = slices.Concat([]string{scheduled.Message}, t.Notes)
	}
	r := rulesOf(status)
	for _, c := range status.Clusters {
		if !b.covers(c.Name) {
			continue
		}
		if b.cannotRead(&c) && c.State != placement.StateUnreachable {
			c = placement.Copy{Name: c.Name, Role: c.Role, Replicas: c.Replicas, Eviction: c.Eviction, State: placement.StateUnreachable, Message: "the cluster is not ready"}
		}
		t.Clusters = append(t.Clusters, Copy{
			Name: c.Name, Role: c.Role, State: c.State, Message: c.Message, Desired: cmp.Or(c.DesiredReplicas, c.Replicas), Ready: c.ReadyReplicas,
			Healthy: c.Healthy, HealthReason: c.HealthReason, HealthMessage: c.HealthMessage, Why: b.why(p, &c, r),
		})
	}
	t.LeftOut = b.leftOut(status, r)
	return t
}

// rules are the parts of the spec in force that a cluster can be tested against by itself.
type rules struct {
	affinity match.Affinity
	weights  []weight
}

type weight struct {
	clusters match.Affinity
	value    int64
}

// rulesOf passes over a selector that does not compile. The hub stores only valid ones.
func rulesOf(status *placement.PlacementStatus) (r rules) {
	if status.Basis.Spec == nil {
		return r
	}
	spec := status.Basis.Spec.Placement
	for _, term := range spec.ClusterAffinities {
		if term.AffinityName == status.Affinity {
			spec.ClusterAffinity = &term.ClusterAffinity
		}
	}
	if affinity, err := match.NewAffinity(spec.ClusterAffinity); err == nil {
		r.affinity = affinity
	}
	s := spec.ReplicaScheduling
	if status.Basis.Replicas == nil || s == nil || s.ReplicaSchedulingType == policy.Duplicated || s.ReplicaDivisionPreference == policy.Aggregated ||
		s.WeightPreference == nil || s.WeightPreference.DynamicWeight != "" {
		return r
	}
	for _, entry := range s.WeightPreference.StaticWeightList {
		if clusters, err := match.NewAffinity(&entry.TargetCluster); err == nil {
			r.weights = append(r.weights, weight{clusters, entry.Weight})
		}
	}
	return r
}

// test says which part of the affinity a cluster fails, if it is known and does, and what it weighs.
func (b *builder) test(r rules, cluster string) (mismatch string, weight int64) {
	m, known := b.fleet[cluster]
	if !known {
		return "", 0
	}
	for _, w := range r.weights {
		if w.clusters.Matches(&m.Traits) {
			weight = max(weight, w.value)
		}
	}
	return r.affinity.Mismatch(&m.Traits), weight
}

func (b *builder) why(p stored, c *placement.Copy, r rules) string {
	switch {
	case c.LeftAt != nil:
		return "the cluster has left the fleet"
	case c.Role == placement.RoleDependency:
		var names []string
		for _, id := range b.referrers[p.id] {
			names = append(names, id.Kind+" "+id.Name)
		}
		return "it is a dependency of " + cmp.Or(engine.TruncateList(names, len(names), 3), "another template")
	case c.Role == placement.RoleRetained:
		return "it is no longer chosen, and may hold data"
	case c.Role == placement.RoleAvoided:
		return "it was evicted from there"
	case c.Role != placement.RolePlaced && c.Eviction != nil:
		return "it is evicted for " + c.Eviction.Reason
	case c.Role != placement.RolePlaced:
		return "it is no longer wanted there"
	case p.Status.Policy != nil && p.Status.Policy.Kind == policy.KindFederatedResourceQuota:
		return "the quota has an assignment for it"
	}
	switch mismatch, weight := b.test(r, c.Name); {
	case mismatch != "":
		return "it was chosen earlier, and now " + mismatch
	case meta.IsStatusConditionPresentAndEqual(p.Status.Conditions, placement.ConditionScheduled, metav1.ConditionFalse):
		return "it was chosen earlier"
	case weight > 0:
		return fmt.Sprint("it fits the rule, with weight ", weight)
	default:
		return "it fits the rule"
	}
}

// leftOut works out the reasons of the clusters that the Placement only counts, since it names just the first few.
func (b *builder) leftOut(status *placement.PlacementStatus, r rules) (left []LeftOut) {
	if status.Basis.Spec == nil {
		return nil
	}
	reasons, unnamed := map[string]string{}, map[string]int{}
	var possible []string
	for _, rejection := range status.Rejected {
		ofAffinity := false
		for _, name := range rejection.Clusters {
			mismatch, _ := b.test(r, name)
			reasons[name], ofAffinity = rejection.Reason, ofAffinity || mismatch == rejection.Reason
		}
		if more := int(rejection.Count) - len(rejection.Clusters); more > 0 && b.fleet == nil && len(b.clusters) == 0 {
			unnamed[rejection.Reason] = more
		} else if more > 0 && !ofAffinity {
			possible = append(possible, rejection.Reason)
		}
	}
	for name, m := range b.fleet {
		switch mismatch, _ := b.test(r, name); {
		case m.hasNotJoined():
			reasons[name] = "it has not joined"
		case reasons[name] == "":
			reasons[name] = cmp.Or(mismatch, strings.Join(possible, ", or "), "the last choice of clusters did not include it")
		}
	}
	for _, c := range status.Clusters {
		delete(reasons, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		if !b.covers(name) {
			continue
		}
		n := slices.IndexFunc(left, func(l LeftOut) bool { return l.Why == reasons[name] })
		if n < 0 {
			n, left = len(left), append(left, LeftOut{Why: reasons[name], Count: unnamed[reasons[name]]})
		}
		left[n].Clusters, left[n].Count = append(left[n].Clusters, name), left[n].Count+1
	}
	return left
}
