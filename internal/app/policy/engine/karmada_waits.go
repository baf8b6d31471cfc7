package engine

import (
	"fmt"
	"slices"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// WaitsForKarmada reports whether a template's first placement would wait even if the copies that were found had been read.
func (w *State) WaitsForKarmada(id ID, template *Template) bool {
	d := &decider{State: w, id: id, template: template, subject: match.SubjectOf(template.Unstructured), previous: &placement.PlacementStatus{}}
	if last := w.decisions[id]; last != nil && !IsPlaced(last) {
		d.previous = last
	}
	p := d.claim()
	return p != nil && p.propagation != nil && d.whyAdoptionWaits(p) != ""
}

// mayPlaceOn reports whether one of the affinity terms selects the cluster.
func (p *propagation) mayPlaceOn(cluster *match.Traits) bool {
	return slices.ContainsFunc(p.terms, func(t term) bool { return t.Mismatch(cluster) == "" })
}

// unselectedKarmadaClusters returns the clusters outside p that have Karmada's copy, or had one and cannot be asked now.
func (d *decider) unselectedKarmadaClusters(p *Policy) (names []string) {
	adoption := d.template.Karmada
	for _, cluster := range d.clusters {
		lookup, listed := adoption.Lookups[cluster.Name]
		unknown := !listed || lookup.Failure != ""
		if lookup.Found && !p.propagation.mayPlaceOn(&cluster.Traits) || unknown && d.hadUnselectedCopy(cluster.Name) {
			names = append(names, cluster.Name)
		}
	}
	for _, cluster := range adoption.Unjoined {
		if d.hadUnselectedCopy(cluster.Name) {
			names = append(names, cluster.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (d *decider) hadUnselectedCopy(cluster string) bool {
	return slices.Contains(d.previous.Basis.UnselectedKarmadaClusters, cluster)
}

// whyAdoptionWaits says why a first placement could start a second copy beside one of Karmada's, or returns "".
func (d *decider) whyAdoptionWaits(p *Policy) (why string) {
	const unknown = "it is placed when it is known whether Karmada has a copy on %s: %s"
	adoption := d.template.Karmada
	if adoption.waits != "" {
		return adoption.waits
	}
	mustBeKnown := func(cluster string, selected bool) bool {
		return adoption.Converted.Has(cluster) || adoption.Allowed && (selected || d.hadUnselectedCopy(cluster))
	}
	for _, cluster := range adoption.Unjoined {
		if mustBeKnown(cluster.Name, p.propagation.mayPlaceOn(&cluster)) {
			return fmt.Sprintf(unknown, cluster.Name, "join that cluster, or delete its KubernetesCluster")
		}
	}
	needs, _, _ := d.referrersNeeds()
	for _, cluster := range d.clusters {
		selected := cluster.placeholder || p.propagation.mayPlaceOn(&cluster.Traits)
		switch lookup, listed := adoption.Lookups[cluster.Name]; {
		case lookup.Found && !adoption.Allowed:
			return fmt.Sprintf("Karmada has a copy on %s; to take it over, stop Karmada and start skein hub with --adopt-karmada", cluster.Name)
		case lookup.Found && d.lacksPolicy(lookup.Claim):
			return fmt.Sprintf("Karmada's copy on %s belongs to %s, which is missing or not valid; apply that policy, or take its name off the copy's annotations",
				cluster.Name, PolicyID(lookup.Claim.Kind, d.id.Namespace, lookup.Claim.Name))
		// Karmada also sends dependencies and Namespaces to clusters that their own policy does not select.
		case lookup.Found && !selected && needs[cluster.Name] == 0 && d.id.GroupKind != namespaceKind:
			return fmt.Sprintf("Karmada has a copy on %s, which %s does not select; correct the cluster's labels or the policy, or delete that copy", cluster.Name, p.ID)
		case lookup.Found || !mustBeKnown(cluster.Name, selected):
		case lookup.Failure != "":
			return fmt.Sprintf(unknown, cluster.Name, lookup.Failure)
		case !listed && !cluster.Ready():
			return fmt.Sprintf(unknown, cluster.Name, "the cluster is not ready")
		case !listed: // This names no cluster, so that the Placement is not written again as each list ends.
			why = "it is placed when Karmada's copies have been listed"
		}
	}
	return why
}

// lacksPolicy reports whether a claim, which may be zero, names a policy that cannot hold it. Another policy would take the template for good.
func (d *decider) lacksPolicy(claim placement.Reference) bool {
	p := d.policies[PolicyID(claim.Kind, d.id.Namespace, claim.Name)]
	return claim.Name != "" && (p == nil || p.propagation == nil)
}
