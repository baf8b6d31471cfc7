package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// maxUnknowns is how many unknown clusters a message gives.
const maxUnknowns = 5

// Refusal says why an edit that has no invalid field is not in force.
type Refusal struct{ Reason, Message string }

// admit returns the policy as it is in force: as written, or with its last valid form. last is the one in force until now, or nil.
func (w *World) admit(written, last *Policy) *Policy {
	var held form
	if last != nil && last.Spec != nil {
		held = last.form
	} else if written.stored != nil && !equality.Semantic.DeepEqual(written.stored, written.Spec) {
		held, _ = newForm(written.ID, written.stored) // One that is not valid has no spec, and is passed over.
	}
	if held.Spec == nil {
		return written
	}
	inForce := *written
	if len(written.Invalid) == 0 {
		wasRefused := written.storedRefusal || last != nil && last.Refused != nil && equality.Semantic.DeepEqual(last.written.Spec, written.Spec)
		if inForce.Refused = w.refusal(held.Spec, written.Spec, wasRefused); inForce.Refused == nil {
			return written
		}
	}
	inForce.form, inForce.written = held, written
	return &inForce
}

// admitAgain puts the edits in force that were refused for a cluster which the fleet now has.
func (w *World) admitAgain() {
	for _, id := range w.refused.UnsortedList() {
		w.SetPolicy(w.policies[id].written)
	}
}

// refusal takes an edit for a typo if it brings in a cluster that does not exist, and takes something from one that does.
// An edit that only adds the name of a cluster to come is no typo, nor is one that only drops a cluster.
// One that was refused stays so while the loser is away, or has lost its labels.
func (w *World) refusal(lastSpec, nextSpec *policy.ValidSpec, wasRefused bool) *Refusal {
	last, next := targetsOf(lastSpec), targetsOf(nextSpec)
	unknowns := w.newUnknowns(last, next)
	if len(unknowns) == 0 {
		return nil
	}
	clusters := w.traitsWith(last.names())
	before, after := last.counts(clusters), next.counts(clusters)
	var losers []string
	placeable := nextSpec.Propagation == nil
	for n, cluster := range clusters {
		placeable = placeable || after[n][placing] > 0
		for p := range purposes {
			if after[n][p] < before[n][p] {
				losers = append(losers, cluster.Name)
				break
			}
		}
	}
	// With no fleet, as when its Secrets cannot be found, there is no telling who loses.
	if len(losers) == 0 && len(w.clusters) > 0 && !wasRefused {
		return nil
	}
	r := &Refusal{Reason: ReasonUnknownCluster, Message: fmt.Sprintf(
		"%s. The edit also changes what applies to %s, so the last valid form holds. Correct it, join the cluster, or leave the cluster out until this edit is in force",
		strings.Join(unknowns[:min(len(unknowns), maxUnknowns)], "; "), cmp.Or(Abridge(losers, len(losers), 3), "the fleet"),
	)}
	if !placeable {
		r.Reason = ReasonNoClusterFit
	}
	return r
}

// traitsWith returns those of the fleet, and of more clusters that are known by name alone.
func (w *World) traitsWith(names sets.Set[string]) (clusters []*match.Traits) {
	for _, c := range w.clusters {
		clusters = append(clusters, &c.Traits)
	}
	for _, name := range slices.DeleteFunc(sets.List(names), func(name string) bool { return w.Cluster(name) != nil }) {
		clusters = append(clusters, &match.Traits{Name: name})
	}
	return clusters
}
