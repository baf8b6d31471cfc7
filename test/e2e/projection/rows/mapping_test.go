package rows_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/test/internal/databases"
)

// fields maps each column, given as name:type, to the field of the spec that has its name.
func fields(columns ...string) string {
	var mapped []string
	for _, column := range columns {
		name, kind, _ := strings.Cut(column, ":")
		mapped = append(mapped, fmt.Sprintf("{column: %s, path: spec.%[1]s, type: %s}", name, kind))
	}
	return "mapping: {fields: [" + strings.Join(mapped, ", ") + "]}"
}

func TestNativeTypesGoBothWays(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.sql("CREATE TABLE typed (tenant TEXT, id TEXT, word TEXT, big BIGINT, ratio DOUBLE PRECISION, flag BOOLEAN, " + r.dialect(
			"price NUMERIC(30, 10), moment TIMESTAMPTZ, doc JSONB, raw BYTEA)",
			"price DECIMAL(30, 10), moment DATETIME(6), doc JSON, raw BLOB)",
			"price TEXT, moment DATETIME, doc TEXT, raw BLOB)"))
		edits := []string{bare, `queries: {list: {sql: "SELECT typed.*, big AS digits, ratio AS plain, moment AS instant FROM typed"},
			create: {sql: "INSERT INTO typed VALUES (:namespace, :name, :word, :big, :ratio, :flag, :price, :moment, :doc, :raw)"},
			update: {sql: "UPDATE typed SET word = :word, price = :price, moment = :moment, doc = :doc WHERE id = :name"}}`,
			fields("word:string", "big:integer", "ratio:number", "flag:boolean", "price:number", "moment:timestamp", "doc:json", "raw:string",
				"digits:string", "plain:string")}
		const values = "word: 'žluť 🐎', big: 9223372036854775807, ratio: 0.00000025, flag: true, price: 1.5, raw: bytes, doc: {list: [9007199254740993, 0.5, null, x]}"
		const read = "spec: {" + values + ", moment: '2026-03-04T03:06:07.123456Z', digits: '9223372036854775807', plain: '0.00000025'}"
		r.serve(edits...).post(acme, order("name: a", "spec: {"+values+", moment: '2026-03-04T05:06:07.123456+02:00'}")).is(201).has(read)
		r.post(acme, order("name: empty", "")).is(201).has("spec: {word: null, big: null, ratio: null, flag: null, moment: null, doc: null}")
		r.post(acme, order("name: zero", "spec: {word: '', big: 0, ratio: 0, flag: false, doc: []}")).is(201).has("spec: {word: '', big: 0, ratio: 0, flag: false, doc: []}")
		assert.Equal(r.t, []string{"empty"}, r.column("SELECT id FROM typed WHERE word IS NULL AND flag IS NULL AND doc IS NULL"))

		const long = "12345678901234567890.0123456789"
		r.sql("UPDATE typed SET price = '" + long + "' WHERE id = 'zero'")
		r.patch(acme+"/zero", "spec: {word: {as: [text]}}").is(200).has(`spec: {word: '{"as":["text"]}'}`)
		assert.Equal(r.t, []string{long}, r.column("SELECT price FROM typed WHERE id = 'zero'"), "an edit of another field keeps the digits")

		r.dsns["db"] += r.dialect("&timezone=Asia/Tokyo", "?parseTime=true", "")
		r.serve(append(edits, "dataSource: {preparedStatements: false}")...)
		r.patch(acme+"/a", "spec: {word: other}").is(200)
		r.patch(acme+"/a", "spec: {word: 'žluť 🐎'}").is(200).has(read)
	})
}

func TestColumnsAreCoercedOrUnmappable(t *testing.T) {
	const unmappable, noon = "", "'2026-03-04T12:00:00Z'"
	onEach(t, func(_ *testing.T, r *fixture) {
		r.sql(`CREATE TABLE samples (tenant TEXT, id TEXT, i TEXT, f TEXT, b TEXT, t TEXT, j TEXT, fi DOUBLE PRECISION, fb DOUBLE PRECISION, ib BIGINT, dt DATE, us ` +
			r.dialect("NUMERIC", "BIGINT UNSIGNED", "TEXT") + ")")
		r.serve(bare, `queries: {list: {sql: "SELECT * FROM samples"}, get: {sql: "SELECT * FROM samples WHERE id = :name"}}`,
			fields("i:integer", "f:number", "b:boolean", "t:timestamp", "j:json", "fi:integer", "fb:boolean", "ib:boolean", "dt:timestamp", "us:string"))
		for n, sample := range []struct{ column, stored, want string }{
			{"i", "-42", "-42"}, {"i", "9223372036854775808", unmappable}, {"i", "1.5", unmappable}, {"i", "many", unmappable},
			{"fi", "3", "3"}, {"fi", "3.5", unmappable}, {"fi", "1e19", unmappable},
			{"f", "1.25", "1.25"}, {"f", "NaN", unmappable}, {"f", "Infinity", unmappable},
			{"b", "t", "true"}, {"b", "FALSE", "false"}, {"b", "yes", unmappable}, {"ib", "-2", "true"}, {"ib", "0", "false"}, {"fb", "0.5", unmappable},
			{"t", "2026-03-04T14:00:00+02:00", noon}, {"t", "2026-03-04 12:00:00", noon}, {"t", "2026-03-04T12:00:00", noon},
			{"t", "2026-03-04 05:00:00-07", noon}, {"t", "2026-03-04 05:00:00.000-07:00", noon}, {"t", "2026-03-04 05:00:00 -0700 MST", noon},
			{"t", "2026-03-04", "'2026-03-04T00:00:00Z'"}, {"dt", "2026-03-04", "'2026-03-04T00:00:00Z'"}, {"t", "noon", unmappable},
			{"j", `"text"`, "text"}, {"j", "{", unmappable}, {"j", "1 2", unmappable},
			{"us", "18446744073709551615", "'18446744073709551615'"},
		} {
			name := fmt.Sprint(sample.column, n)
			r.sql(fmt.Sprintf("INSERT INTO samples (tenant, id, %s) VALUES ('acme', '%s', '%s')", sample.column, name, sample.stored))
			if got := r.get(acme + "/" + name); sample.want == unmappable {
				assert.Equal(r.t, 500, got.code, "%v %s", sample, got)
			} else {
				got.has("spec: {" + sample.column + ": " + sample.want + "}")
			}
		}
	})
}

func TestIdentity(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("order-1001")
		r.change("order-1001", "created = NULL")
		r.serve().get(acme + "/order-1001").has("metadata: {uid: a4356c95-2cb5-5b3a-a37c-a215d7881e34}")
		r.change("order-1001", "created = '2026-03-04 12:00:00'")
		reborn := r.get(acme + "/order-1001").has("metadata: {creationTimestamp: '2026-03-04T12:00:00Z'}")
		assert.NotEqual(t, "a4356c95-2cb5-5b3a-a37c-a215d7881e34", reborn.text("metadata.uid"))

		r.serve("mapping: {uid: note, annotations: null, generation: shipped, fields: [{column: customer, path: spec.customer}, {column: total, path: spec.total, type: integer}]}")
		minted := r.post(acme, order("name: a, uid: mine, generation: 7", "")).is(201).lacks("metadata.generation").text("metadata.uid")
		assert.Len(t, minted, 36)
		r.stores("note = '"+minted+"'", "a")
		r.change("a", "shipped = 3")
		r.patch(acme+"/a", "metadata: {generation: 9}, spec: {total: 1}").is(200).has("metadata: {generation: 3, uid: " + minted + "}")

		r.serve(`mapping: {uid: id}, queries: {create: {sql: "INSERT INTO orders (tenant, id, version) VALUES (:tenant, :id, 1)"}}`)
		r.post(acme, order("name: b", "")).is(201).has("metadata: {name: b, uid: b}")
	})
}

func TestCompositeNamesInClusterScope(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.sql("CREATE TABLE bins (site VARCHAR(9), slot INT); INSERT INTO bins VALUES ('oslo', 1), ('new-york', 2), ('st.paul', 3), ('', 4)")
		r.serve(bare, `resource: {scope: Cluster}, mapping: {name: null, namespace: null, nameColumns: [site, slot], nameSeparator: "."}, queries: {
			list: {sql: "SELECT * FROM bins WHERE COALESCE(:namespace, 'none') = 'none'"},
			get: {sql: "SELECT * FROM bins WHERE site = :site AND slot = :slot"},
			create: {sql: "INSERT INTO bins VALUES (:site, :slot)"},
			delete: {sql: "DELETE FROM bins WHERE site = :site AND slot = :slot"}}`)
		r.get(everywhere).lists("oslo.1", "new-york.2").warns(`\b2\b`)
		r.post(everywhere, order("name: rome.5", "")).is(201).lacks("metadata.namespace")
		r.post(everywhere, order("generateName: rome.", "")).is(400)
		r.post(everywhere, order("name: rome", "")).is(422)
		r.delete(everywhere + "/new-york.2").is(200)
		for _, path := range []string{everywhere + "/oslo", everywhere + "/st.paul.3", everywhere + "/oslo.x", everywhere + "/oslo.01", acme, acme + "/oslo.1"} {
			assert.Equal(r.t, 404, r.get(path).code, path)
		}
		r.get(everywhere).lists("oslo.1", "rome.5")
	})
}

func TestLabelsAndAnnotations(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		const metadata = "labels: {tier: gold, team: red}, annotations: {example.com/note: fragile, other: any text}"
		r.serve().post(acme, order("name: a, "+metadata, "")).is(201).has("metadata: {" + metadata + "}").warns("^$")
		r.stores(`tier = 'gold' AND labels = '{"team":"red"}' AND note = 'fragile' AND annotations = '{"other":"any text"}'`, "a")
		r.patch(acme+"/a", "metadata: {labels: {team: null}, annotations: null}").is(200)
		r.stores("tier = 'gold' AND labels IS NULL AND note IS NULL AND annotations IS NULL", "a")
		r.change("a", `labels = '{"tier": "loses"}', note = ''`)
		r.get(acme + "/a").has("metadata: {labels: {tier: gold}}").lacks("metadata.annotations")

		r.serve(unguarded, `mapping: {labels: {who: customer}, labelsFrom: null, annotationsFrom: null}, queries: {create: null}`)
		r.patch(acme+"/a", "metadata: {labels: {who: label}}, spec: {customer: field}").is(200).has("metadata: {labels: {who: field}}").warns("who")
		r.patch(acme+"/a", "metadata: {labels: {unstored: x}}").is(200).lacks("metadata.labels.unstored").warns("unstored")
		r.patch(acme+"/a", "metadata: {annotations: {unstored: x}}").is(200).lacks("metadata.annotations").warns("unstored")
	})
}

func TestUnmappableRowsAreSkippedOrFailTheRead(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("good", "Bad_Name", "label", "labels", "owner", "total", "homeless")
	r.change("label", "tier = 'not a label'")
	r.change("labels", `labels = '{"a": 1}'`)
	r.change("owner", `owners = '[{"name": "x"}]'`)
	r.change("total", "total = 'many'")
	r.sql("CREATE VIEW strays AS SELECT *, NULLIF(tenant, IIF(id = 'homeless', tenant, '')) AS home FROM orders")
	strays := `mapping: {namespace: home}, queries: {get: null, list: {sql: "SELECT * FROM strays ORDER BY id"}}`
	r.serve(strays, unwatched).get(everywhere).lists("good").warns(`\b6\b.*Bad_Name`)
	assert.EqualValues(t, 6, r.metric("query_rows_unmappable_total"))

	r.serve("mapping: {onUnmappableRow: Fail}").get(acme).is(500).says("Bad_Name")
	r.get(acme + "/good").is(200)
	r.get(acme + "/total").is(500).says("total")
	r.serve(readOnly, "mapping: {generation: absent}").get(acme).is(500).says("absent")
	r.get(acme + "/good").is(500).says("absent")
}

// The garbage collector deletes what an object owns as soon as a list or a watch says that it is gone.
func TestARowThatCannotBeReadDoesNotLookDeleted(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a", "b")
	events := r.serve().watch(acme + "?")
	events.sees("ADDED a", "ADDED b")

	r.change("a", "tier = 'not a label'")
	r.change("b", "total = 2")
	events.sees("MODIFIED b")
	r.change("a", "tier = 'gold'")
	events.sees("MODIFIED a")

	r.sql("ALTER TABLE orders RENAME COLUMN note TO remark")
	r.change("b", "total = 3")
	r.get(acme).is(500).says("no column note")
	r.awaitMore("watch_poll_errors_total")
	r.sql("ALTER TABLE orders RENAME COLUMN remark TO note")
	events.sees("MODIFIED b")
}

func TestTheGarbageCollectorIsShownUnmappableRows(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a", "b")
	uid := r.serve().get(acme + "/a").text("metadata.uid")
	r.change("a", "tier = 'not a label'")
	r.serve().get(acme).lists("b")

	r.client = r.with("User-Agent", "kube-controller-manager/v1.34.0 (linux/amd64) kubernetes/0000000/metadata-informers")
	assert.Contains(t, r.get(acme).lists("a", "b").String(), uid)
	assert.Equal(t, uid, r.watch(acme+"?").until("ADDED a").text("metadata.uid"))
}
