package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

func current(c Candidate) int64 { return c.Current }
func free(c Candidate) int64    { return c.Free }

// divide divides total replicas among the chosen clusters, which are in order of rank.
func (r *Rules) divide(chosen []Candidate, total int64, uid types.UID) ([]Share, error) {
	chosen = slices.Clone(chosen)
	kept := sum(chosen, current)
	switch {
	case total == 0:
		return r.idle(chosen), nil
	case r.strategy == byStaticWeight:
		return shareOut(chosen, total, r.staticWeights(chosen), uid, false), nil
	case total <= kept:
		if r.strategy == aggregated {
			slices.SortFunc(chosen, func(a, b Candidate) int {
				return cmp.Or(cmp.Compare(b.Current, a.Current), cmp.Compare(a.Name, b.Name))
			})
			chosen = shortestPrefix(chosen, current, total)
		}
		return shareOut(chosen, total, current, uid, false), nil
	}

	missing := total - kept
	if room := sum(chosen, free); room < missing {
		return nil, fmt.Errorf("%d more replicas are wanted, and the chosen clusters have room for %d", missing, room)
	}
	var unchanged []Share
	if r.strategy == aggregated {
		slices.SortFunc(chosen, func(a, b Candidate) int {
			return cmp.Or(trueFirst(a.Placed, b.Placed), cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
		})
		growing := shortestPrefix(chosen, free, missing)
		chosen, unchanged = growing, shareOut(chosen[len(growing):], 0, free, uid, true)
	}
	return append(shareOut(chosen, missing, free, uid, true), unchanged...), nil
}

// whole gives all replicas to one cluster: one that already has the template if possible, or else the one with the most weight or capacity.
func (r *Rules) whole(chosen []Candidate, replicas int32) ([]Share, error) {
	weigh, least := r.staticWeights(chosen), int64(1)
	if r.needsRoom() {
		weigh, least = Candidate.room, int64(replicas)
	}
	able := slices.DeleteFunc(slices.Clone(chosen), func(c Candidate) bool { return weigh(c) < least })
	if len(able) == 0 {
		return nil, fmt.Errorf("its %d replicas cannot be divided, and no chosen cluster has room for all", replicas)
	}
	best := slices.MinFunc(able, func(a, b Candidate) int {
		return cmp.Or(trueFirst(a.Placed, b.Placed), cmp.Compare(weigh(b), weigh(a)))
	})
	return []Share{{Cluster: best.Name, Replicas: replicas}}, nil
}

// idle places a workload with zero replicas: where it already is, or else where it would go.
func (r *Rules) idle(chosen []Candidate) (shares []Share) {
	switch weigh := r.staticWeights(chosen); {
	case chosen[0].Placed:
		chosen = slices.DeleteFunc(chosen, func(c Candidate) bool { return !c.Placed })
	case r.strategy == aggregated:
		chosen = chosen[:1]
	default:
		chosen = slices.DeleteFunc(chosen, func(c Candidate) bool { return weigh(c) == 0 })
	}
	for _, c := range chosen {
		shares = append(shares, Share{Cluster: c.Name})
	}
	return shares
}

// staticWeights returns each cluster's weight. If the list matches none of the chosen clusters, all weigh the same.
func (r *Rules) staticWeights(chosen []Candidate) func(Candidate) int64 {
	listed := func(c Candidate) (largest int64) {
		for _, w := range r.weights {
			if w.value > largest && w.clusters.Matches(c.Traits) {
				largest = w.value
			}
		}
		return largest
	}
	if slices.ContainsFunc(chosen, func(c Candidate) bool { return listed(c) > 0 }) {
		return listed
	}
	return func(Candidate) int64 { return 1 }
}

func shortestPrefix(candidates []Candidate, of func(Candidate) int64, wanted int64) []Candidate {
	for n, c := range candidates {
		if wanted -= of(c); wanted <= 0 {
			return candidates[:n+1]
		}
	}
	return candidates
}

// shareOut apportions replicas, in addition to the current ones if onTop is set, and omits clusters that get none.
func shareOut(candidates []Candidate, replicas int64, weigh func(Candidate) int64, uid types.UID, onTop bool) (shares []Share) {
	weights := make(map[string]int64, len(candidates))
	for _, c := range candidates {
		weights[c.Name] = weigh(c)
	}
	given := Apportion(replicas, weights, uid)
	for _, c := range candidates {
		share := given[c.Name]
		if onTop {
			share += c.Current
		}
		if share > 0 {
			shares = append(shares, Share{Cluster: c.Name, Replicas: int32(share)})
		}
	}
	return shares
}
