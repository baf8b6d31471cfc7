package rows_test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	pushedFields = "resource: {selectableFields: [{jsonPath: .spec.customer, column: customer}, {jsonPath: .spec.total, column: total}]}"
	pushedList   = `queries: {list: {sql: "SELECT * FROM orders WHERE (tenant = :namespace OR :namespace IS NULL)
		AND (id = :name OR :name IS NULL) AND (id <> :name_not OR :name_not IS NULL)
		AND (tier = :label_tier OR :label_tier IS NULL) AND (COALESCE(tier, '') <> :label_tier_not OR :label_tier_not IS NULL)
		AND (customer = :customer OR :customer IS NULL) AND (COALESCE(customer, '') <> :customer_not OR :customer_not IS NULL)
		AND (total = :total OR :total IS NULL)"}}`
)

// echo has the list report its text parameters in the annotations of each row, with NULL as "null" and "" as "empty".
func echo(declared string, names ...string) string {
	var columns, annotations []string
	for i, name := range names {
		columns = append(columns, fmt.Sprintf("COALESCE(NULLIF(COALESCE(:%s, 'null'), ''), 'empty') AS echo%d", name, i))
		annotations = append(annotations, fmt.Sprintf("%s: echo%d", name, i))
	}
	return fmt.Sprintf(`queries: {get: null, list: {sql: "SELECT orders.*, :limit + 0 AS most, :offset + 0 AS skip, %s FROM orders", maxRows: 7, parameters: [%s]}},
		mapping: {annotations: {limit: most, offset: skip, %s}}`, strings.Join(columns, ", "), declared, strings.Join(annotations, ", "))
}

func (r reply) echoes(want string) { r.has("items: [{metadata: {annotations: {" + want + "}}}]") }

func TestTheParametersOfAList(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a")
		r.change("a", "tier = 'gold'")
		r.serve(readOnly, unwatched, pushedFields, echo("", "namespace", "name", "id", "name_not", "labelSelector",
			"label_tier", "label_tier_not", "label_tier_in", "customer", "customer_not", "total", "since", "resourceVersion"))
		r.get(everywhere).echoes(`namespace: "null", name: "null", name_not: "null", label_tier: "null", customer: "null", since: "null", resourceVersion: "null", limit: "8"`)
		r.get(acme + "?limit=3").echoes(`namespace: acme, limit: "4", offset: "0"`)
		r.get(everywhere + "?fieldSelector=metadata.namespace=acme,metadata.name=a,metadata.name!=b").echoes("namespace: acme, name: a, id: a, name_not: b")
		r.get(acme + "?fieldSelector=spec.customer=ann,spec.customer!=bob,spec.total=1").echoes(`customer: ann, customer_not: bob, total: "1"`)
		r.get(acme + "?labelSelector=tier=gold").echoes(`labelSelector: tier=gold, label_tier: gold, label_tier_not: "null"`)
		r.get(acme + "?labelSelector=tier!=iron").echoes(`label_tier: "null", label_tier_not: iron`)
		r.get(acme + "?labelSelector=tier in (gold,iron)").echoes(`label_tier: "null", label_tier_in: '["gold","iron"]'`)
	})
}

func TestTheCallerAndDeclaredParameters(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a")
		r.serve(readOnly, unwatched, echo(`{name: fixed, from: Value, value: v}, {name: ns, from: RequestNamespace}, {name: which, from: RequestName},
			{name: who, from: RequestUser}, {name: whoID, from: RequestUserUID}, {name: teams, from: RequestUserGroups},
			{name: extra, from: RequestUserExtra}, {name: picked, from: LabelSelector}`,
			"user", "userUID", "userGroups", "userExtra", "fixed", "ns", "which", "who", "whoID", "teams", "extra", "picked"))
		ann := r.with("User", "ann")
		ann.get(everywhere).echoes(`user: ann, userUID: "null", userGroups: "null", userExtra: "null", fixed: v, ns: empty, which: empty`)
		ann.with("Uid", "u1").with("Group", "red", "blue").with("Scope", "read").get(acme + "?labelSelector=!tier").echoes(
			`user: ann, userUID: u1, userGroups: '["red","blue"]', userExtra: '{"scopes":["read"]}', ns: acme,
			who: ann, whoID: u1, teams: '["red","blue"]', extra: '{"scopes":["read"]}', picked: '!tier'`)
		ann.get(acme + "/a").has("metadata: {annotations: {which: a}}")
	})
}

func TestTheParametersOfAWrite(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.sql("CREATE TABLE audit (who TEXT, customer TEXT, version BIGINT)")
		r.serve(`queries: {
			create: {sql: "INSERT INTO orders (tenant, id, version, total, note, finalizers, owners) VALUES (:tenant, :id, 41, :ten + 0 + :amount, :user, :finalizers, :owners)",
				parameters: [{name: ten, from: Value, value: "10", type: integer}, {name: amount, from: Field, path: spec.total, type: integer}]},
			delete: {sql: null, statements: ["INSERT INTO audit VALUES (:user, :note, :resourceVersion)", "DELETE FROM orders WHERE id = :name"]}}`)
		r.with("User", "ann").post(acme, order("name: a", "spec: {total: 5}")).is(201)
		r.stores("total = 15 AND note = 'ann' AND finalizers = 'null' AND owners = 'null'", "a")
		r.with("User", "bob").delete(acme + "/a").is(200)
		assert.Equal(t, []string{"bob"}, r.column("SELECT who FROM audit WHERE customer = 'ann' AND version = 41"))
	})
}

func TestValuesThatLookLikeSQLStayValues(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("bystander")
		for _, prepared := range []string{"true", "false"} {
			r.serve(pushedFields, pushedList, "dataSource: {preparedStatements: "+prepared+"}")
			for _, value := range []string{`' OR 'a' LIKE 'a`, `'); DELETE FROM orders; --`, `\' OR TRUE #`, `" /* :name ? $1 $$ %`} {
				quoted := strconv.Quote(value)
				r.post(acme, order("name: a, annotations: {other: "+quoted+"}", "spec: {customer: "+quoted+"}")).
					is(201).has("metadata: {annotations: {other: " + quoted + "}}, spec: {customer: " + quoted + "}")
				r.get(acme + "?fieldSelector=spec.customer=" + url.QueryEscape(strings.ReplaceAll(value, `\`, `\\`))).lists("a")
				assert.Contains(t, []int{400, 404}, r.delete(acme+"/"+url.PathEscape(value)).code)
				r.delete(acme + "/a").is(200)
			}
		}
		r.stores("TRUE", "bystander")
	})
}

func TestBooleanSelectorIsBoundAsOne(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.sql("ALTER TABLE orders ADD COLUMN paid BOOLEAN")
		r.insert("a", "b")
		r.sql("UPDATE orders SET paid = (id = 'a')")
		r.serve(readOnly, `queries: {list: {sql: "SELECT * FROM orders WHERE paid = :paid OR :paid IS NULL"}},
			resource: {selectableFields: [{jsonPath: .spec.paid, column: paid}], schema: {properties: {spec: {properties: {paid: {type: boolean}}}}}},
			mapping: {fields: [{column: paid, path: spec.paid, type: boolean}]}`)
		r.get(acme + "?fieldSelector=spec.paid=true").lists("a")
		r.get(acme + "?fieldSelector=spec.paid=false").lists("b")
	})
}

func TestSelectorsAgreeWithAndWithoutPushDown(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b", "c", "globex/d")
		r.change("a", `tier = 'gold', labels = '{"team": "red"}'`)
		r.change("b", "tier = 'iron', customer = 'bob', total = 2")
		r.change("c", "customer = NULL")
		for _, edits := range [][]string{nil, {pushedFields, pushedList}} {
			r.serve(edits...)
			for query, want := range map[string]string{
				"labelSelector=tier=gold":                             "a",
				"labelSelector=tier=GOLD":                             "",
				"labelSelector=tier!=gold":                            "b c globex/d",
				"labelSelector=tier in (gold,iron),!team":             "b",
				"labelSelector=tier notin (gold,iron)":                "c globex/d",
				"labelSelector=team=red":                              "a",
				"fieldSelector=metadata.name=b":                       "b",
				"fieldSelector=metadata.name!=b,metadata.name!=c":     "a globex/d",
				"fieldSelector=metadata.namespace=globex":             "globex/d",
				"fieldSelector=metadata.namespace!=globex":            "a b c",
				"fieldSelector=spec.customer!=ann":                    "b c",
				"fieldSelector=spec.customer=":                        "c",
				"fieldSelector=spec.total=2":                          "b",
				"fieldSelector=spec.total=many":                       "",
				"fieldSelector=spec.customer=ann&labelSelector=!tier": "globex/d",
			} {
				r.get(everywhere + "?" + query).lists(strings.Fields(want)...)
			}
			r.get(acme + "?fieldSelector=metadata.namespace=globex").lists()
			r.get(acme + "?fieldSelector=status.shipped=1").is(400)
			r.get(acme + "?labelSelector=tier in").is(400)
		}
	})
}
