package rowmap

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
)

type cells = map[string]any

func mapper(t *testing.T, mapping string) *Mapper {
	var spec v1alpha1.Mapping
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+mapping+"}"), &spec))
	return New(spec, schema.GroupVersionKind{Group: "store.example.com", Version: "v1", Kind: "Order"})
}

func rowOf(layers ...cells) Row {
	merged := cells{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	names := slices.Sorted(maps.Keys(merged))
	values := make([]any, len(names))
	for n, name := range names {
		values[n] = merged[name]
	}
	return NewColumns(names).Row(values)
}

// Owner references that were made under kube-crisp hold this UID.
func TestDerivedUID(t *testing.T) {
	obj, err := mapper(t, "name: id, namespace: tenant").Object(rowOf(cells{"id": "order-1001", "tenant": "acme"}))
	require.NoError(t, err)
	assert.EqualValues(t, "a4356c95-2cb5-5b3a-a37c-a215d7881e34", obj.GetUID())
}

func TestUnmappableRowNamesTheCauseAndNoValue(t *testing.T) {
	m := mapper(t, `name: id, namespace: tenant, creationTimestamp: at, labelsFrom: labels, finalizers: holds, ownerReferences: owners,
		fields: [{column: total, path: spec.total, type: integer}]`)
	sound := cells{"id": "a", "tenant": "acme", "at": nil, "labels": nil, "holds": nil, "owners": nil, "total": nil}
	_, err := m.Object(rowOf(sound))
	require.NoError(t, err)
	for complaint, edit := range map[string]cells{
		"column id is NULL or empty":           {"id": nil},
		"not a DNS subdomain":                  {"id": "A/b"},
		"column tenant is not the name":        {"tenant": "a.secret"},
		"column at is not a time":              {"at": "secret"},
		"column labels is not a JSON object":   {"labels": `["secret"]`},
		"the label a has a value":              {"labels": `{"a":"a secret"}`},
		"column holds is not a JSON array":     {"holds": "secret"},
		"column owners: ownerReferences":       {"owners": `[{"name":"a"}]`},
		`row "a": column total is not a whole`: {"total": "secret"},
	} {
		_, err := m.Object(rowOf(sound, edit))
		require.ErrorContains(t, err, complaint)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestNameOfSeveralColumnsSplitsBack(t *testing.T) {
	m := mapper(t, "nameColumns: [region, number], nameSeparator: '--'")
	key, err := m.Key(rowOf(cells{"region": "eu-west", "number": int64(7)}))
	require.NoError(t, err)
	parts, err := m.SplitName(key.Name)
	require.NoError(t, err)
	assert.Equal(t, cells{"region": "eu-west", "number": "7"}, parts)

	for _, region := range []string{"eu--west", "eu-"} {
		_, err = m.Key(rowOf(cells{"region": region, "number": "7"}))
		require.ErrorContains(t, err, "holds the separator", region)
	}
	for _, name := range []string{"eu", "eu--", "a--b--c"} {
		_, err = m.SplitName(name)
		assert.ErrorContains(t, err, "region--number", name)
	}
}

func TestBindKeepsWhatTheClientLeftAlone(t *testing.T) {
	m := mapper(t, `name: id, resourceVersion: version, labels: {customer: customer},
		fields: [{column: price, path: spec.price, type: number}, {column: customer, path: spec.customer}]`)
	const price = "0.12345678901234567890123"
	old := &Stored{Row: rowOf(cells{"id": "a", "version": int64(3), "price": price, "customer": "ada"})}
	var err error
	old.Object, err = m.Object(old.Row)
	require.NoError(t, err)

	edited := old.Object.DeepCopy()
	edited.SetResourceVersion("99")
	change, errs := m.Bind(edited, old)
	assert.Empty(t, errs)
	assert.False(t, change.Changed)

	require.NoError(t, unstructured.SetNestedField(edited.Object, "bob", "spec", "customer"))
	change, errs = m.Bind(edited, old)
	assert.Empty(t, errs)
	assert.True(t, change.Changed)
	assert.Equal(t, cells{"id": "a", "version": int64(3), "price": price, "customer": "bob"}, change.Values)
	assert.Equal(t, []string{"spec.customer and metadata.labels[customer] differ and share the column customer, which gets the value of spec.customer"}, change.Warnings)
}

func TestUnstored(t *testing.T) {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{kind: Order, metadata: {labels: {tier: a, team: b}}, spec: {items: {a: 1}, note: x, bound: 1, none: null}, status: {}}"), obj))
	m := mapper(t, "name: id, labels: {tier: tier}, fields: [{column: items, path: spec.items, type: json}]")
	assert.Equal(t, []string{"metadata.labels[team]", "spec.note"}, m.Unstored(obj, [][]string{{"spec", "bound"}}))
}
