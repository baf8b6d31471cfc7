package engine_test

import (
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

// karmadaHas gives the template the answers of the clusters that were asked. A nil doc is a cluster with no copy.
func karmadaHas(template doc, byCluster map[string]doc) step {
	return func(h *hub) {
		answers := map[string]engine.Lookup{}
		for name, d := range byCluster {
			if answers[name] = (engine.Lookup{}); d != nil {
				answers[name] = engine.Lookup{Copy: d.object()}
			}
		}
		h.templates[engine.IDOf(template.object())].Karmada = answers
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
		"a cluster that has not answered": {
			set(pp("p", evenly), web(4)), karmadaHas(web(0), map[string]doc{"a": web(1), "c": web(1)}), settlesAt("web Checking:"), statusContains("a copy on b"), rechecks(10),
			has(web(1), web(2), web(1)), settlesAt("web: a=1 b=2 c=1"),
		},
		"one that is not selected need not answer": {set(pp("p", on("a")), web(2)), karmadaHas(web(0), map[string]doc{"a": web(2)}), settlesAt("web: a=2")},
		"a cluster that joins late": {
			remove(cluster("b")), set(pp("p", evenly), web(4)), has(web(1), nil, web(1)), settlesAt("web: a=2 c=2"),
			set(cluster("b")), has(web(1), web(2), web(1)), settlesAt("web: a=1 b=2 c=1"),
		},
	}.run(t, clusters("a", "b", "c")...)
}
