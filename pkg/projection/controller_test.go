package projection_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/skein/skein/pkg/projection"
)

// unsyncedInformer never delivers its first list. It tells the test when the controller adds and removes its handler.
type unsyncedInformer struct {
	cache.ResourceEventHandlerRegistration
	added, removed func()
}

func (unsyncedInformer) HasSynced() bool { return false }

func (i unsyncedInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.added()
	return i, nil
}

func (i unsyncedInformer) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error {
	i.removed()
	return nil
}

// A 404 would tell the garbage collector that the objects are gone.
func TestAControllerThatIsStoppedAsItStartsAnswers503(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	router := projection.NewRouter(authorizerfactory.NewAlwaysAllowAuthorizer())
	var controller *projection.Controller
	var readiness error
	response := httptest.NewRecorder()
	whileStopping := func() {
		router.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/apis/shop.example.com/v1/orders", nil))
		readiness = controller.Ready(nil)
	}
	controller, err := projection.NewController(projection.Options{
		Router: router, Client: fake.NewSimpleDynamicClient(runtime.NewScheme()),
		Projections: unsyncedInformer{added: stop, removed: whileStopping},
	})
	require.NoError(t, err)

	require.NoError(t, controller.Start(ctx))
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.Error(t, readiness)
}
