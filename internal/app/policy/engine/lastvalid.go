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

// Rejection says why an edit is not in force although it passes validation.
type Rejection struct{ Reason, Message string }

// effectivePolicy returns the policy as written, or with its last valid spec if the edit is invalid or refused. last is the policy that was in
// force until now, or nil.
func (w *State) effectivePolicy(written, last *Policy) *Policy {
	var held compiledSpec
	if last != nil && last.Spec != nil {
		held = last.compiledSpec
	} else if written.stored != nil && !equality.Semantic.DeepEqual(written.stored, written.Spec) {
		held, _ = compileSpec(written.ID, written.stored) // One that is not valid has no spec, and is ignored.
	}
	if held.Spec == nil {
		return written
	}
	inForce := *written
	if len(written.Invalid) == 0 {
		wasRefused := written.storedRejection || last != nil && last.Refused != nil && equality.Semantic.DeepEqual(last.written.Spec, written.Spec)
		if inForce.Refused = w.rejection(held.Spec, written.Spec, wasRefused); inForce.Refused == nil {
			return written
		}
	}
	inForce.compiledSpec, inForce.written = held, written
	return &inForce
}

// retryRefused checks the refused edits again, since the clusters that they name may have joined.
func (w *State) retryRefused() {
	for _, id := range w.refused.UnsortedList() {
		w.SetPolicy(w.policies[id].written)
	}
}

// rejection treats an edit as a typo if it newly names a cluster that does not exist, and also takes something from a cluster that does. An edit
// that only adds a future cluster, or only drops a cluster, is accepted. A refused edit stays refused while the affected cluster is absent or
// has lost its labels.
func (w *State) rejection(lastSpec, nextSpec *policy.ValidSpec, wasRefused bool) *Rejection {
	last, next := targetsOf(lastSpec), targetsOf(nextSpec)
	unknowns := w.newUnknowns(last, next)
	if len(unknowns) == 0 {
		return nil
	}
	clusters := w.traitsWith(last.names())
	before, after := last.counts(clusters), next.counts(clusters)
	var affected []string
	placeable := nextSpec.Propagation == nil
	for n, cluster := range clusters {
		placeable = placeable || after[n][placing] > 0
		for p := range purposes {
			if after[n][p] < before[n][p] {
				affected = append(affected, cluster.Name)
				break
			}
		}
	}
	// With no clusters at all, as when their Secrets cannot be found, the edit's effect is unknown, so it is refused.
	if len(affected) == 0 && len(w.clusters) > 0 && !wasRefused {
		return nil
	}
	r := &Rejection{Reason: ReasonUnknownCluster, Message: fmt.Sprintf(
		"%s. The edit also changes what applies to %s, so the last valid spec stays in effect. Correct it, join the cluster, or leave the cluster out until this edit is in force",
		strings.Join(unknowns[:min(len(unknowns), maxUnknowns)], "; "), cmp.Or(TruncateList(affected, len(affected), 3), "the fleet"),
	)}
	if !placeable {
		r.Reason = ReasonNoClusterFit
	}
	return r
}

// traitsWith returns the traits of the fleet's clusters, and name-only traits for the other names.
func (w *State) traitsWith(names sets.Set[string]) (clusters []*match.Traits) {
	for _, c := range w.clusters {
		clusters = append(clusters, &c.Traits)
	}
	for _, name := range slices.DeleteFunc(sets.List(names), func(name string) bool { return w.Cluster(name) != nil }) {
		clusters = append(clusters, &match.Traits{Name: name})
	}
	return clusters
}
