package cache_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/kube/kind"
)

// The API server that the other suites install refuses streaming lists, because its etcd is too old.
// This stands in for one that serves them and nothing else.
func TestListArrivesOverAWatch(t *testing.T) {
	const event = `{"type":%q,"object":{"apiVersion":"v1","kind":"ConfigMap","metadata":%s}}` + "\n"
	lists := make(chan string, 2)
	lists <- `{"namespace":"n","name":"first","uid":"1","resourceVersion":"1"}`
	expire := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "true", req.URL.Query().Get("sendInitialEvents"), req.URL)
		w.Header().Set("Content-Type", "application/json")
		send := func(text string) {
			_, err := fmt.Fprint(w, text)
			assert.NoError(t, err)
			assert.NoError(t, http.NewResponseController(w).Flush())
		}
		send(fmt.Sprintf(event, "ADDED", <-lists))
		send(fmt.Sprintf(event, "BOOKMARK", `{"resourceVersion":"2","annotations":{"k8s.io/initial-events-end":"true"}}`))
		select {
		case <-expire:
			send(`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
		case <-req.Context().Done():
		}
	}))
	defer server.Close()

	ctx, cancel := context.WithCancel(t.Context())
	k, err := kind.Of(&corev1.ConfigMap{}, scheme.Scheme)
	require.NoError(t, err)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(k.GVK, meta.RESTScopeNamespace)
	c, err := cache.New(ctx, &rest.Config{Host: server.URL}, cache.Options{Scheme: scheme.Scheme, Mapper: mapper, HTTPClient: server.Client(), ReadTimeout: time.Minute})
	require.NoError(t, err)
	defer c.Wait()
	defer cancel()

	holdsOnly := func(name string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var list corev1.ConfigMapList
			require.NoError(t, c.List(ctx, &list))
			require.Len(t, list.Items, 1)
			assert.Equal(t, name, list.Items[0].Name)

			informer, err := c.Informer(k)
			require.NoError(t, err)
			health := make(chan cache.Health, 100)
			once, done := context.WithCancel(ctx)
			defer done()
			informer.Observe(once, func(h cache.Health) { health <- h })
			assert.Equal(t, cache.Health{Live: true}, <-health)
		}, time.Minute, 10*time.Millisecond)
	}
	holdsOnly("first")
	lists <- `{"namespace":"n","name":"second","uid":"2","resourceVersion":"2"}`
	expire <- struct{}{}
	holdsOnly("second")
}
