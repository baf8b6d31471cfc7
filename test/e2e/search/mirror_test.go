package search_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/app/search/metrics"
	coreobject "github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/test/internal/await"
)

// indexerFixture is an indexer in the test's own process, with a kind of its own, whose objects the test supplies for the clusters a and b.
type indexerFixture struct {
	*fixture
	backendProxy *backendProxy
	gvk          schema.GroupVersionKind
	index        string
	sources      map[string]*catalog.Source
	indexer      *index.Indexer
	desired      index.Desired
}

func newIndexerFixture(t *testing.T) *indexerFixture {
	t.Parallel()
	b := &indexerFixture{fixture: newUnjoinedFixture(t), backendProxy: newBackendProxy(t), sources: map[string]*catalog.Source{}}
	b.gvk = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Kind" + strings.TrimPrefix(b.namespace, "test-")}
	b.index = "kubernetes-" + strings.ToLower(b.gvk.Kind)
	b.hub.apply(secret("proxy", fmt.Sprintf("ca.crt: %q", b.backendProxy.authority())))
	series, err := metrics.New()
	require.NoError(t, err)

	objects := catalog.New(func(gvk schema.GroupVersionKind, cluster string) { b.indexer.Compare(gvk, cluster) })
	ctx, stop := context.WithCancel(logging.Into(t.Context(), zap.NewNop()))
	b.indexer = index.New(ctx, index.Options{Hub: "hub", Catalog: objects, Secrets: b.hub.Client(), Metrics: series, Interval: 200 * time.Millisecond, Changed: func() {}})
	t.Cleanup(func() {
		stop()
		b.indexer.Wait()
	})
	b.desired = index.Desired{
		Location: index.Location{GVK: b.gvk, Store: askBackend[struct {
			UUID string `json:"cluster_uuid"`
		}](t, http.MethodGet, "/", "").UUID},
		Backend: search.OpenSearch{Addresses: []string{b.backendProxy.URL}, SecretRef: search.SecretReference{Namespace: b.namespace, Name: "proxy"}},
		Scope:   catalog.Scope{"a": {""}, "b": {""}},
	}
	objects.Select(catalog.Selection{b.gvk: b.desired.Scope})
	for cluster := range b.desired.Scope {
		b.sources[cluster] = objects.Kind(b.gvk).Restart(cluster, "")
		b.sources[cluster].Listed()
	}
	return b
}

func (b *indexerFixture) begin() { b.indexer.Set([]index.Desired{b.desired}, nil) }

func (b *indexerFixture) put(cluster, name string, edits ...func(*unstructured.Unstructured)) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(b.gvk)
	obj.SetName(name)
	obj.SetUID(types.UID("uid-" + name))
	obj.SetResourceVersion(fmt.Sprint(time.Now().UnixNano()))
	for _, edit := range edits {
		edit(obj)
	}
	b.sources[cluster].Put(coreobject.Whole(obj))
}

func (b *indexerFixture) fill(count int) {
	for n := range count {
		b.put("a", fmt.Sprint("object-", n))
	}
}

func (b *indexerFixture) awaitProgress(pattern string) {
	b.Helper()
	await.That(b, func(c *assert.CollectT) {
		condition := b.indexer.Progress(b.desired)
		assert.Regexp(c, pattern, condition.Reason+": "+condition.Message)
	})
}

// awaitCount waits for that many documents, and for the indexer to report no error.
func (b *indexerFixture) awaitCount(want int) {
	b.Helper()
	await.That(b, func(c *assert.CollectT) {
		askBackend[struct{}](c, http.MethodPost, "/"+b.index+"/_refresh", "")
		assert.Equal(c, want, askBackend[struct{ Count int }](c, http.MethodGet, "/"+b.index+"/_count", "").Count)
	})
	b.awaitProgress("^: $")
}

func (b *indexerFixture) mappedFields() int {
	return len(askBackend[struct{ Fields map[string]json.RawMessage }](b, http.MethodGet, "/"+b.index+"/_field_caps?fields=*", "").Fields)
}

func isBulk(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/_bulk") }

func TestSlowADocumentHasKarmadasShapeAndCanBeFoundByClusterLabelAndText(t *testing.T) {
	b := newIndexerFixture(t)
	full := func(obj *unstructured.Unstructured) {
		obj.Object["spec"], obj.Object["data"] = content.Fields{"image": "nginx:1.25"}, content.Fields{"setting": "unindexed"}
		content.Map(obj.Object, "metadata")["creationTimestamp"] = "2026-01-02T03:04:05Z"
		obj.SetLabels(map[string]string{"app": "web", "app.kubernetes.io/name": "web"})
		obj.SetResourceVersion("7")
	}
	b.put("a", "web", full)
	b.put("b", "web") // A cloned cluster has the same UID.
	b.begin()
	b.awaitCount(2)

	found := documents(t, b.index, `{"bool":{"filter":[{"term":{"cluster":"a"}},{"term":{"group":"example.com"}},{"term":{"labels":"app.kubernetes.io/name=web"}},
		{"term":{"metadata.name.keyword":"web"}},{"match_phrase":{"text":"nginx:1.25"}}]}}`)
	require.Len(t, found, 1)
	source, err := json.Marshal(found[0].Source)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"apiVersion": "example.com/v1", "kind": "`+b.gvk.Kind+`", "spec": "{\"image\":\"nginx:1.25\"}", "status": "null",
		"metadata": {"name": "web", "namespace": "", "creationTimestamp": "2026-01-02T03:04:05Z", "deletionTimestamp": null,
			"labels": {"app": "web", "app.kubernetes.io/name": "web"}, "annotations": {"resource.karmada.io/cached-from-cluster": "a"}},
		"cluster": "a", "group": "example.com", "labels": ["app.kubernetes.io/name=web", "app=web"], "text": "app.kubernetes.io/name=web\napp=web\nnginx:1.25\nweb",
		"skein": {"owner": "hub/example.com/v1/`+b.gvk.Kind+`", "id": "a_uid-web_v1.example.com", "namespace": "", "revision": "1/7"}}`, string(source))
	assert.Equal(t, "a_uid-web_v1.example.com", found[0].ID)
}

func TestSlowLabelsAddNoFieldEvenAfterTheIndexIsDeleted(t *testing.T) {
	b := newIndexerFixture(t)
	b.begin()
	b.awaitCount(0)
	before := b.mappedFields()

	askBackend[struct{}](t, http.MethodDelete, "/"+b.index, "")
	labels := map[string]string{}
	for n := range 1500 {
		labels[fmt.Sprint("key", n)], labels[fmt.Sprint("key", n, ".below/name")] = "a", "b"
	}
	b.put("a", "labelled", func(obj *unstructured.Unstructured) {
		obj.SetLabels(labels)
		obj.SetAnnotations(map[string]string{"long": strings.Repeat("x", 100_000)})
	})
	b.awaitCount(1)
	assert.Equal(t, before, b.mappedFields())
}

func TestSlowAnIndexThatExistsKeepsOthersDocuments(t *testing.T) {
	b := newIndexerFixture(t)
	askBackend[struct{}](t, http.MethodPut, "/"+b.index, `{"mappings":{"properties":{"cluster":{"type":"long"}}}}`)
	b.put("a", "web")
	b.begin()
	b.awaitProgress("^Refused: .*its mapping is not skein's; delete the index")

	b.indexer.Set(nil, nil)
	askBackend[struct{}](t, http.MethodDelete, "/"+b.index, "")
	askBackend[struct{}](t, http.MethodPut, "/"+b.index, `{"mappings":{"properties":{"kind":{"type":"text"},"spec":{"type":"object","enabled":false}}}}`)
	askBackend[struct{}](t, http.MethodPut, "/"+b.index+"/_doc/karmadas", `{"kind":"Thing","spec":"null"}`)
	b.begin()
	b.awaitCount(2)
	askBackend[struct{}](t, http.MethodPut, "/"+b.index+"/_doc/another-hubs?refresh", `{"cluster":"a","skein":{"owner":"other/example.com/v1","id":"another-hubs"}}`)
	b.desired.Scope = nil
	b.begin()
	b.awaitCount(2)
	assert.Empty(t, documents(t, b.index, `{"term":{"metadata.name.keyword":"web"}}`))
}

func TestSlowAScanOfManyPagesFindsEveryLeftover(t *testing.T) {
	b := newIndexerFixture(t)
	const count = 5500
	var bulks atomic.Int32
	b.backendProxy.set(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		if isBulk(r) {
			bulks.Add(1)
		}
		return false
	})
	b.fill(count)
	b.begin()
	b.awaitCount(count)
	assert.LessOrEqual(t, bulks.Load(), int32(10))

	b.indexer.Set(nil, nil)
	for n := range count - 1 {
		b.sources["a"].Delete(client.ObjectKey{Name: fmt.Sprint("object-", n)})
	}
	b.begin()
	b.awaitCount(1)
}

func TestSlowWritesYieldToABusyServer(t *testing.T) {
	b := newIndexerFixture(t)
	var busy atomic.Int32
	b.backendProxy.set(func(w http.ResponseWriter, r *http.Request, body []byte) bool {
		switch lines := bytes.Count(body, []byte("\n")); {
		case !isBulk(r):
			return false
		case len(body) > 40_000:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case busy.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case busy.Load() == 2:
			const item = `{"index":{"status":429,"error":{"type":"rejected_execution_exception","reason":"the queue is full"}}}`
			_, err := fmt.Fprintf(w, `{"items":[%s%s]}`, strings.Repeat(item+",", lines/2-1), item)
			assert.NoError(t, err)
		default:
			return false
		}
		return true
	})
	b.fill(300)
	b.begin()
	b.awaitCount(300)

	t.Log("one document that is too large fails alone, until it changes")
	b.put("b", "large", func(obj *unstructured.Unstructured) { obj.Object["spec"] = strings.Repeat("x", 50_000) })
	b.put("b", "small")
	b.awaitProgress("^DocumentsRejected: .*/large of cluster b: OpenSearch answered 413")
	assert.Len(t, documents(t, b.index, `{"term":{"cluster":"b"}}`), 1)
	b.put("b", "large")
	b.awaitCount(302)
}

func TestSlowEachItemsErrorCounts(t *testing.T) {
	b := newIndexerFixture(t)
	b.put("a", "first")
	b.begin()
	b.awaitCount(1)

	t.Log("a document that OpenSearch rejects")
	b.put("a", "immense", func(obj *unstructured.Unstructured) { obj.SetNamespace(strings.Repeat("x", 40_000)) })
	b.put("a", "second")
	b.awaitProgress("^DocumentsRejected: .*OpenSearch answered 400 Bad Request: illegal_argument_exception")
	assert.Len(t, documents(t, b.index, `{"match_all":{}}`), 2)
	b.sources["a"].Delete(client.ObjectKey{Namespace: strings.Repeat("x", 40_000), Name: "immense"})
	b.awaitCount(2)

	t.Log("an index that is closed to writes, which only the items tell")
	askBackend[struct{}](t, http.MethodPut, "/"+b.index+"/_settings", `{"index.blocks.write":true}`)
	b.sources["a"].Delete(client.ObjectKey{Name: "first"})
	b.awaitProgress("^Forbidden: .*cluster_block_exception")
	askBackend[struct{}](t, http.MethodPut, "/"+b.index+"/_settings", `{"index.blocks.write":false}`)
	b.awaitCount(1)
}
