package inmemory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

// status names the field, and the only subresource that is served.
const status = "status"

// request is for an object, or for a collection if the key has no name.
type request struct {
	*http.Request
	kind        kind
	key         types.NamespacedName
	subresource string
	// body is JSON, unless it is a patch in YAML.
	body []byte

	list                        metav1.ListOptions
	labels                      labels.Selector
	fields                      fields.Selector
	manager                     string
	dryRun, force, metadataOnly bool
}

// parse takes the part of the path that follows the version.
func (ks Kinds) parse(req *http.Request, version schema.GroupVersion, path []string, body []byte) (_ request, err error) {
	query := req.URL.Query()
	program, _, _ := strings.Cut(req.UserAgent(), "/")
	r := request{
		Request: req, body: body, manager: cmp.Or(query.Get("fieldManager"), program),
		dryRun: query.Has("dryRun"), force: query.Get("force") == "true",
		metadataOnly: strings.Contains(req.Header.Get("Accept"), "as=PartialObjectMetadata"),
	}
	if len(path) >= 3 && path[0] == "namespaces" && path[2] != status {
		r.key.Namespace, path = path[1], path[2:]
	}
	if len(path) >= 2 {
		r.key.Name, r.subresource = path[1], strings.Join(path[2:], "/")
	}
	var found bool
	if r.kind, found = ks.find(version, path[0]); !found || r.key.Namespace != "" && !r.kind.namespaced ||
		r.subresource != "" && (r.subresource != status || !r.kind.hasStatus) {
		return r, notServed(req)
	}

	if len(body) > 0 && req.Header.Get("Content-Type") == runtime.ContentTypeProtobuf {
		if r.body, err = protobufToJSON(body); err != nil {
			return r, badRequest(err)
		}
	}
	var labelErr, fieldErr error
	err = metav1.Convert_url_Values_To_v1_ListOptions(&query, &r.list, nil)
	r.labels, labelErr = labels.Parse(r.list.LabelSelector)
	r.fields, fieldErr = fields.ParseSelector(r.list.FieldSelector)
	return r, badRequest(errors.Join(err, labelErr, fieldErr))
}

func protobufToJSON(body []byte) ([]byte, error) {
	obj, _, err := builtin.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(obj)
}

// badRequest returns nil for nil.
func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return apierrors.NewBadRequest(err.Error())
}

// selects reports whether obj, which may be nil, is in the request's namespace and matches its selectors.
func (r request) selects(obj *unstructured.Unstructured) bool {
	if obj == nil || r.key.Namespace != "" && r.key.Namespace != obj.GetNamespace() {
		return false
	}
	values := fields.Set{}
	for _, term := range r.fields.Requirements() {
		// A path that leads through something other than a map is as good as one that is not set.
		if value, found, err := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(term.Field, ".")...); found && err == nil {
			values[term.Field] = fmt.Sprint(value)
		}
	}
	return r.fields.Matches(values) && r.labels.Matches(labels.Set(obj.GetLabels()))
}

// view returns obj in the form that the request accepts.
func (r request) view(obj *unstructured.Unstructured) map[string]any {
	if r.metadataOnly {
		return map[string]any{"apiVersion": metav1.SchemeGroupVersion.String(), "kind": "PartialObjectMetadata", "metadata": obj.Object["metadata"]}
	}
	return obj.Object
}
