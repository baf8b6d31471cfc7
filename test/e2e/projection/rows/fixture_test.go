package rows_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/databases"
	"github.com/skein/skein/test/internal/process"
)

const (
	groupVersion = "/apis/store.example.com/v1"
	everywhere   = groupVersion + "/orders"
	acme         = groupVersion + "/namespaces/acme/orders"
	globex       = groupVersion + "/namespaces/globex/orders"
)

// Edits of the projection that several tests make.
const (
	unwatched = "watch: {disabled: true}"
	// rarePolls leaves only the server's own writes to cause a poll.
	rarePolls = "watch: {pollInterval: 1h}"
	// readOnly frees a test to map other columns.
	readOnly = "queries: {create: null, update: null, delete: null, markDeleted: null}, mapping: {finalizers: null}"
	// bare is readOnly with nothing mapped but the name and the namespace, and any spec.
	bare = `queries: {get: null, create: null, update: null, delete: null, markDeleted: null},
		resource: {selectableFields: null, schema: {properties: {spec: {properties: null, x-kubernetes-preserve-unknown-fields: true}}}},
		mapping: {resourceVersion: null, creationTimestamp: null, deletionTimestamp: null, labels: null, labelsFrom: null,
			annotations: null, annotationsFrom: null, finalizers: null, ownerReferences: null, fields: null}`
	unguarded = `queries: {
		update: {sql: "UPDATE orders SET version = next_version(), customer = :customer, total = :total WHERE tenant = :namespace AND id = :name"},
		delete: {sql: "DELETE FROM orders WHERE tenant = :namespace AND id = :name"}}`
	unversioned = unguarded + ", mapping: {resourceVersion: null}"
)

var (
	networked      = []string{databases.Postgres, databases.MySQL}
	fixtures       atomic.Int64
	ordersResource = schema.GroupVersionResource{Group: "store.example.com", Version: "v1", Resource: "orders"}
)

// fixture is a database with the table of orders, a server of it, and a client.
type fixture struct {
	client
	t  *testing.T
	db *databases.Database
	// name is the projection's. It is unique, since all fixtures share the metrics.
	name string
	// dsns are by the name of their Secret. A change takes effect at the next start.
	dsns    map[string]string
	options projection.Options

	log        process.Output
	router     atomic.Pointer[projection.Router]
	controller *projection.Controller
	stop       func()
}

// onEach runs a test on every database, or on those given.
func onEach(t *testing.T, test func(t *testing.T, r *fixture), drivers ...string) {
	t.Parallel()
	if drivers == nil {
		drivers = databases.Drivers
	}
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) { test(t, newFixture(t, driver)) })
	}
}

func newFixture(t *testing.T, driver string) *fixture {
	t.Parallel()
	r := fixtureOver(t, servers.New(t, driver))
	r.sql(testdata(t, "orders.sql") + testdata(t, driver+".sql"))
	return r
}

func fixtureOver(t *testing.T, db *databases.Database) *fixture {
	r := &fixture{t: t, db: db, name: fmt.Sprint("orders-", fixtures.Add(1)), dsns: map[string]string{"db": db.DSN}, stop: func() {}}
	server := httptest.NewServer(r)
	r.client = client{checker: t, http: server.Client(), url: server.URL, header: http.Header{}}
	t.Cleanup(func() {
		r.stop()
		server.CloseClientConnections()
		server.Close()
		if db.Password != "" {
			assert.NotContains(t, r.log.String()+strayLog.String(), db.Password)
		}
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

// ServeHTTP takes the caller's identity from the request, without authentication.
func (r *fixture) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	caller := &user.DefaultInfo{Name: req.Header.Get("User"), UID: req.Header.Get("Uid"), Groups: req.Header.Values("Group")}
	if scopes := req.Header.Values("Scope"); scopes != nil {
		caller.Extra = map[string][]string{"scopes": scopes}
	}
	r.router.Load().ServeHTTP(w, req.WithContext(request.WithUser(logr.NewContext(req.Context(), loggerTo(&r.log)), caller)))
}

// authorize allows everything, except that the editor may not create.
func authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if a.GetUser().GetName() == "editor" && a.GetVerb() == "create" {
		return authorizer.DecisionDeny, "editors only edit", nil
	}
	return authorizer.DecisionAllow, "", nil
}

// projection returns testdata/orders.yaml with merge patches of its spec, each in YAML without the outer braces.
func (r *fixture) projection(edits ...string) v1alpha1.CustomResourceProjection {
	spec := toJSON(r.t, testdata(r.t, "orders.yaml"))
	for _, edit := range slices.Concat([]string{"dataSource: {driver: " + r.db.Driver + "}"}, edits) {
		var err error
		spec, err = jsonpatch.MergePatch(spec, toJSON(r.t, "{"+edit+"}"))
		require.NoError(r.t, err)
	}
	p := v1alpha1.CustomResourceProjection{ObjectMeta: metav1.ObjectMeta{Name: r.name}}
	p.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind("CustomResourceProjection"))
	require.NoError(r.t, yaml.UnmarshalStrict(spec, &p.Spec))
	return p
}

// serve starts a controller with the edited projection, in place of the one that runs.
func (r *fixture) serve(edits ...string) *fixture {
	r.options.Static = []v1alpha1.CustomResourceProjection{r.projection(edits...)}
	r.start()
	require.NoError(r.t, r.controller.AllServing(nil))
	return r
}

// peer serves the same from the same database, as another replica would.
func (r *fixture) peer() *fixture {
	peer := fixtureOver(r.t, r.db)
	peer.options = r.options
	peer.start()
	return peer
}

// start ends the controller that runs, if any, and returns when a new one is ready.
func (r *fixture) start() {
	r.stop()
	options, dsns := r.options, maps.Clone(r.dsns)
	options.Router = projection.NewRouter(authorizer.AuthorizerFunc(authorize))
	options.Compiler.LookupDSN = func(secret v1alpha1.SecretReference, _ string) (string, error) { return dsns[secret.Name], nil }
	controller, err := projection.NewController(options)
	require.NoError(r.t, err)
	r.router.Store(options.Router)
	ctx, cancel := context.WithCancel(logr.NewContext(context.Background(), loggerTo(&r.log)))
	ended := make(chan error, 1)
	go func() { ended <- controller.Start(ctx) }()
	r.controller, r.stop = controller, sync.OnceFunc(func() {
		cancel()
		assert.NoError(r.t, await.Value(r.t, ended))
	})
	await.That(r.t, func(c *assert.CollectT) { assert.NoError(c, controller.Ready(nil)) })
}

// eventually repeats check until all of its assertions hold.
func (r *fixture) eventually(check func(c client)) {
	await.That(r.t, func(collect *assert.CollectT) {
		c := r.client
		c.checker = collect
		check(c)
	})
}

func (r *fixture) orders() dynamic.NamespaceableResourceInterface {
	c, err := dynamic.NewForConfigAndClient(r.config(), r.http)
	require.NoError(r.t, err)
	return c.Resource(ordersResource)
}

func (r *fixture) config() *rest.Config { return &rest.Config{Host: r.url, QPS: -1} }

// metric sums this projection's series that have the labels, each given as name=value. A histogram gives its count.
func (r *fixture) metric(name string, labels ...string) (sum float64) {
	families, err := metrics.Registry.Gather()
	assert.NoError(r.t, err)
	for _, family := range families {
		if family.GetName() != "skein_projection_"+name {
			continue
		}
		for _, series := range family.GetMetric() {
			missing := append([]string{"projection=" + r.name}, labels...)
			for _, label := range series.GetLabel() {
				missing = slices.DeleteFunc(missing, func(wanted string) bool { return wanted == label.GetName()+"="+label.GetValue() })
			}
			if len(missing) == 0 {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

func (r *fixture) awaitMetric(want float64, name string) {
	await.That(r.t, func(c *assert.CollectT) { assert.Equal(c, want, r.metric(name), name) })
}

func (r *fixture) awaitMore(name string, labels ...string) {
	before := r.metric(name, labels...)
	await.That(r.t, func(c *assert.CollectT) { assert.Greater(c, r.metric(name, labels...), before, name) })
}

// dialect picks what suits the fixture's database.
func (r *fixture) dialect(postgres, mysql, sqlite string) string {
	return map[string]string{databases.Postgres: postgres, databases.MySQL: mysql, databases.SQLite: sqlite}[r.db.Driver]
}

func (r *fixture) sql(statements string) { r.db.Run(r.t, statements) }

// insert adds orders by SQL. A name is in acme unless it reads namespace/name.
func (r *fixture) insert(names ...string) {
	var rows []string
	for _, name := range names {
		if !strings.Contains(name, "/") {
			name = "acme/" + name
		}
		rows = append(rows, "('"+strings.Replace(name, "/", "', '", 1)+"', next_version(), 'ann', 1)")
	}
	r.sql("INSERT INTO orders (tenant, id, version, customer, total) VALUES " + strings.Join(rows, ", "))
}

// change updates an order by SQL, and moves its version.
func (r *fixture) change(name, assignments string) {
	r.sql("UPDATE orders SET version = next_version(), " + assignments + " WHERE id = '" + name + "'")
}

func (r *fixture) remove(name string) { r.sql("DELETE FROM orders WHERE id = '" + name + "'") }

// column returns what a query of one column finds.
func (r *fixture) column(query string) (values []string) {
	rows, err := r.db.QueryContext(r.t.Context(), query)
	require.NoError(r.t, err)
	defer func() { assert.NoError(r.t, rows.Close()) }()
	for rows.Next() {
		var value string
		require.NoError(r.t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(r.t, rows.Err())
	return values
}

// stores requires exactly these orders to meet an SQL condition.
func (r *fixture) stores(condition string, names ...string) {
	require.ElementsMatch(r.t, names, r.column("SELECT id FROM orders WHERE "+condition), condition)
}

func testdata(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(data)
}
