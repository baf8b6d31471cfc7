package compat_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/dynamic"

	crisp "github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection"
	"github.com/skein/skein/test/internal/await"
)

// project runs a controller over an empty SQLite database until the test ends.
func project(t *testing.T, opts projection.Options) *projection.Router {
	opts.Router = projection.NewRouter(authorizerfactory.NewAlwaysAllowAuthorizer())
	opts.Client = dynamic.NewForConfigOrDie(servers.Hub.Config())
	opts.Compiler.LookupDSN = func(crisp.SecretReference, string) (string, error) { return "file::memory:", nil }
	controller, err := projection.NewController(opts)
	require.NoError(t, err)
	run(t, controller.Start)
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, controller.AllServing(nil)) })
	return opts.Router
}

func getRow(t *testing.T, router *projection.Router) string {
	answer := httptest.NewRecorder()
	router.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/apis/stock.example.com/v1/depots/coast-a", nil))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body)
	return answer.Body.String()
}

// Owner references elsewhere hold a row's name and UID.
func TestARowIsTheSameObject(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		static := decode[*crisp.CustomResourceProjection](t, r.objects("resources.yaml", "CustomResourceProjection")[0])
		router := project(t, projection.Options{Static: []crisp.CustomResourceProjection{*static}})
		requireSubset(t, parse[any](t, getRow(t, router)), parse[any](t, r.text("row.json")), "row")
	})
}

func TestAnAPIServiceWithNoProjectionIsRemoved(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		service := r.objects("apiservice.yaml")[0]
		delete(service.Object, "status") // The aggregator writes the status, and would conflict with the restore.
		restore(t, service)
		project(t, projection.Options{StaticDir: t.TempDir(), APIService: projection.APIServiceOptions{Enabled: true}})
		awaitGone(t, service)
	})
}
