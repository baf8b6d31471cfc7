package engine_test

import "testing"

func TestOverrideOrder(t *testing.T) {
	tag := func(suffix string) string {
		return "overriders: {imageOverrider: [{component: Tag, operator: add, value: " + suffix + "}]}"
	}
	const onlyA, broken = "targetCluster: {clusterNames: [a]}", "overriders: {plaintext: [{operator: remove, path: /spec/nothing}]}"
	scenarios{
		"cluster-wide first":      {set(op("a", tag("-op")), cop("z", byName, tag("-cop"))), settlesAt("web: a=1{image=app:1-cop-op}")},
		"the most specific last":  {set(op("a", byName, tag("-name")), op("b", byLabels, tag("-labels")), op("c", tag("-all"))), settlesAt("web: a=1{image=app:1-all-labels-name}")},
		"then by name":            {set(op("c", tag("-c")), op("b", deployments, tag("-b")), op("a", tag("-a"))), settlesAt("web: a=1{image=app:1-a-b-c}")},
		"rules in order":          {set(cluster("b"), op("o", "overrideRules: [{"+tag("-x")+"}, {"+onlyA+", "+tag("-w")+"}, {"+tag("-z")+"}]")), settlesAt("web: a=1{image=app:1-x-w-z} b=1{image=app:1-x-z}")},
		"after the replicas":      {set(op("o", "overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 7}]}")), settlesAt("web: a=1{replicas=7}")},
		"one cluster fails":       {set(cluster("b"), op("o", onlyA, broken), op("z", tag("-z"))), settlesAt("web: a=1{failed} b=1{image=app:1-z}")},
		"edited and deleted":      {set(op("o", tag("-x"))), settle, set(op("o", tag("-z"))), next("web: a=1{image=app:1-z}"), remove(op("o")), next("web: a=1")},
		"deleted with the policy": {set(op("o", tag("-x"))), settle, remove(op("o")), remove(pp("p")), next("web Orphaned: a=1/Held")},
		"matched against the cluster-wide result": {
			set(cluster("b"), cop("c", onlyA, labels("c")), op("o", "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {by: c}}}]", tag("-o"))),
			settlesAt("web: a=1{by=c image=app:1-o} b=1"),
		},
	}.run(t, cluster("a"), web(1), pp("p"))
}
