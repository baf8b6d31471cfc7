package engine

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/app/policy/kinds"
)

// Planned is the outcome for one template.
type Planned struct {
	ID ID
	*Decision
	*Rendering
	// Missing are the dependencies that are not among the templates.
	Missing []ID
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

// Plan decides about the templates, of which no two may have one ID, and the quotas. It has an entry for each, sorted, whose
// Status is nil if it goes nowhere. Where templates compete for room or for a quota, they are served in that order.
func (w *State) Plan(templates []*unstructured.Unstructured, now time.Time) []Planned {
	given := make(map[ID]*Template, len(templates))
	for _, obj := range templates {
		given[IDOf(obj)] = &Template{Unstructured: obj}
		w.SetCRD(obj)
	}
	for _, quotas := range w.quotas {
		for id := range quotas {
			given[QuotaCopies(id)] = nil
		}
	}
	plan := make([]Planned, 0, len(given))
	for id := range given {
		plan = append(plan, Planned{ID: id})
	}
	slices.SortFunc(plan, func(a, b Planned) int { return a.ID.Compare(b.ID) })

	// A plan contacts no member, and assumes that each copy is as its Placement says.
	asStored := func(string) Observation { return Observation{Known: true} }
	for _, dependencies := range []bool{false, true} {
		for n := range plan {
			if p := &plan[n]; mayBeDependency(p.ID) == dependencies {
				p.Decision = w.Decide(p.ID, given[p.ID], asStored, now)
				p.Rendering = p.Render()
			}
		}
	}
	for n, p := range plan {
		if p.Status == nil {
			continue
		}
		for _, ref := range p.Status.Dependencies {
			if id := p.ID.Dependency(ref); given[id] == nil {
				plan[n].Missing = append(plan[n].Missing, id)
			}
		}
	}
	return plan
}

func mayBeDependency(id ID) bool {
	return id.Group == "" && slices.Contains(kinds.DependencyKinds(), id.Kind)
}
