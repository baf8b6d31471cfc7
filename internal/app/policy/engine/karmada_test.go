package engine_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
)

// karmadaHas gives the template the copies of the clusters that have been listed. A nil doc is a cluster with no copy.
func karmadaHas(template doc, byCluster map[string]doc, changes ...func(*engine.Adoption)) step {
	return func(h *hub) {
		adoption := &engine.Adoption{Allowed: true, Lookups: map[string]engine.Lookup{}}
		for name, d := range byCluster {
			if adoption.Lookups[name] = (engine.Lookup{}); d != nil {
				adoption.Lookups[name] = engine.Lookup{Found: true, Claim: engine.KarmadaClaim(d.object()), Copy: d.object()}
			}
		}
		for _, change := range changes {
			change(adoption)
		}
		h.templates[engine.IDOf(template.object())].Karmada = adoption
	}
}

func TestKarmadasPlacementIsKept(t *testing.T) {
	has := func(a, b, c doc) step { return karmadaHas(web(0), map[string]doc{"a": a, "b": b, "c": c}) }
	adopted := has(nil, nil, nil)
	claimed := web(2).meta("annotations: {propagationpolicy.karmada.io/name: old}")
	batch := func(parallelism, completions string) doc {
		return manifest("batch/v1", "Job", "batch").spec("parallelism: " + parallelism + ", completions: " + completions + ", template: {spec: {" + podSpec + "}}")
	}
	scenarios{
		"a tie, until the replicas change": {
			set(pp("p", evenly), web(4)), has(web(1), web(2), web(1)), settlesAt("web: a=1 b=2 c=1"),
			adopted, settlesAt("web: a=1 b=2 c=1"), set(web(6)), settlesAt("web: a=2 b=2 c=2"),
		},
		"shares by room":   {set(pp("p", byRoom), web(6)), has(nil, web(5), web(1)), settlesAt("web: b=5 c=1")},
		"a spread":         {set(pp("p", oneCluster), web(2)), has(nil, nil, web(2)), settlesAt("web: c=2")},
		"the term in use":  {set(pp("p", aThenB), web(2)), has(nil, web(2), nil), settlesAt("web @second: b=2")},
		"the claim":        {set(pp("p", on("a"), "priority: 9"), pp("old", on("b")), web(2)), has(nil, claimed, nil), settlesAt("web by old: b=2")},
		"a lazy policy":    {set(web(2), pp("p", lazy, on("a"))), has(web(2), nil, nil), settlesAt("web: a=2")},
		"above its quota":  {set(quota("overall: {cpu: 1}"), pp("p", on("a")), web(2)), has(web(2), nil, nil), settlesAt("web: a=2")},
		"no copy anywhere": {set(pp("p", evenly), web(4)), adopted, settlesAt("web: a=2 b=1 c=1")},
		"a Job's completions": {
			set(pp("p", evenly, "resourceSelectors: [{apiVersion: batch/v1, kind: Job}]"), batch("4", "9")),
			karmadaHas(batch("0", "0"), map[string]doc{"a": batch("1", "2"), "b": batch("3", "7"), "c": nil}), next("batch: a=1{completions=2} b=3{completions=7}"),
		},
		"a cluster that has not been listed": {
			set(pp("p", evenly), web(4)), karmadaHas(web(0), map[string]doc{"a": web(1), "c": web(1)}), settlesAt("web Checking:"), statusContains("have been listed"), rechecks(0),
			has(web(1), web(2), web(1)), settlesAt("web: a=1 b=2 c=1"),
		},
		"one that is not selected need not be": {set(pp("p", on("a")), web(2)), karmadaHas(web(0), map[string]doc{"a": web(2)}), settlesAt("web: a=2")},
		"a copy that is scaled before its adoption": {
			set(pp("p", byRoom), web(5)), has(web(3), web(2), nil), settlesAt("web: a=3 b=2"), karmadaHas(web(0), map[string]doc{"b": web(8)}), settlesAt("web: a=3 b=2"),
		},
		"what a lazy policy has held back": {
			set(pp("p", lazy, on("a")), web(2)), adopted, settlesAt("web AwaitingEdit:"), after(1), set(web(3)), adopted, settlesAt("web: a=3"),
		},
		"a template that is corrected to the copies' total": {
			set(pp("p", evenly), web(4)), remove(cluster("c")), has(web(2), web(3), nil), settlesAt("web: a=2 b=2"),
			set(web(5)), karmadaHas(web(0), map[string]doc{"b": web(3)}), settlesAt("web: a=2 b=3"),
		},
		"a lazy policy's template that is edited during the wait": {
			set(pp("p", lazy, on("a")), web(2)), karmadaHas(web(0), nil), settlesAt("web Checking:"), after(1), set(web(3)), adopted, settlesAt("web: a=3"),
		},
		"a cluster that joins late": {
			remove(cluster("b")), set(pp("p", evenly), web(4)), has(web(1), nil, web(1)), settlesAt("web: a=2 c=2"),
			set(cluster("b")), has(web(1), web(2), web(1)), settlesAt("web: a=1 b=2 c=1"),
		},
	}.run(t, clusters("a", "b", "c")...)
}

func TestNothingIsPlacedBesideACopyOfKarmadas(t *testing.T) {
	has := func(byCluster map[string]doc, changes ...func(*engine.Adoption)) step {
		return karmadaHas(web(0), byCluster, changes...)
	}
	none, onB := map[string]doc{"a": nil, "b": nil}, map[string]doc{"a": nil, "b": web(2)}
	converted := func(name string) func(*engine.Adoption) {
		return func(a *engine.Adoption) { a.Converted = sets.New(name) }
	}
	lookupOfB := func(lookup engine.Lookup) func(*engine.Adoption) {
		return func(a *engine.Adoption) { a.Lookups["b"] = lookup }
	}
	unjoined := func(a *engine.Adoption) { a.Unjoined = []match.Traits{{Name: "c"}} }
	claimed := web(2).meta("annotations: {propagationpolicy.karmada.io/name: old}")
	tainted := cluster("b").spec("taints: [{key: own, effect: NoExecute}]")
	job := manifest("batch/v1", "Job", "batch").spec("template: {spec: {" + podSpec + "}}")
	noFlag := func(a *engine.Adoption) { a.Allowed = false }
	anywhere, onlyA, waits := set(pp("p", oneCluster), web(2)), set(pp("p", on("a")), web(2)), settlesAt("web Checking:")
	scenarios{
		"a selected cluster has not joined": {
			anywhere, has(none, unjoined), waits, statusContains("a copy on c: join that cluster"),
			set(cluster("c")), has(map[string]doc{"a": nil, "b": nil, "c": web(2)}), settlesAt("web: c=2"),
		},
		"one that is not selected has not": {onlyA, has(none, unjoined), settlesAt("web: a=2")},
		"a converted one has not":          {onlyA, has(none, unjoined, converted("c")), waits},
		"a converted one is down":          {set(cluster("b").down("Unknown")), onlyA, has(map[string]doc{"a": nil}, converted("b")), waits, statusContains("b: the cluster is not ready")},
		"a list fails":                     {anywhere, has(none, lookupOfB(engine.Lookup{Failure: "forbidden"})), waits, statusContains("b: forbidden"), rechecks(0)},
		"a copy has not been read":         {anywhere, has(none, lookupOfB(engine.Lookup{Found: true})), waits, rechecks(1)},
		"a copy cannot be read":            {anywhere, has(none, lookupOfB(engine.Lookup{Found: true, Failure: "broken"})), waits, statusContains("broken"), rechecks(10)},
		"the copy's cluster is not selected": {
			onlyA, has(onB), waits, statusContains("Karmada has a copy on b, which"), set(pp("p", on("b"))), settlesAt("web: b=2"),
		},
		"it is listed last after a restart": {
			onlyA, has(onB), waits, has(map[string]doc{"a": nil}), waits, has(none, lookupOfB(engine.Lookup{Failure: "forbidden"})), waits,
			has(onB), waits, has(none), settlesAt("web: a=2"),
		},
		"it leaves the fleet": {
			set(cluster("c")), onlyA, has(map[string]doc{"a": nil, "c": web(2)}), waits,
			remove(cluster("c")), has(none, unjoined), waits, has(none, unjoined), statusContains("a copy on c: join that cluster"), has(none), settlesAt("web: a=2"),
		},
		"the policy that the copy names is missing": {
			anywhere, has(map[string]doc{"a": nil, "b": claimed}), waits, statusContains("PropagationPolicy shop/old, which is missing"),
			set(pp("old", on("b"))), settlesAt("web by old: b=2"),
		},
		"a taint would evict the copy": {
			set(tainted), anywhere, has(onB), waits, statusContains("would leave at once, since it is evicted for"),
			set(cluster("b")), settlesAt("web: b=2"),
		},
		"a taint would evict a Job": {
			set(tainted, pp("p", oneCluster, "resourceSelectors: [{apiVersion: batch/v1, kind: Job}]"), job), karmadaHas(job, map[string]doc{"a": nil, "b": job}), settlesAt("batch Checking:"),
		},
		"a taint, and an override that is missing": {set(tainted, pp("p", oneCluster, "dependentOverrides: [o]"), web(2)), has(onB), waits},
		"the template has too few replicas": {
			set(pp("p", evenly), web(1)), has(map[string]doc{"a": web(3), "b": web(2)}), waits, statusContains("give the template 5"),
		},
		"the copies are in two terms": {set(pp("p", aThenB), web(2)), has(map[string]doc{"a": web(2), "b": web(2)}), waits, statusContains("a copy on b")},
		"a lazy policy has gained a cluster": {
			set(pp("p", lazy), web(2)), has(onB), waits, statusContains("no copy on a"), set(pp("p", lazy, on("b"))), settlesAt("web: b=2"),
		},
		"without the flag":              {anywhere, has(onB, noFlag, converted("b")), waits, statusContains("--adopt-karmada"), has(onB), settlesAt("web: b=2")},
		"without the flag, and no copy": {onlyA, has(map[string]doc{"b": nil}, noFlag, converted("b")), settlesAt("web: a=2")},
	}.run(t, clusters("a", "b")...)
}
