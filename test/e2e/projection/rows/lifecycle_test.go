package rows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/test/internal/databases"
)

func TestFinalizersHoldARowUntilTheLastIsCleared(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		const a = acme + "/a"
		r.serve(rarePolls).post(acme, order("name: a, finalizers: [example.com/one, example.com/two]", "")).is(201)
		events := r.watch(acme + "?")
		events.sees("ADDED a")
		marked := r.delete(a).is(200)
		assert.NotEmpty(t, marked.text("metadata.deletionTimestamp"))
		assert.NotEmpty(t, events.sees("MODIFIED a").text("metadata.deletionTimestamp"))
		assert.Equal(t, marked.version(), r.delete(a).is(200).version(), "it is marked once")

		r.patch(a, "metadata: {finalizers: [example.com/one, example.com/two, example.com/three]}").is(403)
		r.patch(a, "metadata: {finalizers: [example.com/two]}").is(200)
		events.sees("MODIFIED a")
		r.patch(a+"?dryRun=All", "metadata: {finalizers: null}").is(200)
		r.stores(`deleted IS NOT NULL AND finalizers = '["example.com/two"]'`, "a")
		r.patch(a, "metadata: {finalizers: null}").is(200)
		r.stores("TRUE")
		events.until("DELETED a")
	})
}

func TestPropagationAddsTheCollectorsFinalizer(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("foreground", "orphan", "legacy", "background")
		r.serve()
		r.deleteWith(acme+"/foreground", "propagationPolicy: Foreground").is(200).has("metadata: {finalizers: [foregroundDeletion]}")
		r.deleteWith(acme+"/orphan", "propagationPolicy: Orphan").is(200).has("metadata: {finalizers: [orphan]}")
		r.deleteWith(acme+"/legacy", "orphanDependents: true").is(200).has("metadata: {finalizers: [orphan]}")
		r.deleteWith(acme+"/background", "propagationPolicy: Background").is(200)
		r.stores("deleted IS NOT NULL", "foreground", "orphan", "legacy")
		r.stores("deleted IS NULL")
	})
}

func TestOwnersAndWhatIsNotMapped(t *testing.T) {
	const (
		boss        = "{apiVersion: v1, kind: ConfigMap, name: boss, uid: u1, controller: true}"
		secondOwner = "{apiVersion: v1, kind: ConfigMap, name: rival, uid: u2, controller: true}"
	)
	r := newFixture(t, databases.SQLite).serve()
	r.post(acme, order("name: a, ownerReferences: ["+boss+"]", "")).is(201).has("metadata: {ownerReferences: [" + boss + "]}")
	r.patch(acme+"/a", "metadata: {ownerReferences: ["+boss+", "+secondOwner+"]}").is(422)
	r.patch(acme+"/a", "metadata: {ownerReferences: [{name: boss}]}").is(422)
	r.patch(acme+"/a", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")
	r.stores("deleted IS NULL", "a")

	r.serve(unguarded, "queries: {create: null, markDeleted: null}, mapping: {finalizers: null, ownerReferences: null}")
	r.patch(acme+"/a", "metadata: {ownerReferences: ["+secondOwner+"]}").is(200).lacks("metadata.ownerReferences")
	r.patch(acme+"/a", "metadata: {finalizers: [example.com/hold]}").is(422)
	r.deleteWith(acme+"/a", "propagationPolicy: Foreground").is(400)
	r.deleteWith(acme+"/a", "propagationPolicy: Orphan").is(400)
	r.stores("TRUE", "a")
}
