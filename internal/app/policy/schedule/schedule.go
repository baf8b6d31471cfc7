// Package schedule chooses among clusters that are fit for a template, and divides its replicas among them.
package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// MaxReplicas is the capacity of a cluster that has no limit.
const MaxReplicas = math.MaxInt32

// Candidate is a cluster that may be chosen.
type Candidate struct {
	*match.Traits
	// Placed is whether the cluster has the template now, and Current is how many replicas it has.
	Placed  bool
	Current int64
	// Free is how many more replicas fit.
	Free int64
}

func (c Candidate) room() int64 { return c.Free + c.Current }

// Demand is what is to be placed.
type Demand struct {
	// Replicas is nil for a kind that has none.
	Replicas *int32
	// Whole puts replicas that would be divided on one cluster.
	Whole bool
	// UID breaks ties, so that not every remainder goes to the same cluster.
	UID types.UID
	// Steady keeps the groups that hold the template, even if others score higher by now.
	Steady bool
}

// Share is a chosen cluster. Replicas is 0 if the demand has none.
type Share struct {
	Cluster  string
	Replicas int32
}

type strategy int

const (
	duplicated strategy = iota
	byStaticWeight
	byFreeRoom
	aggregated
)

// Rules are the parts of a policy.Placement that say how many clusters are chosen, and what each gets.
type Rules struct {
	strategy strategy
	weights  []weight
	clusters bounds
	groups   []grouping
}

type weight struct {
	clusters match.Affinity
	value    int64
}

// NewRules takes a placement that has been defaulted and validated.
func NewRules(placement *policy.Placement) (*Rules, error) {
	r := &Rules{clusters: bounds{min: 1, max: math.MaxInt}}
	for _, constraint := range placement.SpreadConstraints {
		b := bounds{min: int(constraint.MinGroups), max: cmp.Or(int(constraint.MaxGroups), math.MaxInt)}
		if constraint.SpreadByField == policy.SpreadByCluster {
			r.clusters = b
		} else {
			r.groups = append(r.groups, grouping{bounds: b, field: constraint.SpreadByField, label: constraint.SpreadByLabel})
		}
	}
	switch scheduling := placement.ReplicaScheduling; {
	case scheduling == nil || scheduling.ReplicaSchedulingType == policy.Duplicated:
	case scheduling.ReplicaDivisionPreference == policy.Aggregated:
		r.strategy = aggregated
	case scheduling.WeightPreference == nil:
		r.strategy = byStaticWeight
	case scheduling.WeightPreference.DynamicWeight != "":
		r.strategy = byFreeRoom
	default:
		r.strategy = byStaticWeight
		for n, entry := range scheduling.WeightPreference.StaticWeightList {
			clusters, err := match.NewAffinity(&entry.TargetCluster)
			if err != nil {
				return nil, fmt.Errorf("staticWeightList[%d].targetCluster: %w", n, err)
			}
			r.weights = append(r.weights, weight{clusters, entry.Weight})
		}
	}
	return r, nil
}

// Divides reports whether replicas are divided, not duplicated.
func (r *Rules) Divides() bool { return r.strategy != duplicated }

// WeighsRoom reports whether the clusters' room may decide anything.
func (r *Rules) WeighsRoom() bool {
	return r.needsRoom() || r.strategy == duplicated && (len(r.groups) > 0 || r.clusters.max < math.MaxInt)
}

func (r *Rules) needsRoom() bool { return r.strategy == byFreeRoom || r.strategy == aggregated }

// Lacks names a field or label by which the rules group clusters and which this one has no value for, or returns "".
func (r *Rules) Lacks(cluster *match.Traits) string {
	for _, g := range r.groups {
		if len(g.of(cluster)) == 0 {
			return g.String()
		}
	}
	return ""
}

// Assign returns the shares, sorted by cluster, or why the rules cannot be met. It may reorder the candidates, of which there must be one.
func (r *Rules) Assign(candidates []Candidate, demand Demand) ([]Share, error) {
	slices.SortFunc(candidates, byRank)
	shares, err := r.assign(candidates, demand)
	if err != nil && demand.Steady && len(r.groups) > 0 {
		demand.Steady = false
		shares, err = r.assign(candidates, demand)
	}
	slices.SortFunc(shares, func(a, b Share) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return shares, err
}

func (r *Rules) assign(ranked []Candidate, demand Demand) (shares []Share, err error) {
	chosen := ranked
	if r.strategy != byStaticWeight {
		if chosen, err = r.spread(ranked, demand); err != nil {
			return nil, err
		}
	}
	if demand.Replicas != nil && r.Divides() && demand.Whole {
		return r.whole(chosen, *demand.Replicas)
	}
	if demand.Replicas != nil && r.Divides() {
		return r.divide(chosen, int64(*demand.Replicas), demand.UID)
	}
	for _, c := range chosen {
		shares = append(shares, Share{Cluster: c.Name})
		if demand.Replicas != nil {
			shares[len(shares)-1].Replicas = *demand.Replicas
		}
	}
	return shares, nil
}

func byRank(a, b Candidate) int {
	return cmp.Or(trueFirst(a.Placed, b.Placed), cmp.Compare(b.room(), a.room()), cmp.Compare(a.Name, b.Name))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func sum(candidates []Candidate, of func(Candidate) int64) (total int64) {
	for _, c := range candidates {
		total += of(c)
	}
	return total
}
