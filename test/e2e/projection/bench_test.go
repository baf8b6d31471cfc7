package projection_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/test/internal/await"
)

const (
	benchObjects, benchPage = 10_000, 500

	// fullPolls is the default way to watch, with room for an unpaged list.
	fullPolls  = "queries: {list: {maxRows: 20000}}, watch: {pollInterval: 5s}"
	watchQuery = "watch: {query: {sql: 'SELECT * FROM orders WHERE :since::bigint IS NULL OR version > :since ORDER BY version'}}"
	notify     = "watch: {notify: {channel: orders}}"
)

// fill adds orders to the fixture's first one until there are total.
func (r *fixture) fill(total int) {
	r.sql(fmt.Sprintf(`INSERT INTO orders (tenant, id, customer, replicas, items, labels)
		SELECT '$ns', 'order-' || lpad(n::text, 6, '0'), 'customer-' || n %% 997, n %% 10,
			jsonb_build_array(jsonb_build_object('sku', 'sku-' || n, 'count', 1), jsonb_build_object('sku', 'wrapping', 'count', 2)),
			jsonb_build_object('region', 'region-' || n %% 3)
		FROM generate_series(2, %d) AS n; ANALYZE orders`, total))
}

// store is a group's orders, as an ordinary ServiceAccount reaches them through kube-apiserver.
type store struct {
	dynamic.ResourceInterface
	group string
	raw   *rest.Request
}

func (r *fixture) store(group string, caller *rest.Config) store {
	raw := kubernetes.NewForConfigOrDie(caller).RESTClient().Get().AbsPath("apis", group, "v1", "namespaces", r.namespace, "orders")
	return store{r.ordersOf(group, caller), group, raw.SetHeader("Accept", "application/json")}
}

func (s store) readPages(b *testing.B, limit int64, total int) {
	for options := (metav1.ListOptions{Limit: limit}); ; {
		page, err := s.List(b.Context(), options)
		require.NoError(b, err)
		total -= len(page.Items)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			require.Zero(b, total)
			return
		}
	}
}

func (s store) readBytes(b *testing.B) int64 {
	body, err := s.raw.Stream(b.Context())
	require.NoError(b, err)
	size, err := io.Copy(io.Discard, body)
	require.NoError(b, errors.Join(err, body.Close()))
	return size
}

// pair is the same orders under the same schema, as rows and as a CRD's objects.
type pair struct {
	*fixture
	projection projection
	rows, crd  store
}

func newPair(b *testing.B) pair {
	r := newFixture(b)
	r.fill(benchObjects)
	var spec v1alpha1.ProjectionSpec
	require.NoError(b, yaml.Unmarshal([]byte(ordersSpec), &spec))
	schema, err := json.Marshal(spec.Resource.Schema)
	require.NoError(b, err)
	r.apply(crd("crd.$group", string(schema)))
	caller := r.user("bench", `"*"`)
	p := pair{r, r.serveOrders(fullPolls), r.store(r.group, caller), r.store("crd."+r.group, caller)}
	r.awaitAnswer(caller, "/apis/crd.$group/v1/namespaces/$ns/orders", "200")

	p.forEachRow(func(row unstructured.Unstructured) error {
		row.SetAPIVersion(p.crd.group + "/v1")
		row.SetResourceVersion("")
		_, err := p.crd.Create(b.Context(), &row, metav1.CreateOptions{})
		return err
	})
	return p
}

func (p pair) forEachRow(do func(unstructured.Unstructured) error) {
	list, err := p.rows.List(p.Context(), metav1.ListOptions{})
	require.NoError(p, err)
	var workers errgroup.Group
	workers.SetLimit(16)
	for _, row := range list.Items {
		workers.Go(func() error { return do(row) })
	}
	require.NoError(p, workers.Wait())
}

// compare reports the medians of a measurement. After one to warm up, the two sides take turns at going first.
func (p pair) compare(b *testing.B, perRound int, measure func(store) time.Duration) {
	sides, times := []store{p.rows, p.crd}, map[string][]time.Duration{}
	for _, side := range sides {
		measure(side)
	}
	for b.Loop() {
		for range perRound {
			for _, side := range sides {
				times[side.group] = append(times[side.group], measure(side))
			}
			slices.Reverse(sides)
		}
	}
	rows, crd := medianMilliseconds(times[p.rows.group]), medianMilliseconds(times[p.crd.group])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rows, "sql-ms")
	b.ReportMetric(crd, "crd-ms")
	b.ReportMetric(rows/crd, "ratio")
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func timed(do func(store)) func(store) time.Duration {
	return func(s store) time.Duration {
		began := time.Now()
		do(s)
		return time.Since(began)
	}
}

// BenchmarkBesideCRD times 10,000 rows of PostgreSQL and 10,000 objects in etcd, behind one kube-apiserver.
func BenchmarkBesideCRD(b *testing.B) {
	p := newPair(b)
	b.Run("reads", p.reads)
	b.Run("watch/full-polls", func(b *testing.B) { p.writes(b, fullPolls) })
	b.Run("watch/query", func(b *testing.B) { p.writes(b, fullPolls, watchQuery) })
	b.Run("watch/notify", p.updatesInSQL)

	// A CRD's objects carry managedFields, and rows do not. Without them both sides send much the same bytes.
	b.Run("no-managed-fields", func(b *testing.B) {
		p.projection.edit(fullPolls).await("Ready", "True")
		p.forEachRow(func(row unstructured.Unstructured) error {
			_, err := p.crd.Patch(b.Context(), row.GetName(), types.MergePatchType, []byte(`{"metadata": {"managedFields": [{}]}}`), metav1.PatchOptions{})
			return err
		})
		p.reads(b)
	})
}

func (p pair) reads(b *testing.B) {
	b.Run("list-bytes", func(b *testing.B) {
		p.compare(b, 1, timed(func(s store) { s.readBytes(b) }))
		b.ReportMetric(float64(p.rows.readBytes(b))/1e6, "sql-MB")
		b.ReportMetric(float64(p.crd.readBytes(b))/1e6, "crd-MB")
	})
	b.Run("list-decoded", func(b *testing.B) { p.compare(b, 1, timed(func(s store) { s.readPages(b, 0, benchObjects) })) })
	b.Run("20-pages", func(b *testing.B) { p.compare(b, 1, timed(func(s store) { s.readPages(b, benchPage, benchObjects) })) })
	b.Run("get", func(b *testing.B) {
		p.compare(b, 100, timed(func(s store) {
			_, err := s.Get(b.Context(), "order-005000", metav1.GetOptions{})
			require.NoError(b, err)
		}))
	})
}

// timeToEvent counts from the start of a write, whether or not its answer comes before the event.
func timeToEvent(b *testing.B, events <-chan string, want string, write func() error) time.Duration {
	began, written := time.Now(), make(chan error, 1)
	go func() { written <- write() }()
	event := await.Value(b, events)
	took := time.Since(began)
	require.NoError(b, await.Value(b, written))
	require.Regexp(b, "^"+want, event)
	return took
}

// writes takes an order through its life again and again, and times one step of it.
func (p pair) writes(b *testing.B, patches ...string) {
	p.projection.edit(patches...).await("Ready", "True")
	scoped := *p.fixture
	scoped.TB = b // The watches end with this benchmark.
	events := map[string]<-chan string{p.rows.group: scoped.watch(p.rows), p.crd.group: scoped.watch(p.crd)}
	live := func(s store) []time.Duration {
		obj := p.read(order("new", "customer: ada"))
		obj.SetAPIVersion(s.group + "/v1")
		return []time.Duration{
			timeToEvent(b, events[s.group], "ADDED new", func() (err error) {
				obj, err = s.Create(b.Context(), obj, metav1.CreateOptions{})
				return err
			}),
			timeToEvent(b, events[s.group], "MODIFIED new", func() error {
				obj.Object["spec"] = map[string]any{"customer": "bob"}
				_, err := s.Update(b.Context(), obj, metav1.UpdateOptions{})
				return err
			}),
			timeToEvent(b, events[s.group], "DELETED new", func() error { return s.Delete(b.Context(), "new", metav1.DeleteOptions{}) }),
		}
	}
	for step, verb := range []string{"create", "update", "delete"} {
		b.Run(verb, func(b *testing.B) { p.compare(b, 3, func(s store) time.Duration { return live(s)[step] }) })
	}
}

func (p pair) updatesInSQL(b *testing.B) {
	p.projection.edit(fullPolls, watchQuery, notify).await("Ready", "True")
	scoped := *p.fixture
	scoped.TB = b
	events := scoped.watch(p.rows)
	var times []time.Duration
	for b.Loop() {
		for range 3 {
			times = append(times, timeToEvent(b, events, "MODIFIED first", func() error {
				_, err := p.db.ExecContext(b.Context(), "UPDATE orders SET author = 'bench' WHERE tenant = $1 AND id = 'first'", p.namespace)
				return err
			}))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMilliseconds(times), "sql-ms")
}

// BenchmarkPagedListMemory gives a new server's resident memory before it lists a table in pages of 500, and its peak. It needs Linux.
func BenchmarkPagedListMemory(b *testing.B) {
	for _, total := range []int{benchObjects, 100_000, 200_000} {
		b.Run(fmt.Sprint(total), func(b *testing.B) {
			r := newFixture(b)
			r.fill(total)
			own, rows := r.serveOrdersApart(watchQuery), r.store(r.group, r.user("bench", "list"))
			atRest := own.mebibytes(b, "VmRSS")
			for b.Loop() {
				rows.readPages(b, benchPage, total)
			}
			b.ReportMetric(atRest, "rest-MiB")
			b.ReportMetric(own.mebibytes(b, "VmHWM"), "peak-MiB")
		})
	}
}

func (s *server) mebibytes(b *testing.B, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	require.NoError(b, err)
	_, value, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(value, &kibibytes)
	require.NoError(b, err)
	return kibibytes / 1024
}
