package registries

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
)

// These keep a status small, with many clusters too.
const (
	maxMessage = 2000
	maxFaults  = 5
	maxNames   = 20
	// maxNote characters of any width fit the 1 KiB of an Event.
	maxNote = 256
)

// verdict is a condition with no type or time.
type verdict struct {
	ok              bool
	reason, message string
}

func failed(reason, message string) verdict { return verdict{reason: reason, message: message} }

func (p *plan) status(cached *catalog.Catalog, b backends) search.ResourceRegistryStatus {
	status := search.ResourceRegistryStatus{Conditions: slices.Clone(p.Status.Conditions), Clusters: int32(p.clusters), Indexed: p.indexed(b), AcceptedSpec: p.accepted}
	var faults []verdict
	for _, gvk := range slices.SortedFunc(maps.Keys(p.selection), catalog.CompareKinds) {
		standings := append(cached.Kind(gvk).Standings(p.selection[gvk]), p.refusals[gvk]...)
		slices.SortStableFunc(standings, func(a, b catalog.Standing) int { return strings.Compare(a.Cluster, b.Cluster) })
		kind, found := kindStatus(kindOf(gvk), standings)
		status.Kinds, faults = append(status.Kinds, kind), append(faults, found...)
	}

	valid, synced, backend := verdict{ok: true, reason: "Valid"}, syncVerdict(faults), p.backendVerdict(b, status.Indexed)
	switch {
	case p.deleting():
		synced = backend
	case p.invalid != nil && p.accepted == nil:
		valid = failed(reasonInvalid, p.invalid.Error())
		synced, backend = failed(reasonInvalid, "it selects nothing"), failed(reasonInvalid, "its documents, if it has any, are left as they are")
	case p.invalid != nil:
		valid = failed(reasonInvalid, p.invalid.Error()+"; status.acceptedSpec stays in effect until that is corrected")
	case len(p.slips) > 0:
		synced = slipVerdict(p.slips[0], synced)
	case p.noFleet:
		synced = failed(reasonNoClusters, "the hub has found no cluster since it started, so it purges nothing; join one, or check --cluster-namespace")
	case p.clusters == 0:
		synced = failed(reasonNoClusters, "targetCluster selects no cluster")
	}
	ready := verdict{ok: true, reason: "Ready"}
	for _, v := range []verdict{backend, synced, valid} {
		if !v.ok && (ready.ok || v.reason != catalog.ReasonSyncing) {
			ready = v
		}
	}
	p.set(&status, search.ConditionReady, ready)
	p.set(&status, search.ConditionValid, valid)
	p.set(&status, search.ConditionSynced, synced)
	p.set(&status, search.ConditionBackendReady, backend)
	return status
}

// slipVerdict blames no edit while the members may still show that it is right.
func slipVerdict(s slip, synced verdict) verdict {
	if s.pending || s.reason == reasonUnknownKind && synced.reason == catalog.ReasonSyncing {
		return failed(catalog.ReasonSyncing, "the edit is being checked against the clusters")
	}
	return failed(s.reason, s.message+", so what the edit would drop is kept; correct it, or make the additions and the removals in two edits")
}

// warning returns the condition Ready if it has just begun to blame an edit.
func (p *plan) warning(status search.ResourceRegistryStatus) *metav1.Condition {
	was, is := meta.FindStatusCondition(p.Status.Conditions, search.ConditionReady), meta.FindStatusCondition(status.Conditions, search.ConditionReady)
	blames := p.invalid != nil || len(p.slips) > 0 && is.Reason == p.slips[0].reason
	if !blames || was != nil && was.Message == is.Message {
		return nil
	}
	return is
}

func (p *plan) set(status *search.ResourceRegistryStatus, name string, v verdict) {
	condition := metav1.Condition{
		Type: name, Status: metav1.ConditionFalse, Reason: v.reason, ObservedGeneration: p.Generation,
		Message: strings.ToValidUTF8(fmt.Sprintf("%.*s", maxMessage, v.message), "?"),
	}
	if v.ok {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// kindStatus counts a cluster by the worst of its namespaces.
func kindStatus(kind search.Kind, standings []catalog.Standing) (status search.KindStatus, faults []verdict) {
	name := kind.APIVersion + " " + kind.Kind
	in := map[catalog.State]sets.Set[string]{catalog.Synced: {}, catalog.Stale: {}, catalog.Missing: {}, catalog.NotServed: {}}
	for _, s := range standings {
		in[s.State].Insert(s.Cluster)
		if s.State == catalog.Stale || s.State == catalog.Missing {
			faults = append(faults, failed(s.Reason, fmt.Sprintf("%s: %s", name, s)))
		}
	}
	if len(faults) == 0 && len(in[catalog.Synced]) == 0 {
		faults = append(faults, failed(reasonUnknownKind, fmt.Sprintf("no selected cluster serves %s with a watch; check the spelling, or install its CRD", name)))
	}
	first := func(clusters sets.Set[string]) []string { return sets.List(clusters)[:min(len(clusters), maxNames)] }
	return search.KindStatus{
		Kind: kind, Synced: int32(len(in[catalog.Synced].Difference(in[catalog.Stale].Union(in[catalog.Missing])))),
		Stale: first(in[catalog.Stale].Difference(in[catalog.Missing])), Missing: first(in[catalog.Missing]), NotServed: first(in[catalog.NotServed]),
	}, faults
}

// syncVerdict puts what needs someone's attention before what only takes time.
func syncVerdict(faults []verdict) verdict {
	if len(faults) == 0 {
		return verdict{ok: true, reason: "Synced"}
	}
	syncing := func(v verdict) bool { return v.reason == catalog.ReasonSyncing }
	urgent := slices.DeleteFunc(slices.Clone(faults), syncing)
	waiting := slices.DeleteFunc(faults, func(v verdict) bool { return !syncing(v) })
	faults = slices.Concat(urgent, waiting)
	var messages []string
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		messages = append(messages, fault.message)
	}
	if len(faults) > maxFaults {
		messages = append(messages, fmt.Sprintf("And %d more", len(faults)-maxFaults))
	}
	return failed(faults[0].reason, strings.Join(messages, ". "))
}
