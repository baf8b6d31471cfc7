package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
)

// lookupInterval is how often a copy of Karmada's that could not be read is tried again.
const lookupInterval = 10 * time.Second

// Adoption is what is known of Karmada's copies of one template.
type Adoption struct {
	// Allowed is whether they may be taken over. If not, a copy on a converted cluster only keeps the template from being placed.
	Allowed bool
	// Converted are the clusters that came from Karmada. They may have a copy even if the policy does not select them.
	Converted sets.Set[string]
	// Unjoined are the clusters that have a KubernetesCluster and are not in the fleet, sorted by name.
	Unjoined []match.Traits
	// Lookups are by cluster. A cluster that has yet to be listed has none.
	Lookups map[string]Lookup

	// waits is set in place of all else, by a caller that cannot read the members.
	waits string
}

// StoredAdoption returns an Adoption that waits as the stored decision does, or nil if that does not wait for Karmada's copies.
func StoredAdoption(status *placement.PlacementStatus) *Adoption {
	scheduled := meta.FindStatusCondition(status.Conditions, placement.ConditionScheduled)
	// The other checks share the reason, and end by themselves.
	if scheduled == nil || scheduled.Reason != ReasonChecking || IsPlaced(status) || !strings.Contains(scheduled.Message, "Karmada") {
		return nil
	}
	return &Adoption{waits: scheduled.Message}
}

// Lookup says whether a cluster has Karmada's copy of a template.
type Lookup struct {
	// Found and Claim come from a list. Copy is set once the copy has been read too.
	Found bool
	Claim placement.Reference
	Copy  *unstructured.Unstructured
	// Failure says why the cluster could not be listed, or the copy not be read.
	Failure string
}

// KarmadaClaim returns the policy that one of Karmada's copies names, or the zero value.
func KarmadaClaim(obj metav1.Object) placement.Reference {
	annotations := obj.GetAnnotations()
	if name := annotations["propagationpolicy.karmada.io/name"]; name != "" {
		return placement.Reference{Kind: policy.KindPropagationPolicy, Name: name}
	}
	if name := annotations["clusterpropagationpolicy.karmada.io/name"]; name != "" {
		return placement.Reference{Kind: policy.KindClusterPropagationPolicy, Name: name}
	}
	return placement.Reference{}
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
	for _, p := range d.MatchingPolicies {
		for _, lookup := range d.template.Karmada.Lookups {
			if lookup.Claim == p.ID.reference() {
				return &lookup.Claim
			}
		}
	}
	return nil
}

// continueFromKarmada makes Karmada's copies the starting point of the decision, as if skein had placed them. A fresh placement would move
// replicas, since it depends on the template's UID and on today's capacity. It reports false if the decision has to wait. p may be nil.
func (d *decider) continueFromKarmada(p *Policy) bool {
	d.Status.Basis.UnselectedKarmadaClusters = nil
	if d.template.Karmada == nil || p == nil || p.propagation == nil {
		return true
	}
	// Later decisions correct the shares, for a cluster that had no KubernetesCluster at the first.
	first := !IsPlaced(d.previous)
	if !first && !p.propagation.rules.Divides() {
		return true
	}
	wait := func(why string) bool {
		d.Status.Policy = new(p.ID.reference())
		d.freeze(ReasonChecking, why)
		d.Status.Basis.UnselectedKarmadaClusters = d.unselectedKarmadaClusters(p)
		if edit, err := EditOf(d.template.Unstructured); err == nil { // An edit during the wait counts for a lazy policy.
			d.Status.Basis.Edit = cmp.Or(d.Status.Basis.Edit, edit)
		}
		return false
	}
	if first {
		if why := d.whyAdoptionWaits(p); why != "" {
			return wait(why)
		}
	}
	found := copies{}
	for _, cluster := range d.clusters {
		switch lookup := d.template.Karmada.Lookups[cluster.Name]; {
		case !lookup.Found || !cluster.placeholder && !p.propagation.mayPlaceOn(&cluster.Traits):
		case lookup.Copy != nil:
			found[cluster.Name] = d.placedLike(cluster.Name, lookup.Copy, p.propagation.rules.Divides())
		case first && lookup.Failure != "":
			d.recheckAt(d.now.Add(lookupInterval))
			return wait(fmt.Sprintf("it is placed when Karmada's copy on %s can be read: %s", cluster.Name, lookup.Failure))
		case first: // The list has only just ended.
			d.recheckAt(d.now.Add(time.Second))
			return wait("it is placed when Karmada's copies have been read")
		}
	}
	switch {
	case first && len(found) > 0:
		if why := d.whyAdoptionWouldMove(p, found); why != "" {
			return wait(why)
		}
		d.assumePlaced(p, found)
	case !first && d.keepsTotal(found):
		maps.Copy(d.copies, found)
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
	maps.Copy(d.copies, found)
	basis := &d.Status.Basis
	basis.Spec, basis.Placement, basis.Rules, basis.Reschedule = p.propagation.PropagationSpec, p.propagation.digest, currentRules, d.rescheduleToken(p)
	if workload := d.templateWorkload(); workload != nil {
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
