package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/skein/skein/internal/kube/kind"
)

const metadataKind = "PartialObjectMetadata"

// restClient is the ListerWatcher of a kind on an API server.
type restClient struct {
	client   rest.Interface
	kind     kind.Kind
	resource string
	format   format
}

// format is how a kind's objects are asked for.
type format int

const (
	// rawJSON gives each object as a *runtime.Unknown, so that one which its Go type refuses fails by itself.
	rawJSON format = iota
	// builtIn is protobuf, for Kubernetes' own Go types, which always decode.
	builtIn
	metadataOnly
)

func (c *Cache) listerWatcherFor(k kind.Kind, mapping *meta.RESTMapping) (ListerWatcher, error) {
	s, codecs := restClient{kind: k, resource: mapping.Resource.Resource}, builtin.Codecs
	example, err := k.New()
	if err != nil {
		return nil, err
	}
	if own, err := builtin.Scheme.New(k.GVK); err == nil && reflect.TypeOf(own) == reflect.TypeOf(example) {
		s.format = builtIn
	}
	if k == k.Metadata() {
		s.format, codecs = metadataOnly, metascheme.Codecs
	}
	const unstructured = false
	s.client, err = apiutil.RESTClientForGVK(k.GVK, s.format == rawJSON, unstructured, c.config, codecs, c.opts.HTTPClient)
	return s, err
}

// request asks for an answer of the kind as, if only metadata is wanted.
func (s restClient) request(namespace string, opts metav1.ListOptions, as string) *rest.Request {
	request := s.client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(s.resource).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	switch s.format {
	case rawJSON:
		request.SetHeader("Accept", runtime.ContentTypeJSON)
	case metadataOnly:
		request.SetHeader("Accept", fmt.Sprintf("%[1]s;as=%[3]s;g=meta.k8s.io;v=v1,%[2]s;as=%[3]s;g=meta.k8s.io;v=v1,%[2]s",
			runtime.ContentTypeProtobuf, runtime.ContentTypeJSON, as))
	case builtIn:
	}
	return request
}

// List implements ListerWatcher.
func (s restClient) List(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(runtime.Object) error) (metav1.ListInterface, error) {
	body, err := open(ctx, s.request(namespace, opts, metadataKind+"List"))
	if err != nil {
		return nil, err
	}
	page, err := readPage(body, s.kind, visit)
	return page, errors.Join(err, body.Close())
}

// Watch implements ListerWatcher.
func (s restClient) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error) {
	request := s.request(namespace, opts, metadataKind)
	if s.format != rawJSON {
		return request.Watch(ctx)
	}
	// As in client-go, a watch does not count against a rate limit.
	body, err := open(ctx, request.Throttle(nil))
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(jsonEvents{json.NewDecoder(body), body}, reporter), nil
}

// open sends a request again if its connection breaks before the answer. client-go does that for other requests, but not for a stream.
func open(ctx context.Context, request *rest.Request) (body io.ReadCloser, err error) {
	broke := func(err error) bool { return utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) }
	err = retry.OnError(retry.DefaultRetry, broke, func() (err error) {
		body, err = request.Stream(ctx)
		return err
	})
	return body, err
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
