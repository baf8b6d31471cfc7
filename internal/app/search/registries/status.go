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
	maxMessage  = 2000
	maxProblems = 5
	maxNames    = 20
	// maxNote characters of any width fit the 1 KiB of an Event.
	maxNote = 256
)

const reasonNotPublished = "NotPublished"

// conditionValue is a condition with no type or time.
type conditionValue struct {
	ok              bool
	reason, message string
}

func failed(reason, message string) conditionValue {
	return conditionValue{reason: reason, message: message}
}

func (p *plan) status(cached *catalog.Catalog, b backends, published conditionValue) search.ResourceRegistryStatus {
	status := search.ResourceRegistryStatus{Conditions: slices.Clone(p.Status.Conditions), Clusters: int32(p.clusters), Indexed: p.indexed(b), LastValid: p.lastValid}
	var problems []conditionValue
	for _, gvk := range slices.SortedFunc(maps.Keys(p.selection), catalog.CompareKinds) {
		sources := append(cached.Kind(gvk).SourceStatuses(p.selection[gvk]), p.refusals[gvk]...)
		slices.SortStableFunc(sources, func(a, b catalog.SourceStatus) int { return strings.Compare(a.Cluster, b.Cluster) })
		kind, found := kindStatus(kindOf(gvk), sources)
		status.Kinds, problems = append(status.Kinds, kind), append(problems, found...)
	}

	valid, synced, backend := conditionValue{ok: true, reason: "Valid"}, syncedCondition(problems), p.backendCondition(b, status.Indexed)
	switch {
	case p.deleting():
		synced = backend
	case p.invalid != nil && p.lastValid == nil:
		valid = failed(reasonInvalid, p.invalid.Error())
		synced, backend = failed(reasonInvalid, "it selects nothing"), failed(reasonInvalid, "its documents, if it has any, are left as they are")
	case p.invalid != nil:
		valid = failed(reasonInvalid, p.invalid.Error()+"; status.lastValid stays in effect until that is corrected")
	case len(p.unmatchedEdits) > 0:
		synced = unmatchedEditCondition(p.unmatchedEdits[0], synced)
	case p.noFleet:
		synced = failed(reasonNoClusters, "the hub has not found its clusters since it started, so it purges nothing; join one, or check --cluster-namespace and the providers' flags")
	case p.clusters == 0:
		synced = failed(reasonNoClusters, "targetCluster selects no cluster")
	}
	ready := conditionValue{ok: true, reason: "Ready"}
	for _, v := range []conditionValue{published, backend, synced, valid} {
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

// unmatchedEditCondition reports Syncing, rather than an error, while members that have not answered may still match the edit.
func unmatchedEditCondition(s unmatchedEdit, synced conditionValue) conditionValue {
	if s.pending || s.reason == reasonUnknownKind && synced.reason == catalog.ReasonSyncing {
		return failed(catalog.ReasonSyncing, "the edit is being checked against the clusters")
	}
	return failed(s.reason, s.message+", so what the edit would drop is kept; correct it, or make the additions and the removals in two edits")
}

// warning returns the Ready condition if it newly reports a problem with an edit, and otherwise nil.
func (p *plan) warning(status search.ResourceRegistryStatus) *metav1.Condition {
	was, is := meta.FindStatusCondition(p.Status.Conditions, search.ConditionReady), meta.FindStatusCondition(status.Conditions, search.ConditionReady)
	badEdit := p.invalid != nil || len(p.unmatchedEdits) > 0 && is.Reason == p.unmatchedEdits[0].reason
	if !badEdit || was != nil && was.Message == is.Message {
		return nil
	}
	return is
}

func (p *plan) set(status *search.ResourceRegistryStatus, name string, v conditionValue) {
	condition := metav1.Condition{
		Type: name, Status: metav1.ConditionFalse, Reason: v.reason, ObservedGeneration: p.Generation,
		Message: strings.ToValidUTF8(fmt.Sprintf("%.*s", maxMessage, v.message), "?"),
	}
	if v.ok {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// kindStatus summarises a kind's sources. A cluster has the worst state of its namespaces.
func kindStatus(kind search.Kind, sources []catalog.SourceStatus) (status search.KindStatus, problems []conditionValue) {
	name := kind.APIVersion + " " + kind.Kind
	in := map[catalog.State]sets.Set[string]{catalog.Synced: {}, catalog.Stale: {}, catalog.Missing: {}, catalog.NotServed: {}}
	for _, s := range sources {
		in[s.State].Insert(s.Cluster)
		if s.State == catalog.Stale || s.State == catalog.Missing {
			problems = append(problems, failed(s.Reason, fmt.Sprintf("%s: %s", name, s)))
		}
	}
	if len(problems) == 0 && len(in[catalog.Synced]) == 0 {
		problems = append(problems, failed(reasonUnknownKind, fmt.Sprintf("no selected cluster serves %s with a watch; check the spelling, or install its CRD", name)))
	}
	first := func(clusters sets.Set[string]) []string { return sets.List(clusters)[:min(len(clusters), maxNames)] }
	return search.KindStatus{
		Kind: kind, Synced: int32(len(in[catalog.Synced].Difference(in[catalog.Stale].Union(in[catalog.Missing])))),
		Stale: first(in[catalog.Stale].Difference(in[catalog.Missing])), Missing: first(in[catalog.Missing]), NotServed: first(in[catalog.NotServed]),
	}, problems
}

// syncedCondition lists errors before sources that are only syncing.
func syncedCondition(problems []conditionValue) conditionValue {
	if len(problems) == 0 {
		return conditionValue{ok: true, reason: "Synced"}
	}
	syncing := func(v conditionValue) bool { return v.reason == catalog.ReasonSyncing }
	urgent := slices.DeleteFunc(slices.Clone(problems), syncing)
	waiting := slices.DeleteFunc(problems, func(v conditionValue) bool { return !syncing(v) })
	problems = slices.Concat(urgent, waiting)
	var messages []string
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		messages = append(messages, problem.message)
	}
	if len(problems) > maxProblems {
		messages = append(messages, fmt.Sprintf("And %d more", len(problems)-maxProblems))
	}
	return failed(problems[0].reason, strings.Join(messages, ". "))
}
