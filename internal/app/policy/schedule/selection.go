package schedule

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxSearchSteps bounds the search for clusters that meet several constraints at once, which can take exponential time.
const maxSearchSteps = 200_000

// selection is a set of chosen clusters that exceeds no constraint's maximum.
type selection struct {
	*Rules
	names sets.Set[string]
	// members counts, for each of the rules' groupings, the chosen clusters in each group.
	members []map[string]int
}

func (r *Rules) newSelection() *selection {
	s := &selection{Rules: r, names: sets.New[string](), members: make([]map[string]int, len(r.groups))}
	for n := range s.members {
		s.members[n] = map[string]int{}
	}
	return s
}

// opens returns how many groups of the nth grouping c would add.
func (s *selection) opens(n int, c Candidate) (groups int) {
	for _, name := range s.groups[n].of(c.Traits) {
		if s.members[n][name] == 0 {
			groups++
		}
	}
	return groups
}

func (s *selection) anyGrouping(holds func(n int, g grouping) bool) bool {
	for n, g := range s.groups {
		if holds(n, g) {
			return true
		}
	}
	return false
}

func (s *selection) opensGroup(c Candidate) bool {
	return s.anyGrouping(func(n int, _ grouping) bool { return s.opens(n, c) > 0 })
}

// needs reports whether c would bring a grouping closer to its minimum.
func (s *selection) needs(c Candidate) bool {
	return s.anyGrouping(func(n int, g grouping) bool { return len(s.members[n]) < g.min && s.opens(n, c) > 0 })
}

func (s *selection) fits(c Candidate) bool {
	return !s.names.Has(c.Name) && len(s.names) < s.clusters.max &&
		!s.anyGrouping(func(n int, g grouping) bool { return len(s.members[n])+s.opens(n, c) > g.max })
}

func (s *selection) meetsAll() bool {
	return len(s.names) >= s.clusters.min && !s.anyGrouping(func(n int, g grouping) bool { return len(s.members[n]) < g.min })
}

func (s *selection) add(c Candidate) {
	s.names.Insert(c.Name)
	s.count(c, 1)
}

func (s *selection) remove(c Candidate) {
	s.names.Delete(c.Name)
	s.count(c, -1)
}

func (s *selection) count(c Candidate, change int) {
	for n, g := range s.groups {
		for _, name := range g.of(c.Traits) {
			if s.members[n][name] += change; s.members[n][name] == 0 {
				delete(s.members[n], name)
			}
		}
	}
}

// cover adds the highest-ranked cluster of each group.
func (s *selection) cover(ranked []Candidate) {
	for _, c := range ranked {
		if s.opensGroup(c) && s.fits(c) {
			s.add(c)
		}
	}
}

func (s *selection) fill(ranked []Candidate) {
	for _, c := range ranked {
		if s.fits(c) {
			s.add(c)
		}
	}
}

func (s *selection) fillOpenGroups(ranked []Candidate) {
	s.fill(slices.DeleteFunc(slices.Clone(ranked), s.opensGroup))
}

func (s *selection) among(ranked []Candidate) []Candidate {
	return slices.DeleteFunc(slices.Clone(ranked), func(c Candidate) bool { return !s.names.Has(c.Name) })
}

// search tries sets of clusters in order of rank. It is the fallback when the best-scoring groups do not meet all constraints together.
func (r *Rules) search(ranked []Candidate) ([]Candidate, error) {
	s, steps := r.newSelection(), 0
	var extend func(rest []Candidate) bool
	extend = func(rest []Candidate) bool {
		tried := sets.New[string]()
		for n, c := range rest {
			if steps++; s.meetsAll() || steps > maxSearchSteps || len(s.names)+len(rest)-n < r.clusters.min {
				break
			}
			// A cluster in the same groups as one that has failed would fail too.
			if kind := r.groupsOfCluster(c); s.fits(c) && !tried.Has(kind) {
				tried.Insert(kind)
				if s.add(c); extend(rest[n+1:]) {
					return true
				}
				s.remove(c)
			}
		}
		return s.meetsAll()
	}
	if extend(ranked) {
		s.fillOpenGroups(ranked)
		return s.among(ranked), nil
	}

	wanted := []string{fmt.Sprint(r.clusters, " clusters")}
	for _, g := range r.groups {
		wanted = append(wanted, fmt.Sprint(g.bounds, " groups by ", g))
	}
	if steps > maxSearchSteps {
		return nil, fmt.Errorf("a search of %d steps found no clusters that give %s", maxSearchSteps, strings.Join(wanted, " and "))
	}
	return nil, fmt.Errorf("no clusters give %s", strings.Join(wanted, " and "))
}

func (r *Rules) groupsOfCluster(c Candidate) string {
	var all strings.Builder
	for _, g := range r.groups {
		all.WriteString(strings.Join(g.of(c.Traits), "\x00") + "\x01")
	}
	return all.String()
}
