package projection

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein/skein/pkg/projection/internal/endpoint"
)

// Router answers the paths under /apis and /openapi for the projections of a Controller.
//
// It neither authenticates nor authorizes requests. Put it behind the filters of k8s.io/apiserver, as the not-found
// handler of a generic server's NonGoRestfulMux, with that server's own discovery off. The caller is request.UserFrom.
type Router struct {
	permission authorizer.UnconditionalAuthorizer
	codecs     runtime.NegotiatedSerializer
	directory  *endpoint.Directory

	mu     sync.RWMutex
	routes routes
}

// routes has nil maps before the controller is ready, and after it has stopped.
type routes struct {
	served map[schema.GroupVersionResource]*serving
	// declaredBy has the name of a projection that wants each resource.
	declaredBy map[schema.GroupVersionResource]string
}

// NewRouter returns a Router. It asks permission whether a server-side apply may create its object, which the filters cannot know.
func NewRouter(permission authorizer.UnconditionalAuthorizer) *Router {
	codecs := endpoint.Codecs(endpoint.NewScheme())
	return &Router{permission: permission, codecs: codecs, directory: endpoint.NewDirectory(codecs)}
}

func (r *Router) publish(table routes) {
	listed := map[schema.GroupVersion][]*endpoint.Endpoint{}
	for declared := range table.declaredBy {
		listed[declared.GroupVersion()] = nil
	}
	for resource, s := range table.served {
		listed[resource.GroupVersion()] = append(listed[resource.GroupVersion()], s.endpoint)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes = table
	r.directory.Set(listed)
}

func (r *Router) withdraw() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes = routes{}
}

// ServeHTTP implements http.Handler.
func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if _, filtered := request.RequestInfoFrom(req.Context()); filtered {
		r.serve(w, req)
		return
	}
	resolver := &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	filters.WithAuditInit(filters.WithRequestInfo(filters.WithWarningRecorder(http.HandlerFunc(r.serve)), resolver)).ServeHTTP(w, req)
}

func (r *Router) serve(w http.ResponseWriter, req *http.Request) {
	info, _ := request.RequestInfoFrom(req.Context())
	handler, done, err := r.route(req, info)
	if err != nil {
		responsewriters.ErrorNegotiated(err, r.codecs, schema.GroupVersion{Version: "v1"}, w, req)
		return
	}
	defer done()
	endpoint.LimitYAML(handler).ServeHTTP(w, req)
}

// route never answers 404 for a resource that may come back, since the garbage collector would treat its objects as deleted, and delete what
// they own.
func (r *Router) route(req *http.Request, info *request.RequestInfo) (handler http.Handler, done func(), err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	s, done := r.routes.served[resource], func() {}
	switch {
	case r.routes.served == nil:
		err = apierrors.NewServiceUnavailable("the projection server is starting or stopping")
	case !info.IsResourceRequest:
		handler = r.directory.Handler(strings.TrimSuffix(req.URL.Path, "/"), req.Method)
	case s != nil:
		if handler, err = s.endpoint.Handler(req, info); err == nil && info.Verb != "watch" {
			s.busy.Add(1)
			done = s.busy.Done
		}
	case r.routes.declaredBy[resource] != "":
		err = apierrors.NewServiceUnavailable(fmt.Sprintf("%s is not served, since its projection %s is not ready", resource.GroupResource(), r.routes.declaredBy[resource]))
	}
	if handler == nil && err == nil {
		err = apierrors.NewGenericServerResponse(http.StatusNotFound, info.Verb, schema.GroupResource{}, "", "", 0, false)
	}
	return handler, done, err
}
