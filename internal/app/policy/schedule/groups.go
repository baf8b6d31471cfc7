package schedule

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// group is the candidates in one region, or with one value of any other key.
type group struct {
	name    string
	members []Candidate
	score   int64
}

func groupsOf(g grouping, candidates []Candidate) []*group {
	byName := map[string]*group{}
	for _, c := range candidates {
		for _, name := range g.of(c.Traits) {
			if byName[name] == nil {
				byName[name] = &group{name: name}
			}
			byName[name].members = append(byName[name].members, c)
		}
	}
	return slices.Collect(maps.Values(byName))
}

// inBestGroups returns the candidates in the best-scoring groups, using the fewest groups that meet the minimums of groups and of clusters.
func (r *Rules) inBestGroups(g grouping, candidates []Candidate, demand Demand) []Candidate {
	groups := groupsOf(g, candidates)
	for _, each := range groups {
		each.score = r.score(each.members, g, demand)
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(len(b.members), len(a.members)), cmp.Compare(a.name, b.name))
	})
	best := bestSet(groups, min(g.max, r.clusters.max, len(groups)), r.clusters.min)
	for size := sizeOf(best); len(best) > g.min; best = best[:len(best)-1] {
		if size -= len(best[len(best)-1].members); size < r.clusters.min {
			break
		}
	}
	names := sets.New[string]()
	for _, each := range best {
		names.Insert(each.name)
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return !names.HasAny(g.of(c.Traits)...) })
}

func (r *Rules) score(members []Candidate, g grouping, demand Demand) int64 {
	var capacity, placed int64
	for _, c := range members {
		if demand.Replicas == nil || c.room() >= int64(*demand.Replicas) {
			capacity++
		}
		if c.Placed {
			placed++
		}
	}
	if demand.Replicas != nil && r.Divides() {
		fairShare := (int64(*demand.Replicas) + int64(g.min) - 1) / int64(g.min)
		capacity = min(sum(members, Candidate.room), fairShare)
	}
	return 1000*capacity + 100*placed/int64(len(members))
}

// bestSet returns count of the sorted groups, with the highest total score among those that hold enough clusters, or nil.
func bestSet(groups []*group, count, clusters int) []*group {
	if first := groups[:count]; sizeOf(first) >= clusters {
		return first
	}
	type choice struct {
		last        *group
		before      *choice
		score, size int64
	}
	// best[n][held] is the best choice of n groups that hold that many clusters, counted up to enough.
	best := make([][]*choice, count+1)
	for n := range best {
		best[n] = make([]*choice, clusters+1)
	}
	best[0][0] = &choice{}
	for _, g := range groups {
		for n := count - 1; n >= 0; n-- {
			for current, before := range best[n] {
				if before == nil {
					continue
				}
				slot := &best[n+1][min(current+len(g.members), clusters)]
				score, size := before.score+g.score, before.size+int64(len(g.members))
				if *slot == nil || score > (*slot).score || score == (*slot).score && size > (*slot).size {
					*slot = &choice{last: g, before: before, score: score, size: size}
				}
			}
		}
	}
	var set []*group
	for c := best[count][clusters]; c != nil && c.last != nil; c = c.before {
		set = append(set, c.last)
	}
	slices.Reverse(set)
	return set
}

func sizeOf(groups []*group) (clusters int) {
	for _, g := range groups {
		clusters += len(g.members)
	}
	return clusters
}
