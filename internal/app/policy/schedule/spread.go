package schedule

import (
	"fmt"
	"math"
	"slices"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

type bounds struct{ min, max int }

func (b bounds) String() string {
	if b.max == math.MaxInt {
		return fmt.Sprint("at least ", b.min)
	}
	return fmt.Sprintf("%d to %d", b.min, b.max)
}

// grouping is a spread constraint on anything but the clusters themselves.
type grouping struct {
	bounds
	field policy.SpreadField
	label string
}

// of returns the groups that a cluster counts in: one for each of its zones, and otherwise one at most.
func (g grouping) of(cluster *match.Traits) []string {
	if g.label == "" {
		return cluster.Field(g.field)
	}
	if value, has := cluster.Labels[g.label]; has {
		return []string{value}
	}
	return nil
}

func (g grouping) String() string {
	if g.label != "" {
		return "label " + g.label
	}
	return string(g.field)
}

// spread returns the chosen clusters in order of rank.
func (r *Rules) spread(ranked []Candidate, demand Demand) ([]Candidate, error) {
	if len(ranked) < r.clusters.min {
		return nil, fmt.Errorf("the spread needs at least %d clusters, and %d are fit", r.clusters.min, len(ranked))
	}
	if len(r.groups) == 0 {
		return r.top(ranked, demand), nil
	}
	if demand.Steady {
		if chosen, ok := r.keepGroups(ranked); ok {
			return chosen, nil
		}
	}

	narrowed := ranked
	for _, g := range r.groups {
		if found := len(groupsOf(g, ranked)); found < g.min {
			return nil, fmt.Errorf("the spread by %s needs at least %d groups, and the clusters that are fit form %d", g, g.min, found)
		}
		narrowed = r.inBestGroups(g, narrowed, demand)
	}
	picked := r.newSelection()
	picked.cover(narrowed)
	picked.fill(narrowed)
	// A cluster in several zones may have added groups beyond the best ones.
	if picked.fillOpenGroups(ranked); picked.meetsAll() {
		return picked.among(ranked), nil
	}
	return r.search(ranked)
}

// top takes the highest-ranked clusters. While they lack capacity, it swaps the last of them for clusters with more.
func (r *Rules) top(ranked []Candidate, demand Demand) []Candidate {
	if len(ranked) <= r.clusters.max {
		return ranked
	}
	ranked = slices.Clone(ranked)
	chosen, rest := ranked[:r.clusters.max], ranked[r.clusters.max:]
	if demand.Replicas == nil || !r.needsRoom() {
		return chosen
	}
	room := sum(chosen, Candidate.room)
	for n := len(chosen) - 1; n >= 0 && room < int64(*demand.Replicas); n-- {
		largest := 0
		for other, c := range rest {
			if c.room() > rest[largest].room() {
				largest = other
			}
		}
		if gain := rest[largest].room() - chosen[n].room(); gain > 0 {
			chosen[n], rest[largest], room = rest[largest], chosen[n], room+gain
		}
	}
	slices.SortFunc(chosen, byRank)
	return chosen
}

// keepGroups starts from the clusters that have the template, and adds only as many new groups as the constraints need.
func (r *Rules) keepGroups(ranked []Candidate) (chosen []Candidate, ok bool) {
	picked := r.newSelection()
	for _, c := range ranked {
		if c.Placed && picked.fits(c) {
			picked.add(c)
		}
	}
	if len(picked.names) == 0 {
		return nil, false
	}
	for _, c := range ranked {
		if picked.needs(c) && picked.fits(c) {
			picked.add(c)
		}
	}
	picked.fillOpenGroups(ranked)
	return picked.among(ranked), picked.meetsAll()
}
