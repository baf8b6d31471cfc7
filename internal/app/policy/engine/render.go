package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/override"
)

// Copy is a template as rendered for a cluster. Clusters with the same result share it, so it must not be changed.
type Copy struct {
	// Object is nil if Err is set, which then comes from the last of Steps.
	Object *unstructured.Unstructured
	Err    error
	Steps  []Step

	// These cache intermediate results during rendering.
	selecting map[bool][]MatchingPolicy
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

	opts override.Options
}

// OverrideFailure says why the overrides keep a cluster's copy from being written, or returns "". invalid comes from State.InvalidOverrides.
func (r *Rendering) OverrideFailure(cluster string, invalid []placement.Reference) string {
	if err := r.Copies[cluster].Err; err != nil {
		return err.Error()
	}
	if len(invalid) > 0 {
		return fmt.Sprintf("the %s %s, which has changed this template's copies, is no longer valid", invalid[0].Kind, invalid[0].Name)
	}
	return ""
}

func (w *State) prepareRendering(d *Decision, template *Template, subject match.Subject) {
	d.template, d.overrides = template.Unstructured, w.overrides.Candidates(subject)
	d.overriding = override.Options{Schema: w.schemas[subject.GVK], FromFile: template.FromFile}
}

// RenderStored renders the copies that a Placement lists, with no new decision. template is nil for a quota's.
func (w *State) RenderStored(id ID, template *Template, stored *placement.PlacementStatus) *Rendering {
	d := &decider{State: w, id: id, previous: stored, copies: copies{}}
	d.Status, d.replicasPath = &placement.PlacementStatus{}, stored.Basis.ReplicasPath
	if quota := w.QuotaOf(id); quota != nil {
		d.placeQuota(quota)
	} else if template != nil {
		w.prepareRendering(&d.Decision, template, match.SubjectOf(template.Unstructured))
	}
	for _, c := range stored.Clusters {
		if w.Cluster(c.Name) != nil {
			d.Works = append(d.Works, d.orderFor(&c))
		}
	}
	return d.Render()
}

// Render applies the overrides to the template for each cluster. It needs no lock on the State.
func (d *Decision) Render() *Rendering {
	r := &Rendering{Copies: make(map[string]*Copy, len(d.Works)), opts: d.overriding}
	bases := map[variant]*Copy{}
	for _, o := range d.Works {
		switch {
		case o.Role != placement.RolePlaced && o.Role != placement.RoleDependency:
		case d.given[o.Cluster.Name] != nil:
			r.Copies[o.Cluster.Name] = &Copy{Object: d.given[o.Cluster.Name]}
		case d.template != nil:
			render := func(v variant) *Copy {
				if bases[v] == nil {
					bases[v] = d.base(v)
				}
				return r.checkTypes(r.override(r.override(bases[v], d.overrides, false, o.Cluster), d.overrides, true, o.Cluster))
			}
			v := variant{replicas: max(ptr.Deref(o.Replicas, -1), ptr.Deref(o.RaiseTo, -1)), completions: ptr.Deref(o.Completions, -1)}
			c := render(v)
			// An override may replace a field that the hub has defaulted, so a failure is retried with those fields kept.
			if v.hubDefaults = true; c.Err != nil {
				c = render(v)
			}
			r.Copies[o.Cluster.Name] = c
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

// RenderFrom is Render for another form of the template.
func (d *Decision) RenderFrom(template *unstructured.Unstructured) *Rendering {
	other := *d
	other.template = template
	return other.Render()
}

// variant is how a copy differs from its template before the overrides. A count of -1 is left as it is.
type variant struct {
	replicas, completions int32
	hubDefaults           bool
}

func (d *Decision) base(v variant) *Copy {
	obj := kinds.Strip(d.template)
	if !v.hubDefaults {
		kinds.DropHubDefaults(obj, d.template)
	}
	if v.replicas >= 0 {
		kinds.SetReplicas(obj, d.replicasPath, v.replicas)
	}
	if v.completions >= 0 {
		kinds.SetCompletions(obj, v.completions)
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
	subject, selecting := match.SubjectOf(c.Object), []MatchingPolicy{}
	for _, p := range candidates {
		if precision := match.Best(p.Selectors, subject); precision != match.None && (p.ID.Namespace != "") == namespaced {
			selecting = append(selecting, MatchingPolicy{p, precision})
		}
	}
	slices.SortFunc(selecting, func(a, b MatchingPolicy) int {
		return cmp.Or(cmp.Compare(a.Precision, b.Precision), strings.Compare(a.ID.Name, b.ID.Name))
	})
	if c.selecting == nil {
		c.selecting = map[bool][]MatchingPolicy{}
	}
	c.selecting[namespaced] = selecting
}

// step applies a rule. The result is shared by all clusters that have had the same earlier rules applied.
func (r *Rendering) step(from *Copy, p MatchingPolicy, rule *overrideRule) *Copy {
	if to := from.next[rule]; to != nil {
		return to
	}
	to := &Copy{Object: from.Object.DeepCopy()}
	outcome, err := override.Apply(to.Object, rule.overriders, r.opts)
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

// checkTypes fails a finished copy in which an override has left a value of the wrong type.
func (r *Rendering) checkTypes(c *Copy) *Copy {
	if c.Err != nil || !slices.ContainsFunc(c.Steps, func(step Step) bool { return len(step.WrongTypes) > 0 }) {
		return c
	}
	outcomes := make([]override.Outcome, len(c.Steps))
	for n, step := range c.Steps {
		outcomes[n] = step.Outcome
	}
	if n, err := override.CheckTypes(c.Object, outcomes, r.opts); err != nil {
		return &Copy{Err: fmt.Errorf("%s: %s: %w", c.Steps[n].Policy, c.Steps[n].Rule, err), Steps: c.Steps[:n+1]}
	}
	return c
}

func include(ids *[]ID, id ID) {
	if !slices.Contains(*ids, id) {
		*ids = append(*ids, id)
	}
}
