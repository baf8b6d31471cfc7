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

// referrersNeeds returns where the templates that have this one as a dependency need it, and whether one of them overwrites or preserves.
func (d *decider) referrersNeeds() (needs map[string]need, overwrite, preserve bool) {
	needs = map[string]need{}
	for referrer := range d.referrers[d.id] {
		status := d.decisions[referrer]
		dormant := isDormant(status) || status.Basis.Spec != nil && !status.Basis.Spec.PropagateDeps
		overwrite, preserve = overwrite || status.Basis.Overwrite, preserve || status.Basis.Preserve
		for _, c := range status.Clusters {
			switch {
			case c.Role == placement.RoleAvoided || d.Cluster(c.Name) == nil:
			case c.Role != placement.RolePlaced || dormant:
				needs[c.Name] = max(needs[c.Name], kept)
			case suspended(status.Basis.Spec, c.Name):
				needs[c.Name] = max(needs[c.Name], paused)
			default:
				needs[c.Name] = wanted
			}
		}
	}
	return needs, overwrite, preserve
}

// serveReferrers adds the clusters of the templates that have this one as a dependency.
func (d *decider) serveReferrers() {
	var overwrite, preserve bool
	d.needs, overwrite, preserve = d.referrersNeeds()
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
	orphan := func() bool {
		return len(d.holders()) > 0 || len(d.needs) == 0 && (d.previous.Policy != nil || isDormant(d.previous))
	}
	if d.Status.Policy == nil && d.spec == nil && !orphan() {
		d.conclude(true, ReasonDependency, "")
	}
}

// declare also keeps the earlier dependencies while a copy that is not being updated may refer to them.
// Without propagateDeps, those that were sent earlier stay for as long as the template refers to them.
func (d *decider) declare(dependencies []kinds.Dependency) {
	var refs []placement.Reference
	for _, dependency := range dependencies {
		if ref := placement.Reference(dependency); d.spec.PropagateDeps || slices.Contains(d.previous.Dependencies, ref) {
			refs = append(refs, ref)
		}
	}
	if len(refs) > 0 && !d.spec.PropagateDeps {
		d.note("its policy no longer sets propagateDeps, so its dependencies stay as they are, and go to no other cluster")
	}
	for name, c := range d.copies {
		if c.Role == placement.RoleEvicted || c.Role == placement.RoleRetained || c.Role == placement.RolePlaced && suspended(d.spec.PropagationSpec, name) {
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
	return scheduled != nil && slices.Contains([]string{ReasonOrphaned, ReasonLazy, ReasonOtherScheduler, ReasonMissingOverride, ReasonRestoring}, scheduled.Reason)
}

func suspended(spec *policy.PropagationSpec, cluster string) bool {
	if spec == nil || spec.Suspension == nil {
		return false
	}
	some := spec.Suspension.DispatchingOnClusters
	return spec.Suspension.Dispatching || some != nil && slices.Contains(some.ClusterNames, cluster)
}
