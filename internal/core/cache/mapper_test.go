package cache_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/cache"
)

// Only an aggregated API server can serve one kind as two resources. This stands in for its page.
func TestOnePageIsReadOnceAndItsLastResourceCounts(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		assert.Equal(t, "/apis/shop.test/v1", req.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		_, err := fmt.Fprint(w, `{"resources":[{"name":"drafts","kind":"Order"},{"name":"orders","kind":"Order"},{"name":"orders/status","kind":"Order"}]}`)
		assert.NoError(t, err)
	}))
	defer server.Close()
	m, err := cache.NewMapper(&rest.Config{Host: server.URL}, server.Client())
	require.NoError(t, err)
	for range 2 {
		mapping, err := m.RESTMapping(schema.GroupKind{Group: "shop.test", Kind: "Order"}, "v1")
		require.NoError(t, err)
		require.Equal(t, "orders", mapping.Resource.Resource)
	}
	require.EqualValues(t, 1, requests.Load())
}
