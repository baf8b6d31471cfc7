package projection_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection"
)

const regions = `
metadata: {name: regions}
spec:
  dataSource: {driver: sqlite, secretRef: {name: inventory, namespace: mesh}}
  resource:
    {group: mesh.example.com, version: v1, kind: Region, plural: regions, scope: Cluster,
     schema: {type: object, properties: {zones: {type: integer}}}}
  queries:
    list: {sql: "SELECT 'west' AS id, 3 AS zones"}
  mapping: {name: id, uid: id, fields: [{column: zones, path: zones, type: integer}]}
`

// This serves one projection with no cluster. A real server puts authentication and authorization in front of the Router.
func Example() {
	var static v1alpha1.CustomResourceProjection
	if err := yaml.UnmarshalStrict([]byte(regions), &static); err != nil {
		log.Fatal(err)
	}
	router := projection.NewRouter(authorizerfactory.NewAlwaysAllowAuthorizer())
	controller, err := projection.NewController(projection.Options{
		Router: router,
		Static: []v1alpha1.CustomResourceProjection{static},
		Compiler: projection.Compiler{
			LookupDSN: func(v1alpha1.SecretReference, string) (string, error) { return "file::memory:", nil },
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- controller.Start(ctx) }()
	for controller.Ready(nil) != nil {
		time.Sleep(10 * time.Millisecond)
	}

	answer := httptest.NewRecorder()
	router.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/apis/mesh.example.com/v1/regions/west", nil))
	fmt.Print(answer.Body)

	stop()
	if err := <-stopped; err != nil {
		log.Fatal(err)
	}
	// Output: {"apiVersion":"mesh.example.com/v1","kind":"Region","metadata":{"name":"west","uid":"west"},"zones":3}
}
