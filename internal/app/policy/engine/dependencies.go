package engine

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// need says what the templates that refer to a dependency require of it on one cluster. The highest value wins.
type need int

const (
	// kept means that the dependency stays as it is, for a referrer that is frozen or being removed.
	kept need = iota + 1
	// paused means that the referrer is suspended on the cluster.
	paused
	wanted
)

// referrersNeeds returns the clusters on which other templates need this one as a dependency, and whether any of them overwrites existing
// objects or preserves its copies.
func (d *decider) referrersNeeds() (needs map[string]need, overwrite, preserve bool) {
	needs = map[string]need{}
	for referrer := range d.referrers[d.id] {
		status := d.decisions[referrer]
		inactive := isInactive(status) || status.Basis.Spec != nil && !status.Basis.Spec.PropagateDeps
		overwrite, preserve = overwrite || status.Basis.Overwrite, preserve || status.Basis.Preserve
		for _, c := range status.Clusters {
			switch {
			case c.Role == placement.RoleAvoided || d.Cluster(c.Name) == nil:
			case c.Role != placement.RolePlaced || inactive:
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

// placeForReferrers places this template on the clusters where other templates need it as a dependency.
func (d *decider) placeForReferrers() {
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
		return len(d.placedCopies()) > 0 || len(d.needs) == 0 && (d.previous.Policy != nil || isInactive(d.previous))
	}
	if d.Status.Policy == nil && d.spec == nil && !orphan() {
		d.setScheduled(true, ReasonDependency, "")
	}
}

// setDependencies records the template's dependencies. It keeps the earlier ones while a copy that is not being updated may refer to them.
// Without propagateDeps, those that were sent earlier stay for as long as the template refers to them.
func (d *decider) setDependencies(dependencies []kinds.Dependency) {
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

// isInactive reports whether no policy is being applied to a template.
func isInactive(status *placement.PlacementStatus) bool {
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
