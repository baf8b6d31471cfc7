package server

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	optionscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	endpoints "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein/skein/internal/app/search/catalog"
)

// The parameters that search adds to those of a Kubernetes list.
const (
	ClusterParameter = "cluster"
	TextParameter    = "text"
)

func parameters() []string {
	return []string{
		ClusterParameter, TextParameter, "labelSelector", "fieldSelector", "limit", "continue",
		"watch", "resourceVersion", "allowWatchBookmarks", "timeoutSeconds", "timeout", "includeObject",
	}
}

type request struct {
	attributes authorizer.AttributesRecord
	resource   schema.GroupVersionResource
	options    internalversion.ListOptions
	query      catalog.Query
	cursor     cursor
	// since is the resourceVersion, or 0.
	since uint64
	// asTable is whether the caller prefers a Table, and include is how much of each object its rows have.
	asTable bool
	include metav1.IncludeObjectPolicy
}

// cursor is a continue token. It gives no access, since each page's request is authorized and filtered by itself.
type cursor struct {
	After catalog.Position
	// Version is the first page's, from which a watch misses no change to any page.
	Version uint64
}

func (c cursor) encode() (string, error) {
	encoded, err := json.Marshal(c)
	return base64.RawURLEncoding.EncodeToString(encoded), err
}

func (c *cursor) decode(token string) error {
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(encoded, c) != nil || c.Version == 0 {
		return errors.New("continue: it is not a token of the search API")
	}
	return nil
}

func parseRequest(r *http.Request) (*request, error) {
	path, ours := strings.CutPrefix(r.URL.Path, Path+"/")
	if !ours {
		return nil, refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "only paths under %s/ are served here", Path)
	}
	if r.Method != http.MethodGet {
		return nil, refuse(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the search API only reads")
	}
	paths := endpoints.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := paths.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/" + path}})
	if err != nil || len(info.Parts) > 2 || info.Verb != "get" && info.Verb != "list" {
		return nil, refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "the search API serves collections and names, with no subresources")
	}
	req := &request{
		asTable:  prefersTable(r),
		resource: schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource},
		attributes: authorizer.AttributesRecord{
			ResourceRequest: info.IsResourceRequest, Path: info.Path, Verb: info.Verb,
			APIGroup: info.APIGroup, APIVersion: info.APIVersion, Resource: info.Resource, Namespace: info.Namespace, Name: info.Name,
		},
	}
	// The path of a Namespace has its name where others have their namespace.
	if info.APIGroup != "" || info.Resource != "namespaces" || info.Namespace != info.Name {
		req.query.Namespace = info.Namespace
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err == nil {
		err = req.parseQuery(values)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return req, nil
}

func (req *request) parseQuery(values url.Values) (err error) {
	for name, given := range values {
		if !slices.Contains(parameters(), name) {
			return fmt.Errorf("there is no parameter %q, only: %s", name, strings.Join(parameters(), ", "))
		}
		if len(given) > 1 && name != ClusterParameter {
			return fmt.Errorf("%s is given twice", name)
		}
	}
	options, q := &req.options, &req.query
	if err := optionscheme.ParameterCodec.DecodeParameters(values, metav1.SchemeGroupVersion, options); err != nil {
		return err
	}
	switch req.include = metav1.IncludeObjectPolicy(values.Get("includeObject")); {
	case !slices.Contains([]metav1.IncludeObjectPolicy{"", metav1.IncludeNone, metav1.IncludeMetadata, metav1.IncludeObject}, req.include):
		return errors.New("includeObject must be None, Metadata or Object")
	case options.Limit < 0 || options.TimeoutSeconds != nil && *options.TimeoutSeconds < 0:
		return errors.New("limit and timeoutSeconds cannot be negative")
	case slices.Contains(values[ClusterParameter], ""):
		return errors.New("cluster is empty; leave it out to search all")
	case options.Continue != "" && (options.Watch || options.ResourceVersion != ""):
		return errors.New("continue goes with neither watch nor resourceVersion")
	case options.Continue != "":
		err = req.cursor.decode(options.Continue)
	case options.ResourceVersion != "":
		if req.since, err = strconv.ParseUint(options.ResourceVersion, 10, 64); err != nil {
			return errors.New("resourceVersion: it is not that of a list from the search API")
		}
	}
	if options.Watch {
		req.attributes.Verb = "watch"
	}
	text, textErr := catalog.ParseText(values.Get(TextParameter))
	q.Clusters, q.Labels, q.Text = sets.New(values[ClusterParameter]...), options.LabelSelector, text
	return errors.Join(err, textErr, req.parseFields())
}

func (req *request) parseFields() error {
	attributes, selector := &req.attributes, req.options.FieldSelector
	if selector == nil {
		selector = fields.Everything()
	}
	for _, requirement := range selector.Requirements() {
		if requirement.Field != catalog.NameField && requirement.Field != catalog.NamespaceField {
			return fmt.Errorf("fieldSelector: %q is not supported, only %s and %s; a text finds any string", requirement.Field, catalog.NameField, catalog.NamespaceField)
		}
	}
	// As in Kubernetes, a grant for one name allows a list that is confined to it.
	name, _ := selector.RequiresExactMatch(catalog.NameField)
	attributes.Name = cmp.Or(attributes.Name, name)
	if attributes.Name != "" {
		selector = fields.AndSelectors(selector, fields.OneTermEqualSelector(catalog.NameField, attributes.Name))
	}
	if !selector.Empty() {
		req.query.Fields = selector
	}
	namespace, _ := selector.RequiresExactMatch(catalog.NamespaceField)
	req.query.Namespace = cmp.Or(req.query.Namespace, namespace)
	return nil
}
