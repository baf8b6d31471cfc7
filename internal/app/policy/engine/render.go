package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/override"
	"github.com/skein/skein/internal/app/policy/schedule"
)

// Copy is a template as a cluster is to have it. Clusters that get the same one share it, so nobody may change it.
type Copy struct {
	// Object is nil if Err is set, which then comes from the last of Steps.
	Object *unstructured.Unstructured
	Err    error
	Steps  []Step

	// These save work while the copies are rendered.
	selecting map[bool][]Contender
	next      map[*overrideRule]*Copy
}

// Step is one rule of an override policy that has run.
type Step struct {
	Policy ID
	// Rule is its path in the policy's spec.
	Rule string
	override.Outcome
}

// Rendering is the copies of one decision.
type Rendering struct {
	// Copies is by cluster. It has those that are placed or needed, even if they are held.
	Copies map[string]*Copy
	// Matched are the override policies that select the template, and Applied those that have a rule for one of its clusters.
	Matched, Applied []ID
	Notes            []string
}

// Render needs no lock on the world.
func (d *Decision) Render() *Rendering {
	r := &Rendering{Copies: make(map[string]*Copy, len(d.Orders))}
	bases, completions := map[[2]int64]*Copy{}, d.completions()
	for _, o := range d.Orders {
		switch {
		case o.Role != placement.RolePlaced && o.Role != placement.RoleDependency:
		case d.given[o.Cluster.Name] != nil:
			r.Copies[o.Cluster.Name] = &Copy{Object: d.given[o.Cluster.Name]}
		case d.template != nil:
			size := [2]int64{-1, -1}
			if o.Replicas != nil {
				size[0] = int64(*o.Replicas)
			}
			if completions != nil {
				size[1] = completions[o.Cluster.Name]
			}
			if bases[size] == nil {
				bases[size] = d.base(size[0], size[1])
			}
			clusterWide := r.override(bases[size], d.overrides, false, o.Cluster)
			r.Copies[o.Cluster.Name] = r.override(clusterWide, d.overrides, true, o.Cluster)
		}
	}
	for _, c := range r.Copies {
		c.selecting, c.next = nil, nil
	}
	for _, ids := range []*[]ID{&r.Matched, &r.Applied} {
		slices.SortFunc(*ids, ID.Compare)
	}
	slices.Sort(r.Notes)
	r.Notes = slices.Compact(r.Notes)
	return r
}

// completions apportions those of a Job whose replicas are divided, and otherwise returns nil.
func (d *Decision) completions() map[string]int64 {
	if d.template == nil || !d.divided {
		return nil
	}
	count, has := kinds.Completions(d.template)
	if !has {
		return nil
	}
	weights := map[string]int64{}
	for _, o := range d.Orders {
		if o.Role == placement.RolePlaced && o.Replicas != nil {
			weights[o.Cluster.Name] = max(int64(*o.Replicas), 1)
		}
	}
	return schedule.Apportion(int64(count), weights, d.template.GetUID())
}

// base takes -1 to leave a count as it is.
func (d *Decision) base(replicas, completions int64) *Copy {
	obj := kinds.Strip(d.template)
	if replicas >= 0 {
		kinds.SetReplicas(obj, int32(replicas))
	}
	if completions >= 0 {
		kinds.SetCompletions(obj, int32(completions))
	}
	return &Copy{Object: obj}
}

// override runs the policies of one scope that select c, from the loosest to the most specific and then by name.
func (r *Rendering) override(c *Copy, candidates []*Policy, namespaced bool, cluster *Cluster) *Copy {
	if c.Err != nil || len(candidates) == 0 {
		return c
	}
	if c.selecting[namespaced] == nil {
		c.findSelecting(candidates, namespaced)
	}
	for _, p := range c.selecting[namespaced] {
		include(&r.Matched, p.ID)
		for n := range p.rules {
			if rule := &p.rules[n]; c.Err == nil && rule.clusters.Matches(&cluster.Traits) {
				include(&r.Applied, p.ID)
				c = r.step(c, p, rule)
			}
		}
	}
	return c
}

func (c *Copy) findSelecting(candidates []*Policy, namespaced bool) {
	subject, selecting := match.SubjectOf(c.Object), []Contender{}
	for _, p := range candidates {
		if precision := match.Best(p.Selectors, subject); precision != match.None && (p.ID.Namespace != "") == namespaced {
			selecting = append(selecting, Contender{p, precision})
		}
	}
	slices.SortFunc(selecting, func(a, b Contender) int {
		return cmp.Or(cmp.Compare(a.Precision, b.Precision), strings.Compare(a.ID.Name, b.ID.Name))
	})
	if c.selecting == nil {
		c.selecting = map[bool][]Contender{}
	}
	c.selecting[namespaced] = selecting
}

// step runs a rule once for all the clusters that have come the same way.
func (r *Rendering) step(from *Copy, p Contender, rule *overrideRule) *Copy {
	if to := from.next[rule]; to != nil {
		return to
	}
	to := &Copy{Object: from.Object.DeepCopy()}
	outcome, err := override.Apply(to.Object, rule.overriders)
	if err != nil {
		to.Object, to.Err = nil, fmt.Errorf("%s: %s: %w", p.ID, rule.path, err)
	}
	for _, note := range outcome.Notes {
		r.Notes = append(r.Notes, fmt.Sprintf("%s: %s: %s", p.ID, rule.path, note))
	}
	to.Steps = append(slices.Clip(from.Steps), Step{Policy: p.ID, Rule: rule.path, Outcome: outcome})
	if from.next == nil {
		from.next = map[*overrideRule]*Copy{}
	}
	from.next[rule] = to
	return to
}

func include(ids *[]ID, id ID) {
	if !slices.Contains(*ids, id) {
		*ids = append(*ids, id)
	}
}
