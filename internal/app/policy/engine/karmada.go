package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// lookupInterval is how often a cluster that could not be asked for Karmada's copy is asked again.
const lookupInterval = 10 * time.Second

// Lookup is a cluster's answer to whether it has Karmada's copy of a template.
type Lookup struct {
	// Copy is nil if it has none. Failure says why that is not known.
	Copy    *unstructured.Unstructured
	Failure string
}

// IsPlaced reports whether a decision, which may be nil, has chosen any cluster.
func IsPlaced(status *placement.PlacementStatus) bool {
	return status != nil && slices.ContainsFunc(status.Clusters, func(c placement.Copy) bool {
		return c.Role == placement.RolePlaced || c.FormerRole == placement.RolePlaced
	})
}

// karmadaClaim returns the policy that Karmada's copies name, if it still selects the template. A claim sticks in Karmada too, so that need
// not be the best one.
func (d *decider) karmadaClaim() *placement.Reference {
	if d.template.Karmada == nil || IsPlaced(d.previous) {
		return nil
	}
	annotations := map[string]string{
		policy.KindPropagationPolicy: "propagationpolicy.karmada.io/name", policy.KindClusterPropagationPolicy: "clusterpropagationpolicy.karmada.io/name",
	}
	for _, p := range d.MatchingPolicies {
		for _, found := range d.template.Karmada {
			if found.Copy != nil && found.Copy.GetAnnotations()[annotations[p.ID.Kind]] == p.ID.Name {
				return new(p.ID.reference())
			}
		}
	}
	return nil
}

// continueFromKarmada makes Karmada's copies the starting point of the decision, as if skein had placed them. A fresh placement would move
// replicas, since it depends on the template's UID and on today's capacity. It reports false if the decision has to wait. p may be nil.
func (d *decider) continueFromKarmada(p *Policy) bool {
	if d.template.Karmada == nil || p == nil || p.propagation == nil {
		return true
	}
	// Later decisions correct the shares, for a cluster that had not joined or lacked its labels at the first.
	first := !IsPlaced(d.previous)
	if !first && !p.propagation.rules.Divides() {
		return true
	}
	found := copies{}
	for _, cluster := range d.clusters {
		lookup, asked := d.template.Karmada[cluster.Name]
		switch {
		case !cluster.placeholder && !slices.ContainsFunc(p.propagation.terms, func(t term) bool { return t.Mismatch(&cluster.Traits) == "" }):
		case lookup.Copy != nil:
			found[cluster.Name] = d.placedLike(cluster.Name, lookup.Copy, p.propagation.rules.Divides())
		case first && (!asked || lookup.Failure != ""):
			d.Status.Policy = new(p.ID.reference())
			d.freeze(ReasonChecking, fmt.Sprintf("it is placed when it is known whether Karmada has a copy on %s: %s", cluster.Name, cmp.Or(lookup.Failure, "the cluster is not ready")))
			d.recheckAt(d.now.Add(lookupInterval))
			return false
		}
	}
	maps.Copy(d.copies, found)
	if first && len(found) > 0 {
		d.assumePlaced(p, found)
	}
	return true
}

// placedLike returns the entry that renders as existing does.
func (d *decider) placedLike(cluster string, existing *unstructured.Unstructured, divided bool) *placement.Copy {
	c := &placement.Copy{Name: cluster, Role: placement.RolePlaced, Started: d.runsOnce}
	if workload, err := kinds.WorkloadOf(existing, d.scalePaths[d.subject.GVK]); err == nil && workload != nil {
		c.Replicas = &workload.Replicas
	}
	all, _ := kinds.Completions(d.template.Unstructured)
	if share, has := kinds.Completions(existing); has && divided && share != all {
		c.Completions = &share
	}
	return c
}

// assumePlaced replaces the previous decision by one in which p has placed the copies.
func (d *decider) assumePlaced(p *Policy, found copies) {
	basis := &d.Status.Basis
	basis.Spec, basis.Placement, basis.Rules, basis.Reschedule = p.propagation.PropagationSpec, p.propagation.digest, currentRules, d.rescheduleToken(p)
	if workload, err := kinds.WorkloadOf(d.template.Unstructured, d.scalePaths[d.subject.GVK]); err == nil && workload != nil {
		basis.Replicas, basis.Request = &workload.Replicas, workload.Request
	}
	previous := *d.previous
	previous.Clusters = nil
	for _, c := range d.copies.sorted() {
		previous.Clusters = append(previous.Clusters, *c)
	}
	for _, t := range p.propagation.terms {
		if !slices.ContainsFunc(found.sorted(), func(c *placement.Copy) bool { return t.Mismatch(&d.Cluster(c.Name).Traits) != "" }) {
			d.Status.Affinity = t.name
			break
		}
	}
	previous.Basis, previous.Affinity = *basis, d.Status.Affinity
	d.previous = &previous
}
