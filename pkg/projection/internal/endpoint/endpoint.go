// Package endpoint puts k8s.io/apiserver's handlers in front of a store, and describes it for discovery.
package endpoint

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/store"
)

const (
	// maxBodyBytes is kube-apiserver's own limit.
	maxBodyBytes = 3 << 20
	// minWatchTime is how long a watch with no timeout lasts at least.
	minWatchTime = 30 * time.Minute
)

// Endpoint is one resource with its subresources.
type Endpoint struct {
	Plan *plan.Plan

	store   *store.Store
	openAPI *spec3.OpenAPI
	summary []apidiscoveryv2.APIResourceDiscovery
	// parts are by subresource, and "" is the resource itself.
	parts map[string]part
}

type part struct {
	scope   *handlers.RequestScope
	storage rest.Patcher
	verbs   []string
}

// NewScheme has the Go types that the API sends and takes besides rows.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
	metav1.AddToGroupVersion(scheme, autoscalingv1.SchemeGroupVersion)
	return scheme
}

// New builds the handlers of a resource. permission is used only to check whether an apply may create an object.
func New(p *plan.Plan, s *store.Store, permission authorizer.UnconditionalAuthorizer) (*Endpoint, error) {
	openAPI, err := builder.BuildOpenAPIV3(p.CRD(), p.Kind.Version, builder.Options{IncludeSelectableFields: true})
	if err != nil {
		return nil, fmt.Errorf("spec.resource.schema: publishing it as OpenAPI: %w", err)
	}
	merging, err := managedfields.NewTypeConverter(openAPI.Components.Schemas, false)
	if err != nil {
		return nil, fmt.Errorf("spec.resource.schema: preparing it for server-side apply: %w", err)
	}
	scheme := NewScheme()
	metav1.AddToGroupVersion(scheme, p.Kind.GroupVersion())
	kind := objects{Codecs(scheme), p.Kind, p.Schema.Structural, s.CanSelect}
	scope := handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !p.Namespaced()},
		Serializer: kind, Creater: kind, Convertor: kind, UnsafeConvertor: kind, Defaulter: kind, Typer: scheme,
		ParameterCodec: metav1.ParameterCodec, TableConvertor: s, Authorizer: permission, MaxRequestBodyBytes: maxBodyBytes,
		Resource: p.Resource, Kind: p.Kind, HubGroupVersion: p.Kind.GroupVersion(), MetaGroupVersion: metav1.SchemeGroupVersion,
	}
	e := &Endpoint{Plan: p, openAPI: openAPI, store: s, parts: map[string]part{}}
	if err = e.add("", scope, merging, s, p.Verbs()); err == nil && p.Subresources().Status != nil {
		err = e.add("status", scope, merging, s.Status(), subresourceVerbs(p.UpdateStatus))
	}
	if err == nil && p.Subresources().Scale != nil {
		err = e.addScale(scope, scheme)
	}
	if err == nil {
		e.summary, err = endpoints.ConvertGroupVersionIntoToDiscovery(e.Discovery())
	}
	return e, err
}

func (e *Endpoint) addScale(scope handlers.RequestScope, scheme *runtime.Scheme) (err error) {
	scope.Kind, scope.HubGroupVersion = autoscalingv1.SchemeGroupVersion.WithKind("Scale"), autoscalingv1.SchemeGroupVersion
	scope.Serializer, scope.Creater, scope.Convertor, scope.UnsafeConvertor, scope.Defaulter = Codecs(scheme), scheme, scheme, scheme, scheme
	scope.TableConvertor, err = tableconvertor.New([]apiextensionsv1.CustomResourceColumnDefinition{
		{Name: "Desired", Type: "integer", JSONPath: ".spec.replicas"}, {Name: "Available", Type: "integer", JSONPath: ".status.replicas"},
	})
	if err != nil {
		return err
	}
	return e.add("scale", scope, managedfields.NewDeducedTypeConverter(), e.store.Scale(), subresourceVerbs(e.Plan.Update))
}

func (e *Endpoint) add(subresource string, scope handlers.RequestScope, merging managedfields.TypeConverter, storage rest.Patcher, verbs []string) (err error) {
	scope.Subresource = subresource
	scope.FieldManager, err = managedfields.NewDefaultCRDFieldManager(merging, scope.Convertor, scope.Defaulter, scope.Creater, scope.Kind, scope.HubGroupVersion, subresource, nil)
	e.parts[subresource] = part{&scope, storage, verbs}
	return err
}

func subresourceVerbs(write *plan.Query) []string {
	if write == nil {
		return []string{"get"}
	}
	return []string{"get", "update", "patch"}
}

// Handler returns an API error if the request is for nothing that is served.
func (e *Endpoint) Handler(req *http.Request, info *request.RequestInfo) (http.Handler, error) {
	const maxParts = 3 // resource, name and subresource
	part, exists := e.parts[info.Subresource]
	acrossNamespaces := e.Plan.Namespaced() && len(info.Parts) == 1 && (info.Verb == "list" || info.Verb == "watch")
	if !exists || len(info.Parts) > maxParts || e.Plan.Namespaced() != (info.Namespace != "") && !acrossNamespaces {
		return nil, apierrors.NewGenericServerResponse(http.StatusNotFound, info.Verb, e.Plan.Resource.GroupResource(), info.Name, "", 0, false)
	}
	if !slices.Contains(part.verbs, info.Verb) || info.Verb == "create" && info.Name != "" {
		return nil, apierrors.NewMethodNotSupported(e.Plan.Resource.GroupResource(), info.Verb)
	}
	var collection store.Collection = e.store
	if info.Namespace != "" && isNamespaceController(req) {
		collection = e.store.ForNamespaceDeletion()
	}
	switch info.Verb {
	case "get":
		return handlers.GetResource(part.storage, part.scope), nil
	case "create":
		return handlers.CreateResource(e.store, part.scope, nil), nil
	case "update":
		return handlers.UpdateResource(part.storage, part.scope, nil), nil
	case "patch":
		return patching(part), nil
	case "delete":
		return handlers.DeleteResource(e.store, true, part.scope, nil), nil
	case "deletecollection":
		return handlers.DeleteCollection(collection, true, part.scope, nil), nil
	case "watch":
		return markGarbageCollector(handlers.ListResource(e.store, e.store.Watcher(req.URL.Query().Has("sendInitialEvents")), part.scope, true, minWatchTime)), nil
	default:
		return markGarbageCollector(handlers.ListResource(collection, nil, part.scope, false, minWatchTime)), nil
	}
}

// markGarbageCollector recognises the garbage collector's requests by the user agent of kube-controller-manager's metadata informers.
func markGarbageCollector(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.UserAgent(), "/metadata-informers") {
			req = req.WithContext(store.ForGarbageCollector(req.Context()))
		}
		handler(w, req)
	}
}

// isNamespaceController checks the user agent as well as the account, since kube-controller-manager may use one account for all of its
// controllers. A caller who imitates it gains nothing, as the request has been authorized like any other.
func isNamespaceController(req *http.Request) bool {
	const account = "system:serviceaccount:kube-system:namespace-controller"
	if caller, known := request.UserFrom(req.Context()); known && caller.GetName() == account {
		return true
	}
	return strings.HasSuffix(req.UserAgent(), "/namespace-controller") || strings.HasSuffix(req.UserAgent(), "/"+account)
}

// patching forces every apply. A row has no field managers, so each field would otherwise count as someone else's.
func patching(p part) http.HandlerFunc {
	apply := string(types.ApplyYAMLPatchType)
	patch := handlers.PatchResource(p.storage, p.scope, nil, []string{string(types.JSONPatchType), string(types.MergePatchType), apply})
	return func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.Header.Get("Content-Type"), apply) {
			query := req.URL.Query()
			query.Set("force", "true")
			req = req.Clone(req.Context())
			req.URL.RawQuery = query.Encode()
		}
		patch(w, req)
	}
}

// Discovery returns the resource, and then its subresources.
func (e *Endpoint) Discovery() []metav1.APIResource {
	r := e.Plan.Spec.Resource
	resources := []metav1.APIResource{{
		Name: r.Plural, SingularName: r.Singular, Group: r.Group, Version: r.Version, Kind: r.Kind, Namespaced: e.Plan.Namespaced(),
		ShortNames: r.ShortNames, Categories: r.Categories, Verbs: e.Plan.Verbs(),
	}}
	for _, name := range []string{"scale", "status"} {
		if part, served := e.parts[name]; served {
			kind := part.scope.Kind
			resources = append(resources, metav1.APIResource{
				Name: r.Plural + "/" + name, Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: e.Plan.Namespaced(), Verbs: part.verbs,
			})
		}
	}
	return resources
}
