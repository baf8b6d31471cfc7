package engine

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/schedule"
)

// templateWorkload returns nil if the template has no replicas that can be read.
func (d *decider) templateWorkload() *kinds.Workload {
	if workload, err := kinds.WorkloadOf(d.template.Unstructured, d.scalePaths[d.subject.GVK]); err == nil {
		return workload
	}
	return nil
}

func (all copies) replicas() (sum int64) {
	for _, c := range all {
		sum += int64(ptr.Deref(c.Replicas, 0))
	}
	return sum
}

// keepsTotal reports whether the shares still add up with those of Karmada's copies. If somebody has scaled one, the others must not make up for that.
func (d *decider) keepsTotal(found copies) bool {
	placed, workload := d.placedCopies(), d.templateWorkload()
	before := placed.replicas()
	maps.Copy(placed, found)
	return placed.replicas() == before || workload != nil && placed.replicas() == int64(workload.Replicas)
}

// whyAdoptionWouldMove tries the first decision, and says why it must wait, or returns "". A copy that is dropped before it has been adopted
// would never be deleted. A copy that a lazy policy adds may be a change that Karmada has held back.
func (d *decider) whyAdoptionWouldMove(p *Policy, found copies) string {
	trial := *d
	trial.Status, trial.copies, trial.spec, trial.Divided = d.Status.DeepCopy(), d.copies.clone(), p.propagation, p.propagation.rules.Divides()
	trial.assumePlaced(p, found.clone())
	workload, _, err := trial.interpret()
	if err != nil {
		return "" // The decision reports it.
	}
	if trial.schedule(workload, d.rescheduleToken(p)); len(trial.chosen) == 0 {
		return ""
	}
	needs, _, _ := d.referrersNeeds()
	for _, cluster := range d.clusters {
		name, has := cluster.Name, found[cluster.Name] != nil
		chosen := slices.ContainsFunc(trial.chosen, func(s schedule.Share) bool { return s.Cluster == name })
		switch {
		case has == chosen, needs[name] > 0: // A dependency is adopted for its referrers.
		case has && (d.id.GroupKind == namespaceKind || kinds.Finished(d.template.Karmada.Lookups[name].Copy) != ""):
		case chosen && p.propagation.ActivationPreference != policy.LazyActivation:
		case trial.Divided && workload != nil && !d.runsOnce && !trial.autoscaled && found.replicas() != int64(workload.Replicas):
			return fmt.Sprintf("Karmada's copies have %d replicas and the template has %d, which would change their clusters; give the template %[1]d until they are adopted",
				found.replicas(), workload.Replicas)
		case has:
			return fmt.Sprintf("Karmada has a copy on %s, which %s would leave at once, since %s; correct the cluster or the policy, or delete that copy", name, p.ID, trial.Rejected[name])
		default:
			return fmt.Sprintf("Karmada has no copy on %s, where the lazy %s would make one; take that cluster or activationPreference out of the policy", name, p.ID)
		}
	}
	return ""
}
