package plan

import (
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
)

const valid = `
dataSource: {driver: postgres, secretRef: {name: db, namespace: shop}}
resource:
  {group: shop.example.com, version: v1, kind: Order, plural: orders, scope: Namespaced,
   schema: {type: object, properties: {spec: {type: object, properties: {total: {type: integer}, extra: {type: object}}}}}}
queries:
  list: {sql: SELECT * FROM orders}
  update: {sql: "UPDATE orders SET total = :total WHERE id = :name AND version = :resourceVersion"}
mapping: {name: id, namespace: tenant, resourceVersion: version, fields: [{column: total, path: spec.total, type: integer}]}
`

// compile applies a merge patch to the valid spec.
func compile(t *testing.T, patch string) (*Plan, error) {
	base, err := yaml.YAMLToJSON([]byte(valid))
	require.NoError(t, err)
	edit, err := yaml.YAMLToJSON([]byte("{" + patch + "}"))
	require.NoError(t, err)
	merged, err := jsonpatch.MergePatch(base, edit)
	require.NoError(t, err)
	var spec v1alpha1.ProjectionSpec
	require.NoError(t, yaml.UnmarshalStrict(merged, &spec), patch)
	return Compile(t.Context(), spec, nil)
}

func TestDefaults(t *testing.T) {
	p, err := compile(t, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"get", "list", "watch", "update", "patch"}, p.Verbs())
	assert.Equal(t, []string{"dsn", "order", "OrderList"}, []string{p.Spec.DataSource.DSNKey, p.Spec.Resource.Singular, p.Spec.Resource.ListKind})
	assert.Equal(t, []int{10, 5000, 1000}, []int{p.Pool.MaxOpen, p.List.MaxRows, p.Watch.HistorySize})
	assert.Equal(t, []time.Duration{10 * time.Second, 5 * time.Second, time.Minute}, []time.Duration{p.List.Timeout, p.Watch.PollInterval, p.Watch.ResyncInterval})
	assert.Empty(t, p.Warnings)
	assert.Empty(t, p.Hints)
}

func TestErrorNamesItsField(t *testing.T) {
	const since = `query: {sql: "SELECT * FROM orders WHERE version > :since"}`
	for patch, field := range map[string]string{
		"dataSource: {driver: oracle}":                  "dataSource.driver",
		"dataSource: {secretRef: {name: ../db}}":        "dataSource.secretRef.name",
		"dataSource: {maxOpenConns: 0}":                 "dataSource.maxOpenConns",
		"dataSource: {statementTimeout: true}":          "dataSource.statementTimeout",
		"dataSource: {readDsnKey: replica}":             "dataSource.readDsnKey",
		"dataSource: {readSecretRef: {name: a}}":        "dataSource.readSecretRef",
		"resource: {group: apps}":                       "resource.group",
		"resource: {group: x.k8s.io}":                   "resource.group",
		"resource: {version: one}":                      "resource.version",
		"resource: {kind: order}":                       "resource.kind",
		"resource: {plural: a/b}":                       "resource.plural",
		"resource: {conversion: None}":                  "resource.conversion",
		"resource: {schema: null}":                      "resource.schema",
		"resource: {schemaFrom: {name: a}}":             "resource.schemaFrom",
		"resource: {scope: Cluster}":                    "mapping.namespace",
		"resource: {selectableFields: [{jsonPath: a}]}": "resource.selectableFields[0].jsonPath",

		"resource: {schema: {x-kubernetes-validations: [{rule: self.absent}]}}":                         "resource.schema.x-kubernetes-validations[0].rule",
		"resource: {additionalPrinterColumns: [{name: A, type: string, jsonPath: '.a['}]}":              "resource.additionalPrinterColumns[0].jsonPath",
		"resource: {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a}}}": "resource.subresources.scale.specReplicasPath",

		"mapping: {name: null}":                          "mapping.name",
		"mapping: {nameColumns: [a]}":                    "mapping.nameColumns",
		"mapping: {uid: limit}":                          "mapping.uid",
		"mapping: {labels: {'a b': c}}":                  "mapping.labels[a b]",
		"mapping: {managedFields: a}":                    "mapping.managedFields",
		"mapping: {uid: name}":                           "queries.update",
		"mapping: {finalizers: a, deletionTimestamp: b}": "queries.markDeleted",

		"mapping: {fields: [{column: total, path: metadata.name}]}":          "mapping.fields[0].path",
		"mapping: {fields: [{column: total, path: spec.totl}]}":              "mapping.fields[0].path",
		"mapping: {fields: [{column: total, path: spec.extra, type: json}]}": "mapping.fields[0].path",
		"mapping: {fields: [{column: total, path: spec.total, type: int}]}":  "mapping.fields[0].type",

		"queries: {list: {sql: null}}":                        "queries.list.sql",
		"queries: {list: {resultFormat: JSONArray}}":          "queries.list.resultFormat",
		"queries: {list: {timeout: -1s}}":                     "queries.list.timeout",
		"queries: {update: {sql: 'UPDATE a SET b = :totl'}}":  "queries.update.sql",
		"queries: {deleteCollection: {sql: a}}":               "queries.deleteCollection",
		"queries: {delete: {statements: [a RETURNING b, c]}}": "queries.delete.statements[0]",
		"queries: {list: {sql: 'SELECT :user'}}":              "watch.disabled",

		"queries: {list: {parameters: [{name: a, from: Field, path: spec.total}]}}":        "queries.list.parameters[0].from",
		"queries: {list: {parameters: [{name: a, from: Value, value: b, type: integer}]}}": "queries.list.parameters[0].value",

		"cacheTTL: -1s":                                            "cacheTTL",
		"watch: {pollInterval: 1ms}":                               "watch.pollInterval",
		"watch: {followerPollInterval: 1s}":                        "watch.followerPollInterval",
		"watch: {deletedQuery: {sql: a}}":                          "watch.query",
		"watch: {notify: {channel: 'a; DROP'}}":                    "watch.notify.channel",
		"watch: {fullResyncInterval: 0s, " + since + "}":           "watch.deletedQuery",
		"mapping: {resourceVersion: null}, watch: {" + since + "}": "mapping.resourceVersion",

		"dataSource: {driver: mysql}, watch: {notify: {channel: a}}":                    "watch.notify",
		"queries: {update: {sql: 'UPDATE a SET b = :version'}}, watch: {" + since + "}": "queries.update",
	} {
		_, err := compile(t, patch)
		var errs Invalid
		require.ErrorAs(t, err, &errs, patch)
		assert.Len(t, errs, 1, patch)
		assert.Equal(t, "spec."+field, errs[0].Field, patch)
	}
}

func TestParameterThatIsAlwaysNullGivesAHint(t *testing.T) {
	p, err := compile(t, "mapping: {resourceVersion: null}, queries: {list: {sql: 'SELECT :tenat'}}")
	require.NoError(t, err)
	assert.Equal(t, []string{
		"spec.queries.list.sql: nothing supplies :tenat, so it is always NULL",
		"spec.queries.update.sql: without spec.mapping.resourceVersion, :resourceVersion is always NULL",
	}, p.Hints)
}

func TestWeakSpecGivesAWarning(t *testing.T) {
	for patch, reason := range map[string]string{
		"queries: {update: {sql: 'UPDATE orders SET total = :total WHERE id = :name'}}": "NoVersionGuard",
		"mapping: {resourceVersion: null}":                                              "Unversioned",
		"queries: {list: {sql: 'SELECT * FROM orders WHERE tenant = :namespace'}}":      "NamespaceRequired",
	} {
		p, err := compile(t, patch)
		require.NoError(t, err)
		require.Len(t, p.Warnings, 1, patch)
		assert.Equal(t, reason, p.Warnings[0].Reason)
		assert.Equal(t, reason == "NamespaceRequired", p.Watch == nil)
	}
}
