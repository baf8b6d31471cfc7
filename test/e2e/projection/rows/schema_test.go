package rows_test

import (
	"testing"

	"github.com/skein/skein/test/internal/databases"
)

func specSchema(keywords string) string {
	return "resource: {schema: {properties: {spec: {" + keywords + "}}}}"
}

func TestWritesArePrunedAndDefaultedAndReadsAreNot(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve(specSchema("properties: {customer: {default: walk-in}, unstored: {type: string}}"))
	r.post(acme+"?fieldValidation=Strict", order("name: a", "spec: {typo: 1}")).is(400).says("spec.typo")
	r.post(acme, order("name: a", "spec: {typo: 1}")).is(201).has("spec: {customer: walk-in}").lacks("spec.typo").warns("spec.typo")
	r.post(acme+"?fieldValidation=Ignore", order("name: b", "spec: {typo: 1}")).is(201).warns("^$")
	r.post(acme, order("name: c", "spec: {unstored: x}")).is(201).lacks("spec.unstored").warns("spec.unstored")
	r.patch(acme+"/a?fieldValidation=Strict", "spec: {typo: 1}").is(422).says("spec.typo")
	r.stores("customer = 'walk-in'", "a", "b", "c")

	r.change("a", "customer = NULL, total = -1")
	r.get(acme + "/a").has("spec: {total: -1}").lacks("spec.customer")
}

func TestANullColumnDoesNotBlockAnEdit(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a")
	r.change("a", "customer = NULL")
	r.serve(unguarded, "queries: {create: null}", fields("customer:string", "total:integer"))
	r.put(acme+"/a?fieldValidation=Strict", string(r.get(acme+"/a").has("spec: {customer: null}").body)).is(200)
	r.patch(acme+"/a", "spec: {total: 2}").is(200)
	r.apply(acme+"/a?fieldManager=test", order("name: a", "spec: {total: 3}")).is(200)
	r.stores("customer IS NULL AND total = 3", "a")
}

func TestRulesWithTransitionsAndRatcheting(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve(specSchema(`properties: {
		customer: {maxLength: 20, x-kubernetes-validations: [{rule: "self != 'nobody'", message: somebody must pay}]},
		total: {x-kubernetes-validations: [{rule: "self >= oldSelf", message: may only grow}]}}`))
	r.post(acme, order("name: a", "spec: {customer: nobody}")).is(422).says("spec.customer.*somebody must pay")
	r.post(acme, order("name: a", "spec: {customer: ann, total: 5}")).is(201)
	r.patch(acme+"/a", "spec: {total: 4}").is(422).says("spec.total.*may only grow")

	r.change("a", "customer = 'nobody', total = -2")
	r.patch(acme+"/a", "metadata: {labels: {tier: gold}}").is(200)
	r.patch(acme+"/a", "spec: {total: -1}").is(422).says("spec.total")
	r.patch(acme+"/a", "spec: {total: 6}").is(200)
}

func TestApplyMergesListsByTheSchema(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve(unguarded, "queries: {create: null}, resource: {selectableFields: null}", fields("customer:json", "total:integer"),
		specSchema(`properties: {customer: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
			items: {type: object, required: [name], properties: {name: {type: string}}}}}`))
	r.insert("a")
	r.change("a", `customer = '[{"name": "ann"}]'`)
	r.apply(acme+"/a?fieldManager=test", order("name: a", "spec: {customer: [{name: bob}]}")).is(200).has("spec: {customer: [{name: ann}, {name: bob}]}")
	r.patch(acme+"/a", "spec: {customer: [{name: ann}, {name: ann}]}").is(422).says("Duplicate")
}

func TestStatusIsWrittenApart(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("other")
		r.serve().get(acme + "/other/status").is(404)
		const status = "resource: {subresources: {status: {}}}"
		stale := r.serve(status).post(acme, order("name: a", "spec: {total: 1}, status: {shipped: 1}")).is(201).lacks("status.shipped").version()
		r.patch(acme+"/a/status", "metadata: {labels: {tier: gold}}, spec: {total: 9}, status: {shipped: 2}").is(200).warns("^$")
		r.put(acme+"/a", order("name: a", "spec: {total: 2}, status: {shipped: 9}")).is(200).warns("^$")
		r.get(acme + "/a/status").has("spec: {total: 2}, status: {shipped: 2}").lacks("metadata.labels")
		r.put(acme+"/a/status", order("name: a, resourceVersion: '"+stale+"'", "status: {shipped: 3}")).is(409)
		r.patch(acme+"/a/status", "status: {shipped: many}").is(422)
		r.apply(acme+"/absent/status?fieldManager=test", order("name: absent", "status: {shipped: 1}")).is(404)

		r.serve(status, `queries: {updateStatus: {sql: "UPDATE orders SET version = next_version(), shipped = :shipped, note = 'by status' WHERE id = :name"}}`)
		r.apply(acme+"/a/status?fieldManager=test", order("name: a", "status: {shipped: 3}")).is(200)
		r.stores("total = 2 AND shipped = 3 AND note = 'by status'", "a")
	})
}

func TestScale(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		const scale = acme + "/a/scale"
		r.insert("a")
		r.serve("resource: {subresources: {scale: {specReplicasPath: .spec.total, statusReplicasPath: .status.shipped, labelSelectorPath: .spec.customer}}}")
		stale := r.get(scale).has("apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a}, spec: {replicas: 1}, status: {replicas: 0, selector: ann}").version()
		body := "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a, resourceVersion: '" + stale + "', labels: {tier: gold}}, spec: {replicas: 3}, status: {replicas: 9}}"
		r.put(scale, body).is(200).has("spec: {replicas: 3}")
		r.put(scale, body).is(409)
		r.patch(scale, "spec: {replicas: 4}").is(200)
		r.patch(scale, "spec: {replicas: -1}").is(422)
		r.patch(scale+"?dryRun=All", "spec: {replicas: 5}").is(200)
		r.stores("total = 4 AND customer = 'ann' AND shipped IS NULL AND tier IS NULL", "a")
		r.get(acme + "/absent/scale").is(404)
		r.change("a", "total = 2147483648")
		r.get(scale).is(500)
	})
}
