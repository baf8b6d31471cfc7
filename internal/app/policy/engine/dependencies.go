package engine

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// need is how much the templates that refer to this one need it on a cluster.
type need int

const (
	// kept is for a referrer whose copy is frozen, or on its way out.
	kept need = iota + 1
	// paused is for one that is suspended there.
	paused
	wanted
)

// serveReferrers adds the clusters of the templates that have this one as a dependency.
func (d *decider) serveReferrers() {
	d.needs = map[string]need{}
	var overwrite, preserve bool
	for referrer := range d.referrers[d.id] {
		status := d.decisions[referrer]
		dormant := isDormant(status)
		overwrite, preserve = overwrite || status.Basis.Overwrite, preserve || status.Basis.Preserve
		for _, c := range status.Clusters {
			switch {
			case c.Role == placement.RoleAvoided || d.Cluster(c.Name) == nil:
			case c.Role != placement.RolePlaced || dormant:
				d.needs[c.Name] = max(d.needs[c.Name], kept)
			case suspended(status.Basis.Spec, c.Name):
				d.needs[c.Name] = max(d.needs[c.Name], paused)
			default:
				d.needs[c.Name] = wanted
			}
		}
	}

	for name, c := range d.copies {
		if c.Role == placement.RoleDependency && d.needs[name] == 0 {
			c.Role = placement.RoleRemoving
		}
	}
	for name, n := range d.needs {
		switch c := d.copies[name]; {
		case n == kept && (c == nil || c.Role == placement.RoleAvoided): // There is no copy to keep.
		case c == nil:
			d.copies[name] = &placement.Copy{Name: name, Role: placement.RoleDependency, Preserve: preserve}
		case c.Role != placement.RolePlaced:
			*c = placement.Copy{Name: name, Role: placement.RoleDependency, TaintedSince: c.TaintedSince, Record: c.Record, Preserve: preserve}
		}
	}
	if d.spec == nil && len(d.needs) > 0 {
		d.Status.Basis.Overwrite, d.Status.Basis.Preserve = d.overwrites(overwrite), preserve
	}
	orphan := len(d.holders()) > 0 || len(d.needs) == 0 && (d.previous.Policy != nil || isDormant(d.previous))
	if d.Status.Policy == nil && d.spec == nil && !orphan {
		d.conclude(true, ReasonDependency, "")
	}
}

// declare also keeps the earlier dependencies while a copy that is not being updated may refer to them.
func (d *decider) declare(dependencies []kinds.Dependency) {
	var refs []placement.Reference
	for _, dependency := range dependencies {
		refs = append(refs, placement.Reference(dependency))
	}
	for name, c := range d.copies {
		if c.Role == placement.RoleEvicted || c.Role == placement.RolePlaced && suspended(d.spec.PropagationSpec, name) {
			refs = append(refs, d.previous.Dependencies...)
			break
		}
	}
	slices.SortFunc(refs, func(a, b placement.Reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	d.Status.Dependencies = slices.Compact(refs)
}

// isDormant reports whether no policy is being carried out for a template.
func isDormant(status *placement.PlacementStatus) bool {
	scheduled := meta.FindStatusCondition(status.Conditions, placement.ConditionScheduled)
	return scheduled != nil && slices.Contains([]string{ReasonOrphaned, ReasonLazy, ReasonOtherScheduler, ReasonMissingOverride}, scheduled.Reason)
}

func suspended(spec *policy.PropagationSpec, cluster string) bool {
	if spec == nil || spec.Suspension == nil {
		return false
	}
	some := spec.Suspension.DispatchingOnClusters
	return spec.Suspension.Dispatching || some != nil && slices.Contains(some.ClusterNames, cluster)
}
