package cache

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/skein/skein/internal/kube/kind"
)

// ErrNoList keeps a page that is not from an API server, such as a gateway's "{}", from being taken for an empty list.
// Some aggregated APIs, such as metrics.k8s.io, have no resource versions. Their lists are known by their items or their kind.
var ErrNoList = errors.New("the answer is not a Kubernetes list: it has no resource version")

// listerWatcherFor returns the requests for a kind.
func (c *Cache) listerWatcherFor(k kind.Kind, mapping *meta.RESTMapping) (ListerWatcher, error) {
	if !k.Typed() || builtin.Scheme.Recognizes(k.GVK) {
		return decodingClient{c.live, k}, nil
	}
	const plainJSON, unstructured = true, false
	rest, err := apiutil.RESTClientForGVK(k.GVK, plainJSON, unstructured, c.config, serializer.NewCodecFactory(c.opts.Scheme), c.opts.HTTPClient)
	return jsonClient{rest, mapping.Resource.Resource, k.GVK.Kind}, err
}

// decodingClient is for objects that always decode: Kubernetes' own kinds, unstructured objects and metadata.
type decodingClient struct {
	client client.WithWatch
	kind   kind.Kind
}

func (s decodingClient) List(ctx context.Context, namespace string, opts metav1.ListOptions) (runtime.Object, error) {
	list, err := s.kind.NewList()
	if err == nil {
		err = s.client.List(ctx, list, &client.ListOptions{Namespace: namespace, Limit: opts.Limit, Continue: opts.Continue, Raw: &opts})
	}
	if err == nil && list.GetResourceVersion() == "" && meta.LenList(list) == 0 {
		err = ErrNoList
	}
	return list, err
}

func (s decodingClient) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error) {
	list, err := s.kind.NewList()
	if err != nil {
		return nil, err
	}
	return s.client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &opts})
}

// jsonClient is for a custom kind with a Go type, which may refuse a value that the server has accepted.
// It gives each object as a *runtime.Unknown, so that one which does not decode fails by itself.
type jsonClient struct {
	client   rest.Interface
	resource string
	kind     string
}

func (s jsonClient) request(namespace string, opts metav1.ListOptions) *rest.Request {
	return s.client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(s.resource).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion).SetHeader("Accept", runtime.ContentTypeJSON)
}

func (s jsonClient) List(ctx context.Context, namespace string, opts metav1.ListOptions) (runtime.Object, error) {
	result := s.request(namespace, opts).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error() // This one has the server's own message.
	}
	var page metav1.List
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, err
	}
	if page.ResourceVersion == "" && page.Kind != s.kind+"List" {
		return nil, ErrNoList
	}
	for n := range page.Items {
		page.Items[n] = runtime.RawExtension{Object: &runtime.Unknown{Raw: page.Items[n].Raw}}
	}
	return &page, nil
}

func (s jsonClient) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error) {
	// As in client-go, a watch does not count against a rate limit.
	body, err := s.request(namespace, opts).Throttle(nil).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(jsonEvents{json.NewDecoder(body), body}, reporter), nil
}

// jsonEvents is a watch.Decoder.
type jsonEvents struct {
	decoder *json.Decoder
	body    io.Closer
}

func (e jsonEvents) Decode() (watch.EventType, runtime.Object, error) {
	var event metav1.WatchEvent
	if err := e.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	var obj runtime.Object
	switch eventType := watch.EventType(event.Type); eventType {
	case watch.Added, watch.Modified, watch.Deleted:
		return eventType, &runtime.Unknown{Raw: event.Object.Raw}, nil
	case watch.Bookmark:
		obj = &metav1.PartialObjectMetadata{}
	case watch.Error:
		obj = &metav1.Status{}
	default:
		return "", nil, errors.New("the answer is not a Kubernetes watch event")
	}
	return watch.EventType(event.Type), obj, json.Unmarshal(event.Object.Raw, obj)
}

func (e jsonEvents) Close() {
	_ = e.body.Close() // It has only been read.
}
