package engine_test

import "testing"

const suspendedOnA = "suspension: {dispatchingOnClusters: {clusterNames: [a]}}"

func TestWorks(t *testing.T) {
	const preserves, overwrites = "preserveResourcesOnDeletion: true", "conflictResolution: Overwrite"
	conflict := func(value string) doc {
		return web(1).meta("annotations: {work.karmada.io/conflict-resolution: " + value + "}")
	}
	scenarios{
		"the annotation overwrites": {set(pp("p"), conflict("overwrite")), settlesAt("web overwrites: a=1 b=1")},
		"the annotation aborts":     {set(pp("p", overwrites), conflict("abort")), settlesAt("web: a=1 b=1")},
		"a misspelt one too":        {set(pp("p", overwrites), conflict("Overwrite!")), settlesAt("web: a=1 b=1"), statusContains("counts as abort")},
		"preserved when dropped":    {set(pp("p", preserves)), settle, set(pp("p", preserves, on("a"))), next("web: a=1 b/Release"), settlesAt("web: a=1")},
		"preserved as an orphan":    {set(pp("p", preserves)), settle, remove(pp("p")), settle, remove(web(0)), next("web TemplateGone: a/Release b/Release")},
		"suspension lets deletion":  {set(pp("p")), settle, set(pp("p", "suspension: {dispatching: true}", on("b"))), next("web: a/Delete b=1/Suspended")},
		"removal waits": {
			set(pp("p")), settle, set(cluster("b").down("False")), remove(web(0)), settlesAt("web TemplateGone: b/Removing/Waiting"),
			set(cluster("b")), next("web TemplateGone: b/Delete"), settlesAt(""),
		},
		"a cluster that returns is cleaned": {set(pp("p", evenly)), settle, remove(cluster("a")), settlesAt("web: a/Left b=1"), set(cluster("a")), next("web: a/Delete b=1")},
		"or keeps a duplicate":              {set(pp("p")), settle, remove(cluster("a")), settle, set(cluster("a")), next("web: a=1 b=1")},
		"or is forgotten":                   {set(pp("p")), settle, remove(cluster("a")), settle, rechecks(7 * 24 * 3600), after(7 * 24 * 3600), settlesAt("web: b=1")},
		"also of a deleted template": {
			set(pp("p")), settle, remove(cluster("a")), remove(web(0)), settlesAt("web TemplateGone: a/Left"), set(cluster("a")), next("web TemplateGone: a/Delete"), settlesAt(""),
		},
		"an orphan remembers it":       {set(pp("p", on("a"))), settle, remove(pp("p")), remove(cluster("a")), settlesAt("web Orphaned: a/Left")},
		"a missing record":             {set(pp("p")), settle, blank("a"), blank("c"), settlesAt("web: a=1/Waiting b=1")},
		"and a typo":                   {set(pp("p")), settle, blank("a"), set(pp("p", on("typo"))), settlesAt("web NoClusterFit: a=1/Waiting b=1")},
		"an override is awaited":       {set(pp("p", "dependentOverrides: [o]"), cop("o", labels("c"))), settlesAt("web MissingOverride:"), set(op("o", labels("o"))), settlesAt("web: a=1{by=o} b=1{by=o}")},
		"and nothing moves without it": {set(pp("p", on("a"))), settle, set(pp("p", on("b"), "dependentOverrides: [o]")), settlesAt("web MissingOverride: a=1/Held")},
	}.run(t, cluster("a"), cluster("b"), web(1))
}

func TestDependencies(t *testing.T) {
	const api = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: api}]"
	second := func(spec ...string) step { return set(deployment("api", 1), pp("api", api, withDeps).spec(spec...)) }
	scenarios{
		"they follow":            {settlesAt("web: a=1; conf Dependency: a")},
		"also when late":         {remove(conf()), settlesAt("web: a=1"), set(conf()), next("web: a=1; conf Dependency: a")},
		"from its namespace":     {remove(conf()), set(conf().meta("namespace: bank")), settlesAt("web: a=1")},
		"overridden":             {set(op("o", configMaps, labels("o"))), settlesAt("web: a=1; conf Dependency: a{by=o}")},
		"the union":              {second(on("b")), set(pp("own", configMaps, on("c"))), settlesAt("api: b=1; web: a=1; conf by own: a b c")},
		"with the last referrer": {second(on("a")), settle, remove(web(0)), settlesAt("api: a=1; conf Dependency: a")},
		"and after it": {
			settle, remove(web(0)), next("web TemplateGone: a/Delete; conf Dependency: a/Held"), next("conf Dependency: a/Delete"), settlesAt(""),
		},
		"or with the reference": {settle, set(web(1).spec("template: {spec: {volumes: null}}")), next("web: a=1; conf Dependency: a/Delete")},
		"they inherit": {
			second(on("a"), "conflictResolution: Overwrite, preserveResourcesOnDeletion: true"), settlesAt("api overwrites: a=1; web: a=1; conf overwrites Dependency: a"),
			remove(conf()), next("api overwrites: a=1; web: a=1; conf TemplateGone: a/Release"),
		},
		"unless they have a policy": {second(on("a"), "conflictResolution: Overwrite"), set(pp("own", configMaps, on("a"))), settlesAt("api overwrites: a=1; web: a=1; conf by own: a")},
		"suspended with all referrers": {
			set(pp("p", withDeps, on("a, b"), suspendedOnA)), settlesAt("web: a=1/Suspended b=1; conf Dependency: a/Suspended b"),
			second(on("a")), settlesAt("api: a=1; web: a=1/Suspended b=1; conf Dependency: a b"),
		},
		"needed where their own policy is evicted": {
			set(cluster("a", drained), pp("p", withDeps, on("a"), tolerates("{operator: Exists}")), pp("own", configMaps, tolerates("{operator: Exists, tolerationSeconds: 60}"))),
			settle, after(60), settlesAt("web: a=1; conf by own: a b c"), statusContains("has run out"),
		},
		"frozen with an orphan": {set(op("o", labels("o"))), settle, remove(pp("p")), remove(op("o")), settlesAt("web Orphaned: a=1/Held; conf Dependency: a/Held")},
		"and for a missing override": {
			set(op("o", labels("o")), pp("p", withDeps, on("a"), "dependentOverrides: [o]")), settle, remove(op("o")), settlesAt("web MissingOverride: a=1/Held; conf Dependency: a/Held"),
		},
	}.run(t, append(clusters("a", "b", "c"), web(1), conf(), pp("p", withDeps, on("a")))...)
}
