package search_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The test build of OpenSearch has no security plugin, so the permissions themselves cannot be tried.
func TestSlowTheManualHasAPermissionForEveryRequest(t *testing.T) {
	r, recorder := newParallelFixture(t), newBackendProxy(t)
	const index = "kubernetes-networkpolicy"
	var mu sync.Mutex
	made := sets.New[string]()
	recorder.set(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		made.Insert(r.Method + " " + strings.Replace(r.URL.Path, index, "INDEX", 1))
		return false
	})
	r.hub.apply(secret("proxy", fmt.Sprintf("ca.crt: %q", recorder.authority())))
	r.east.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: $ns, name: a}, spec: {podSelector: {}}}")
	reg := r.register("recorded", "$ours", kinds("networking.k8s.io/v1 NetworkPolicy $ns"), store("proxy", recorder.URL)).ready()
	r.awaitIndexed(index, "east/a")
	reg.delete()

	page, err := os.ReadFile("../../../docs/search-index.md")
	require.NoError(t, err)
	documented := sets.New[string]()
	for _, found := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`]*)` \\|").FindAllStringSubmatch(string(page), -1) {
		documented.Insert(found[1])
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, sets.List(documented), sets.List(made))
}
