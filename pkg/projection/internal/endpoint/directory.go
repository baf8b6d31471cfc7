package endpoint

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/google/uuid"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/kube-openapi/pkg/cached"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Directory serves discovery and OpenAPI. Set must not be called concurrently with Handler.
type Directory struct {
	codecs     runtime.NegotiatedSerializer
	aggregated aggregated.ResourceManager
	v2         *http.ServeMux
	v3         *handler3.OpenAPIService

	listed  map[schema.GroupVersion][]*Endpoint
	summary []apidiscoveryv2.APIGroupDiscovery
	pages   map[string]http.Handler
}

// NewDirectory returns an empty directory.
func NewDirectory(codecs runtime.NegotiatedSerializer) *Directory {
	d := &Directory{codecs: codecs, aggregated: aggregated.NewResourceManager("apis"), v2: http.NewServeMux(), v3: handler3.NewOpenAPIService()}
	// The aggregator requires an OpenAPI v2 document. It can be empty, since clients read schemas from v3.
	empty := spec.SwaggerProps{Swagger: "2.0", Info: &spec.Info{InfoProps: spec.InfoProps{Title: "skein projection", Version: "v1"}}, Paths: &spec.Paths{}}
	handler.NewOpenAPIService(&spec.Swagger{SwaggerProps: empty}).RegisterOpenAPIVersionedService("/openapi/v2", d.v2)
	return d
}

// Handler returns nil for a path that it does not have.
func (d *Directory) Handler(path, method string) http.Handler {
	if method != http.MethodGet {
		return nil
	}
	return d.pages[path]
}

// Set replaces what is listed. A group version with no endpoint still answers, so that its APIService stays available.
func (d *Directory) Set(listed map[schema.GroupVersion][]*Endpoint) {
	for _, endpoints := range listed {
		slices.SortFunc(endpoints, func(a, b *Endpoint) int { return cmp.Compare(a.Plan.Resource.Resource, b.Plan.Resource.Resource) })
	}
	for each := range d.listed {
		if len(listed[each]) == 0 {
			d.v3.DeleteGroupVersion("apis/" + each.String())
		}
	}
	d.pages = map[string]http.Handler{"/openapi/v2": d.v2, "/openapi/v3": http.HandlerFunc(d.v3.HandleDiscovery)}
	var groups metav1.APIGroupList
	var summary []apidiscoveryv2.APIGroupDiscovery
	for _, each := range slices.SortedFunc(maps.Keys(listed), byPreference) {
		if d.addVersion(each, listed[each]); len(listed[each]) == 0 {
			continue
		}
		entry := metav1.GroupVersionForDiscovery{GroupVersion: each.String(), Version: each.Version}
		if last := len(summary) - 1; last < 0 || summary[last].Name != each.Group {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: each.Group, PreferredVersion: entry})
			summary = append(summary, apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: each.Group}})
		}
		last := len(summary) - 1
		groups.Groups[last].Versions = append(groups.Groups[last].Versions, entry)
		summary[last].Versions = append(summary[last].Versions, summarize(each, listed[each]))
	}
	for n, group := range groups.Groups {
		d.pages["/apis/"+group.Name] = d.page(&groups.Groups[n])
	}
	if !reflect.DeepEqual(summary, d.summary) {
		d.summary = summary
		d.aggregated.SetGroups(summary) // This logs each group, so it is called only on a change.
	}
	d.pages["/apis"], d.listed = aggregated.WrapAggregatedDiscoveryToHandler(d.page(&groups), d.aggregated, nil), listed
}

func byPreference(a, b schema.GroupVersion) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
}

func (d *Directory) addVersion(each schema.GroupVersion, endpoints []*Endpoint) {
	path := "apis/" + each.String()
	resources := &metav1.APIResourceList{GroupVersion: each.String(), APIResources: []metav1.APIResource{}}
	var specs []*spec3.OpenAPI
	for _, e := range endpoints {
		resources.APIResources, specs = append(resources.APIResources, e.Discovery()...), append(specs, e.openAPI)
	}
	d.pages["/"+path] = d.page(resources)
	if len(endpoints) == 0 {
		return
	}
	d.pages["/openapi/v3/"+path] = http.HandlerFunc(d.serveSchemas)
	if !slices.Equal(endpoints, d.listed[each]) {
		d.v3.UpdateGroupVersionLazy(path, cached.Once(cached.Func(func() (*spec3.OpenAPI, string, error) {
			merged, err := builder.MergeSpecsV3(specs...)
			return merged, uuid.NewString(), err
		})))
	}
}

// serveSchemas ignores the hash in the request. The aggregator publishes outdated hashes, and does not follow a redirect to the current one.
func (d *Directory) serveSchemas(w http.ResponseWriter, req *http.Request) {
	req = req.Clone(req.Context())
	req.URL.RawQuery = ""
	d.v3.HandleGroupVersion(w, req)
}

// page copies its object for each request, since encoding writes to it.
func (d *Directory) page(obj runtime.Object) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		responsewriters.WriteObjectNegotiated(d.codecs, negotiation.DefaultEndpointRestrictions, schema.GroupVersion{Version: "v1"}, w, req, http.StatusOK, obj.DeepCopyObject(), false)
	}
}

func summarize(each schema.GroupVersion, endpoints []*Endpoint) apidiscoveryv2.APIVersionDiscovery {
	summary := apidiscoveryv2.APIVersionDiscovery{Version: each.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
	for _, e := range endpoints {
		summary.Resources = append(summary.Resources, e.summary...)
	}
	return summary
}
