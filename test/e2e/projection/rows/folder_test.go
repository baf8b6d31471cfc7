package rows_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/databases"
)

const (
	onlyB    = `queries: {list: {sql: "SELECT * FROM orders WHERE id = 'b'"}}`
	invoices = groupVersion + "/invoices"
)

func (r *fixture) withFolder() *fixture {
	r.options.StaticDir = r.t.TempDir()
	r.insert("a", "b")
	return r
}

func (r *fixture) inFolder(name string) string { return filepath.Join(r.options.StaticDir, name) }

// document is the edited projection in YAML, under the fixture's name with a suffix.
func (r *fixture) document(suffix string, edits ...string) string {
	p := r.projection(edits...)
	p.Name += suffix
	data, err := yaml.Marshal(p)
	require.NoError(r.t, err)
	return string(data)
}

func (r *fixture) invoices(edits ...string) string {
	return r.document("-invoices", append(edits, "resource: {kind: Invoice, plural: invoices}")...)
}

// save replaces a file in one step, so that the controller never reads half of it.
func (r *fixture) save(name, content string) {
	file := r.inFolder(name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(file), 0o750))
	require.NoError(r.t, os.WriteFile(file+".new", []byte(content), 0o600))
	require.NoError(r.t, os.Rename(file+".new", file))
}

func (r *fixture) awaitFailure(pattern string) {
	await.That(r.t, func(c *assert.CollectT) { assert.Regexp(c, pattern, r.controller.AllServing(nil)) })
}

func (r *fixture) awaitAllServing() {
	await.That(r.t, func(c *assert.CollectT) { assert.NoError(c, r.controller.AllServing(nil)) })
}

func TestTheFolderIsFollowed(t *testing.T) {
	r := newFixture(t, databases.SQLite).withFolder()
	r.save("orders.yaml", "# Other kinds are ignored.\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}\n---\n"+r.document(""))
	r.save(".hidden/invoices.yaml", r.invoices())
	r.save("invoices.txt", r.invoices())
	r.start()
	r.get(invoices).is(404)
	events := r.watch(from(r.get(acme).lists("a", "b").version()))

	r.save("new/deep/invoices.yml", r.invoices())
	r.eventually(func(c client) { c.get(invoices).lists("a", "b") })
	require.NoError(t, os.WriteFile(r.inFolder("new/deep/invoices.yml"), []byte(r.invoices(onlyB)), 0o600))
	r.eventually(func(c client) { c.get(invoices).lists("b") })
	r.insert("c")
	events.sees("ADDED c")

	require.NoError(t, os.Remove(r.inFolder("orders.yaml")))
	events.ends()
	r.eventually(func(c client) {
		c.get(acme).is(404)
		c.get(groupVersion).has("resources: [{name: invoices}]")
	})
}

func TestAMountedConfigMapIsFollowed(t *testing.T) {
	r := newFixture(t, databases.SQLite).withFolder()
	mount := func(generation, content string) {
		r.save(generation+"/orders.yaml", content)
		require.NoError(t, os.Symlink(generation, r.inFolder("..data_tmp")))
		require.NoError(t, os.Rename(r.inFolder("..data_tmp"), r.inFolder("..data")))
	}
	mount("..1", r.document(""))
	require.NoError(t, os.Symlink("..data/orders.yaml", r.inFolder("orders.yaml")))
	r.start()
	require.NoError(t, r.controller.AllServing(nil))
	mount("..2", r.document("", onlyB))
	require.NoError(t, os.RemoveAll(r.inFolder("..1")))
	r.eventually(func(c client) { c.get(acme).lists("b") })
	mount("..3", r.document(""))
	r.eventually(func(c client) { c.get(acme).lists("a", "b") })
}

func TestABrokenEditLeavesThePreviousVersionServing(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.withFolder().save("orders.yaml", r.document(""))
		r.start()
		events := r.watch(from(r.get(acme).version()))
		for _, broken := range []struct{ content, cause string }{
			{"kind: [", "orders.yaml"},
			{r.document("") + "typo: 1\n", "typo"},
			{r.document("", "mapping: {name: null}"), "spec.mapping"},
			{r.document("", "dataSource: {statementTimeout: true}"), "spec.dataSource.statementTimeout"},
			{r.document("", `queries: {get: {sql: "SELECT * FROM nowhere WHERE id = :name"}}`), "spec.queries.get.*nowhere"},
		} {
			r.save("orders.yaml", broken.content)
			r.awaitFailure(broken.cause)
			r.get(acme + "/a").is(200)
		}
		r.save("invoices.yaml", r.invoices())
		r.eventually(func(c client) { c.get(invoices).is(200) })
		r.remove("a")
		events.sees("DELETED a")

		r.save("orders.yaml", r.document("", "watch: {pollInterval: 30ms}"))
		r.awaitAllServing()
		events.ends()
	})
}

func TestAProjectionFailsAloneAndIsRetried(t *testing.T) {
	r := newFixture(t, databases.SQLite).withFolder()
	r.save("all.yaml", r.document("-rival", onlyB)+"---\n"+r.document("")+"---\n"+r.invoices(`queries: {list: {sql: "SELECT * FROM later"}}`))
	r.start()
	r.awaitFailure(r.name + "-rival")
	r.awaitFailure(r.name + "-invoices.*later")
	r.get(acme).lists("a", "b")
	r.get(invoices).is(503)
	assert.EqualValues(t, 1, r.metric("projection_state", "state=serving"))

	r.sql("CREATE VIEW later AS SELECT * FROM orders")
	r.eventually(func(c client) { c.get(invoices).lists("a", "b") })
}

func TestAPoolIsSharedAndReleasedWhenUnused(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		first := r.withFolder().behindProxy()
		var second *testenv.Proxy
		r.dsns["other"], second = r.db.Proxy(t)
		connected := func(toFirst, toSecond int) {
			await.That(t, func(c *assert.CollectT) {
				assert.Equal(c, []int{toFirst, toSecond}, []int{first.Connections(), second.Connections()})
			})
		}
		const single = "dataSource: {maxOpenConns: 1}"
		r.save("orders.yaml", r.document("", single))
		r.save("invoices.yaml", r.invoices(single))
		r.start()
		r.get(acme).is(200)
		r.get(invoices).is(200)
		connected(1, 0)

		r.save("orders.yaml", r.document("", single, "dataSource: {secretRef: {name: other}}"))
		connected(1, 1)
		r.get(invoices).is(200)
		require.NoError(t, os.Remove(r.inFolder("invoices.yaml")))
		connected(0, 1)
		r.stop()
		connected(0, 0)
	}, networked...)
}
