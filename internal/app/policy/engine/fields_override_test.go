package engine_test

import "strings"

func overrideCases(override maker) fieldCases {
	const plain, labelled = "web: a=4", "web: a=4{by=p}"
	toA := set(pp("p", on("a")))
	all := fieldCases{
		"metadata.name":        differs(labels("p"), "j", "web: a=4{by=o}", "z", labelled).inMetadata("name: $").given(toA, set(override("o", labels("o")))),
		"metadata.labels":      noEffect(labels("p"), "labels: {k: $}", labelled).given(toA),
		"metadata.annotations": noEffect(labels("p"), "annotations: {skein.dev/reschedule: $}", labelled).given(toA),
	}
	if namespaced(override("p")) {
		all["metadata.namespace"] = differs(labels("p"), "shop", labelled, "bank", plain).inMetadata("namespace: $").given(toA)
	}
	all.nest("spec.resourceSelectors", labels("p")+", resourceSelectors: [{%}]", selectorCases(override("p"), labelled, plain, toA))

	targets := affinityCases("web: a=4{by=p} b=4", "web: a=4 b=4{by=p}")
	for field, c := range targets {
		targets[field] = c.given(set(pp("p")))
	}
	for path, form := range map[string]string{"spec": "%", "spec.overrideRules": "overrideRules: [{%}]"} {
		all.nest(path+".targetCluster", strings.Replace(form, "%", labels("p")+", targetCluster: {%}", 1), targets)
		all.nest(path+".overriders", strings.Replace(form, "%", "overriders: {%}", 1), overriderCases())
	}
	return all
}

func overriderCases() fieldCases {
	template := web(4).meta(`labels: {k: old}, annotations: {k: old, json: '{"l":[1]}', json2: '{"l":[2]}', yaml: 'l: [1]'}`).
		spec("template: {spec: {containers: [{name: app, image: 'r.example/app:1', command: [run], args: [run]}], initContainers: [{name: init, image: 'init:1'}]}}")
	// changes takes what each value does to the copy.
	changes := func(spec, one, doesOne, other, doesOther string) fieldCase {
		outcome := func(does string) string { return strings.TrimSuffix("web: a=4{"+does+"}", "{}") }
		return differs(spec, one, outcome(doesOne), other, outcome(doesOther)).given(set(pp("p", on("a")), template))
	}
	all := fieldCases{}
	all.nest("imageOverrider", "imageOverrider: [{%}]", fieldCases{
		"component": changes("component: $, operator: replace, value: new", "Tag", "image=r.example/app:new", "Repository", "image=r.example/new:1"),
		"operator":  changes("component: Tag, operator: $, value: '2'", "add", "image=r.example/app:12", "replace", "image=r.example/app:2"),
		"value":     changes("component: Registry, operator: replace, value: $", "s.example", "image=s.example/app:1", "t.example", "image=t.example/app:1"),
		"predicate.path": changes("component: Tag, operator: replace, value: '2', predicate: {path: /spec/template/spec/$/0/image}",
			"containers", "image=r.example/app:2", "initContainers", "image=init:2"),
	})
	for _, list := range []string{"command", "args"} {
		all.nest(list+"Overrider", list+"Overrider: [{%}]", fieldCases{
			"containerName": changes("containerName: $, operator: add, value: [x]", "app", list+"=[run x]", "other", ""),
			"operator":      changes("containerName: app, operator: $, value: [x]", "add", list+"=[run x]", "remove", ""),
			"value":         changes("containerName: app, operator: add, value: [$]", "x", list+"=[run x]", "z", list+"=[run z]"),
		})
	}
	for _, marks := range []string{"labels", "annotations"} {
		all.nest(marks+"Overrider", marks+"Overrider: [{%}]", fieldCases{
			"operator": changes("operator: $, value: {k: new}", "replace", "k=new", "remove", "-k"),
			"value":    changes("operator: add, value: {k: $}", "x", "k=x", "z", "k=z"),
		})
	}
	all.nest("plaintext", "plaintext: [{%}]", fieldCases{
		"operator": changes("operator: $, path: /spec/paused, value: true", "add", "paused=true", "replace", "failed"),
		"path":     changes("operator: add, path: /spec/$, value: 7", "replicas", "replicas=7", "minReadySeconds", "minReadySeconds=7"),
		"value":    changes("operator: replace, path: /spec/replicas, value: $", "7", "replicas=7", "8", "replicas=8"),
	})
	all["fieldOverrider.fieldPath"] = changes("fieldOverrider: [{fieldPath: /metadata/annotations/$, json: [{operator: remove, subPath: /l}]}]", "json", "json={}", "json2", "json2={}")
	all.nest("fieldOverrider.json", "fieldOverrider: [{fieldPath: /metadata/annotations/json, json: [{%}]}]", fieldCases{
		"operator": changes("operator: $, subPath: /l/0, value: 7", "add", `json={"l":[7,1]}`, "replace", `json={"l":[7]}`),
		"subPath":  changes("operator: replace, subPath: $, value: 7", "/l", `json={"l":7}`, "/l/0", `json={"l":[7]}`),
		"value":    changes("operator: replace, subPath: /l, value: $", "7", `json={"l":7}`, "8", `json={"l":8}`),
	})
	all.nest("fieldOverrider.yaml", "fieldOverrider: [{fieldPath: /metadata/annotations/yaml, yaml: [{%}]}]", fieldCases{
		"operator": changes("operator: $, subPath: /m, value: 7", "add", "yaml=l:\n- 1\nm: 7", "replace", "failed"),
		"subPath":  changes("operator: replace, subPath: $, value: 7", "/l", "yaml=l: 7", "/l/0", "yaml=l:\n- 7"),
		"value":    changes("operator: replace, subPath: /l, value: $", "7", "yaml=l: 7", "8", "yaml=l: 8"),
	})
	return all
}
