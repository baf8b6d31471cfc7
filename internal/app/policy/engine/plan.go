package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// Planned is the outcome for one template.
type Planned struct {
	ID ID
	*Decision
	*Rendering
	// Missing are the dependencies that are not among the templates.
	Missing []ID
	// NeededBy are the templates that have this one as a dependency, sorted.
	NeededBy []ID

	source *Template
}

// Failures says why the template cannot be placed or rendered as its policies ask.
func (p Planned) Failures() (failures []error) {
	if scheduled := p.Scheduled(); IsFailure(scheduled.Reason) {
		failures = append(failures, fmt.Errorf("%s: %s: %s", p.ID, scheduled.Reason, scheduled.Message))
	}
	for _, o := range p.Works {
		if c := p.Copies[o.Cluster.Name]; c != nil && c.Err != nil {
			failures = append(failures, fmt.Errorf("%s: cluster %q: %w", p.ID, o.Cluster.Name, c.Err))
		}
	}
	return failures
}

// Observer says what is known of a template's copy on a cluster.
type Observer func(id ID, cluster string) Observation

// maxRounds bounds the rounds of one Replan, in case two decisions keep changing each other.
const maxRounds = 100

// Plan decides about the templates, of which no two may have one ID, the quotas, and the earlier decisions whose template is gone.
// It has an entry for each, sorted, whose Status is nil if it goes nowhere. Where templates compete for room or for a quota, they are
// served in that order. observed may be nil if there are no earlier decisions.
func (w *State) Plan(templates []*Template, observed Observer, now time.Time) []Planned {
	given := make(map[ID]*Template, len(templates))
	for id := range w.decisions {
		given[id] = nil
	}
	resumed := len(given) > 0
	for _, template := range templates {
		given[IDOf(template.Unstructured)] = template
		w.SetCRD(template.Unstructured)
	}
	for _, quotas := range w.quotas {
		for id := range quotas {
			given[QuotaCopies(id)] = nil
		}
	}
	plan := make([]Planned, 0, len(given))
	for id, template := range given {
		plan = append(plan, Planned{ID: id, source: template})
	}
	slices.SortFunc(plan, func(a, b Planned) int { return a.ID.Compare(b.ID) })

	w.planRound(plan, observed, now)
	if resumed { // One template may have freed what another had been refused.
		w.Replan(plan, observed, now)
	}
	for n, p := range plan {
		if p.Status == nil {
			continue
		}
		plan[n].NeededBy = slices.SortedFunc(maps.Keys(w.referrers[p.ID]), ID.Compare)
		for _, ref := range p.Status.Dependencies {
			if id := p.ID.Dependency(ref); given[id] == nil {
				plan[n].Missing = append(plan[n].Missing, id)
			}
		}
	}
	return plan
}

// Replan decides again, as the hub does when it learns of the copies, until nothing changes. It replaces the decisions in plan, and reports
// whether any has changed.
func (w *State) Replan(plan []Planned, observed Observer, now time.Time) (changed bool) {
	for round := 0; round < maxRounds && w.planRound(plan, observed, now); round++ {
		changed = true
	}
	return changed
}

// planRound decides about the entries that have no decision or may get another. The dependencies come last, since they follow the rest.
func (w *State) planRound(plan []Planned, observed Observer, now time.Time) (changed bool) {
	changedIn := sets.New[string]()
	for _, dependencies := range []bool{false, true} {
		for n := range plan {
			p := &plan[n]
			if mayBeDependency(p.ID) != dependencies || p.isFinal() && (!dependencies || !changedIn.Has(p.ID.Namespace)) {
				continue
			}
			next := w.Decide(p.ID, p.source, func(cluster string) (seen Observation) {
				if observed != nil {
					seen = observed(p.ID, cluster)
				}
				return seen
			}, now)
			// The first of equal decisions is kept, since only that says why clusters were left out.
			if p.Decision == nil || !sameOutcome(p.Decision, next) {
				p.Decision, p.Rendering = next, next.Render()
				changedIn.Insert(p.ID.Namespace)
			}
		}
	}
	return changedIn.Len() > 0
}

// isFinal reports whether the decision waits neither for other templates nor for its copies.
func (p *Planned) isFinal() bool {
	return p.Decision != nil && !IsFailure(p.Scheduled().Reason) &&
		!slices.ContainsFunc(p.Works, func(o Work) bool { return o.Role == placement.RoleEvicted || o.Role == placement.RoleRemoving })
}

func sameOutcome(a, b *Decision) bool {
	if a.Status == nil || b.Status == nil {
		return a.Status == b.Status
	}
	return a.Scheduled().Reason == b.Scheduled().Reason && equality.Semantic.DeepEqual(a.Status.Clusters, b.Status.Clusters) &&
		slices.Equal(a.Status.Dependencies, b.Status.Dependencies)
}

func mayBeDependency(id ID) bool {
	return id.Group == "" && slices.Contains(kinds.DependencyKinds(), id.Kind)
}
