package schedule_test

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/schedule"
)

func anyCandidates(t *rapid.T) []schedule.Candidate {
	value := rapid.SampledFrom([]string{"w", "x", "y", "z"})
	candidates := make([]schedule.Candidate, 7-rapid.IntRange(0, 6).Draw(t, "absent"))
	for n := range candidates {
		candidates[n] = schedule.Candidate{
			Traits: &match.Traits{
				Name: fmt.Sprint("c", n), Region: value.Draw(t, "region"), Provider: value.Draw(t, "provider"),
				Zones: rapid.SliceOfNDistinct(value, 1, 2, rapid.ID).Draw(t, "zones"), Labels: map[string]string{"rack": value.Draw(t, "rack")},
			},
			Placed: rapid.Bool().Draw(t, "placed"), Free: rapid.Int64Range(0, 5).Draw(t, "free"),
		}
	}
	return candidates
}

func anyConstraints(t *rapid.T) (constraints []policy.SpreadConstraint) {
	for n, c := range []policy.SpreadConstraint{
		{SpreadByField: policy.SpreadByCluster}, {SpreadByField: policy.SpreadByRegion}, {SpreadByField: policy.SpreadByZone},
		{SpreadByField: policy.SpreadByProvider}, {SpreadByLabel: "rack"},
	} {
		if n > 0 && rapid.Bool().Draw(t, "left out") {
			continue
		}
		c.MinGroups = rapid.Int32Range(1, 3).Draw(t, "min")
		c.MaxGroups = rapid.SampledFrom([]int32{c.MinGroups, c.MinGroups + 1, 0}).Draw(t, "max")
		constraints = append(constraints, c)
	}
	return constraints
}

func meets(chosen []schedule.Candidate, constraints []policy.SpreadConstraint) bool {
	return !slices.ContainsFunc(constraints, func(constraint policy.SpreadConstraint) bool {
		groups := sets.New[string]()
		for _, c := range chosen {
			if constraint.SpreadByLabel != "" {
				groups.Insert(c.Labels[constraint.SpreadByLabel])
			} else {
				groups.Insert(c.Field(constraint.SpreadByField)...)
			}
		}
		return len(groups) < int(constraint.MinGroups) || constraint.MaxGroups > 0 && len(groups) > int(constraint.MaxGroups)
	})
}

func anySetMeets(chosen, rest []schedule.Candidate, constraints []policy.SpreadConstraint) bool {
	if len(rest) == 0 {
		return meets(chosen, constraints)
	}
	return anySetMeets(chosen, rest[1:], constraints) || anySetMeets(append(slices.Clip(chosen), rest[0]), rest[1:], constraints)
}

func TestSpreadMeetsEveryConstraintIfAnySetDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few draws have a set that is hard to find, so each check makes several.
		for range 5 {
			checkSpread(t, anyCandidates(t), anyConstraints(t), schedule.Demand{Replicas: new(int32(2)), Steady: rapid.Bool().Draw(t, "steady")})
		}
	})
}

func checkSpread(t *rapid.T, candidates []schedule.Candidate, constraints []policy.SpreadConstraint, demand schedule.Demand) {
	rules, err := schedule.NewRules(&policy.Placement{SpreadConstraints: constraints})
	if err != nil {
		t.Fatal(err)
	}
	shares, err := rules.Assign(candidates, demand)
	if possible := anySetMeets(nil, candidates, constraints); possible != (err == nil) {
		t.Fatalf("a set exists: %t, and the error is %v", possible, err)
	} else if !possible {
		return
	}

	var chosen []schedule.Candidate
	for n := range candidates {
		c := &candidates[n]
		if c.Placed = slices.Contains(shares, schedule.Share{Cluster: c.Name, Replicas: 2}); c.Placed {
			c.Current, chosen = 2, append(chosen, *c)
		}
	}
	if !meets(chosen, constraints) {
		t.Fatalf("%v does not meet %+v", shares, constraints)
	}
	demand.Steady = true
	if again, err := rules.Assign(candidates, demand); err != nil || !slices.Equal(again, shares) {
		t.Fatalf("%v became %v, %v", shares, again, err)
	}
}
