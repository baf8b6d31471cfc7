package projection_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/test/internal/await"
)

func TestServingProjectionIsLeftAlone(t *testing.T) {
	r := newParallelFixture(t)
	p := r.serveOrders().await("DataSourceConnected", "True Connected").await("SchemaResolved", "True SchemaAccepted")
	assert.Equal(t, []string{r.expand("/apis/$group/v1/orders")}, p.status(t).ServedPaths)
	for _, condition := range p.status(t).Conditions {
		assert.Equal(t, metav1.ConditionTrue, condition.Status, condition)
	}
	events := r.watch(r.orders(r.admin))
	r.resync()
	writes := r.writes()
	require.NotZero(t, writes)

	r.apply(secret(home, optIn+", edited: again", r.db.DSN))
	r.resync()
	assert.Equal(t, writes, r.writes())
	p.awaitEvents("Normal Serving")

	r.project("invoices", as("invoices")).await("Ready", "True")
	r.sql("UPDATE orders SET customer = 'bob'")
	assert.Equal(t, "MODIFIED first bob", await.Value(t, events), "the watch must outlive the syncs")
}

func TestBrokenEditLeavesThePreviousVersionServing(t *testing.T) {
	r := newParallelFixture(t)
	p := r.serveOrders()
	events := r.watch(r.orders(r.admin))

	p.edit("queries: {get: {sql: SELEKT 1}}").await("Ready", `False ServingPreviousConfiguration: .*queries\.get`)
	p.awaitEvents("Normal Serving", "Warning ServingPreviousConfiguration")
	r.answers(ordersPath+"/first", "200 .*ada")
	p.edit("cacheTTL: soon").await("Ready", "False ServingPreviousConfiguration: .*cacheTTL")
	p.edit("mapping: {labels: {customer: custmer}}").await("Ready", "False ServingPreviousConfiguration: .*no column custmer")
	p.edit("resource: {group: $ns.exmaple.com}").await("Ready", "False ServingPreviousConfiguration: .*group")
	r.answers(ordersPath, "200 .*ada")
	r.sql("UPDATE orders SET customer = 'bob'")
	assert.Equal(t, "MODIFIED first bob", await.Value(t, events))

	p.edit("mapping: {labels: {customer: customer}}").await("Ready", "True Serving")
	r.answers(ordersPath+"/first", `200 .*"labels":{"customer":"bob"}`)
	for range 2 {
		if await.Value(t, events) == "" {
			return
		}
	}
	t.Error("the old version's watch must end, so that its client starts again")
}

func TestBrokenProjectionFailsAloneAndNamesTheField(t *testing.T) {
	r := newParallelFixture(t)
	healthy := r.serveOrders()
	broken := map[string]projection{}
	for field, patch := range map[string]string{
		// These do not decode.
		"watch.pollInterval": "watch: {pollInterval: often}",
		"resource.schema":    "resource: {schema: {required: 7}}",
		// These are invalid.
		"dataSource.driver":      "dataSource: {driver: oracle}",
		"mapping.namespace":      "mapping: {namespace: null}",
		"mapping.fields.0..path": "mapping: {fields: [{column: customer, path: spec.undescribed}]}, resource: {subresources: null}",
		"queries.delete":         "queries: {delete: {sql: 'DELETE FROM orders WHERE id = :unknown'}}",
		"queries.count":          "queries: {count: {sql: SELECT count(unknown) FROM orders}}",
		// These are not supported.
		"dataSource.statementTimeout": "dataSource: {statementTimeout: true}",
		"dataSource.readSecretRef":    "dataSource: {readSecretRef: {namespace: kube-crisp, name: $ns}}",
		"dataSource.readDsnKey":       "dataSource: {readDsnKey: dsn}",
		"dataSource.sessionVariables": "dataSource: {sessionVariables: [{name: app.shop, from: Value, value: a}]}",
		"dataSource.auth":             "dataSource: {auth: {provider: token-file}}",
		"resource.versions":           "resource: {versions: [{name: v2, schema: {type: object}}]}",
		"resource.conversion":         "resource: {conversion: None}",
		"queries.deleteCollection":    "queries: {deleteCollection: {sql: DELETE FROM orders}}",
		"queries.list.resultFormat":   "queries: {list: {resultFormat: JSONArray}}",
		"mapping.managedFields":       "mapping: {managedFields: owners}",
		"watch.followerPollInterval":  "watch: {followerPollInterval: 1m}",
	} {
		plural := fmt.Sprintf("broken%ds", len(broken))
		broken[field] = r.project(plural, as(plural), patch)
	}
	for field, p := range broken {
		p.await("Ready", "False CompilationFailed: .*"+field).awaitEvents("Warning CompilationFailed")
		assert.Empty(t, p.status(t).ServedPaths)
	}

	healthy.await("Ready", "True Serving").awaitEvents("Normal Serving")
	r.answers(ordersPath, "200 .*ada")
	// A 404 would tell the garbage collector that the objects are gone.
	r.answers("/apis/$group/v1/namespaces/$ns/broken0s/first", "503")
	r.answers("/apis/$group/v1/namespaces/$ns/undeclared/first", "404")
	assert.Regexp(t, "^200", get(t, shared.direct(r.admin), "/livez"))
}

func TestWarningsComeAndGoWithTheirCause(t *testing.T) {
	r := newParallelFixture(t)
	p := r.serveOrders()
	const unguarded = "queries: {update: {sql: 'UPDATE orders SET customer = :customer WHERE tenant = :namespace AND id = :name'}}"
	const unversioned = "mapping: {resourceVersion: null}"

	p.edit(unguarded, "cacheTTL: 1s").await("WritesGuarded", "False NoVersionGuard").await("ReplicaSafe", "False CacheUnshared")
	p.edit(unguarded, unversioned).await("WritesGuarded", "False Unversioned").await("ReplicaSafe", "False Unversioned")

	p.edit("queries: {list: {sql: 'SELECT * FROM orders WHERE tenant = :namespace'}}").await("WatchComplete", "False NamespaceRequired")
	r.answers(ordersPath+"?watch=true", "405")
	p.edit("queries: {list: {sql: 'SELECT * FROM orders WHERE strpos(tenant, :namespace) = 1'}}").await("Ready", "True")
	r.watch(r.orders(r.admin))
	p.await("WatchComplete", "False RowsNotPolled").await("Ready", "True Serving")

	p.edit()
	for _, warning := range []string{"WritesGuarded", "WatchComplete", "ReplicaSafe"} {
		p.await(warning, "(True|absent)")
	}
}

// crd returns one that stores orders of a group, with the given schema.
func crd(group, schema string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: orders.%[1]s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Order, plural: orders},
			versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: %s}}]}}`, group, schema)
}

func TestBorrowedSchemaFollowsItsCRD(t *testing.T) {
	r := newParallelFixture(t)
	lender := func(maximum int) string {
		return crd("crd.$group", fmt.Sprintf(`{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {spec:
			{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {replicas: {type: integer, maximum: %d}}}}}`, maximum))
	}
	create := func() error {
		_, err := r.orders(r.admin).Create(t.Context(), r.read(order("large", "replicas: 7")), metav1.CreateOptions{})
		return err
	}
	p := r.project("orders", "resource: {schema: null, schemaFrom: {name: orders.crd.$group}}")
	p.await("Ready", "False CompilationFailed: .*schemaFrom").await("SchemaResolved", "False")

	lent := r.applyWithCleanup(lender(5))
	p.await("Ready", "True").await("SchemaResolved", "True")
	r.awaitAnswer(r.admin, ordersPath, "200")
	require.ErrorContains(t, create(), "less than or equal to 5")
	r.apply(lender(9))
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, create()) })

	r.delete(lent)
	p.await("Ready", "False ServingPreviousConfiguration")
	r.answers(ordersPath+"/large", "200")
}

// labelled is the patch by which a test tells which projection has answered.
func labelled(key string) string { return "mapping: {labels: {" + key + ": customer}}" }

func TestFileReservesItsName(t *testing.T) {
	r := newParallelFixture(t)
	name := r.expand("$ns.yaml")
	file := writeFile(t, shared.files, name, r.expand(manifest(t, "$ns-orders", labelled("file"))))
	r.awaitAnswer(r.admin, ordersPath, `200 .*"file":"ada"`)

	p := r.project("orders", labelled("cluster")).await("Ready", "False NameReservedByFile")
	p.awaitEvents("Warning NameReservedByFile")
	service := r.apiService("$group")
	require.NoError(t, r.refresh(service))
	assert.Empty(t, service.OwnerReferences, "the garbage collector must not take what a file needs")

	writeFile(t, shared.files, name, r.expand(manifest(t, "$ns-orders", labelled("edited"))))
	r.awaitAnswer(r.admin, ordersPath, `200 .*"edited":"ada"`)
	writeFile(t, shared.files, name, "spec: [")
	shared.log.Await(t, name)
	r.resync()
	r.answers(ordersPath, `200 .*"edited":"ada"`)

	require.NoError(t, os.Remove(file))
	p.await("Ready", "True Serving")
	r.awaitAnswer(r.admin, ordersPath, `200 .*"cluster":"ada"`)
}

func TestOneResourceHasOneProjection(t *testing.T) {
	r := newFixture(t)
	older := r.project("z-older", "resource: {version: v2}").await("Ready", "True")
	// A creation time counts in seconds.
	await.That(t, func(c *assert.CollectT) {
		assert.True(c, metav1.Now().Rfc3339Copy().After(older.GetCreationTimestamp().Time))
	})
	younger := r.serveOrders(labelled("younger"))
	bystander := r.project("receipts", as("receipts")).await("Ready", "True").await("Registered", "True")

	older.edit(labelled("older")).await("Ready", "False .*$ns-orders")
	r.answers(ordersPath, `200 .*"younger"`)

	version := bystander.GetResourceVersion()
	require.NoError(t, shared.stop())
	require.NoError(t, shared.start())
	older.await("Ready", "True Serving")
	younger.await("Ready", "False .*$ns-z-older")
	assert.Empty(t, younger.status(t).ServedPaths)
	r.awaitAnswer(r.admin, ordersPath, `200 .*"older"`)

	older.delete()
	younger.await("Ready", "True Serving")
	r.answers(ordersPath, `200 .*"younger"`)
	bystander.await("Ready", "True").awaitEvents("Normal Serving")
	assert.Equal(t, version, bystander.GetResourceVersion(), "a restart changes no status")
}
