// Package inmemory is the API server of fleettest.Fake. It has no port and no goroutine, and works on synctest's clock.
//
// Field ownership, patches, selectors and the validation of metadata are the libraries' that kube-apiserver uses. controller-runtime's fake client
// would not do under a real cache: it has no UIDs or generations, changes the version on a write that changes nothing, and cannot resume a watch.
package inmemory

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Server is an http.RoundTripper that answers as one cluster. It answers in JSON, which clients accept beside protobuf.
type Server struct {
	kinds Kinds

	mu          sync.Mutex
	version     int // of the last write
	collections map[kind]*collection
}

// NewServer returns a server with no objects.
func NewServer(kinds Kinds) *Server {
	return &Server{kinds: kinds, version: 1, collections: map[kind]*collection{}}
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	return s.roundTrip(context.Background(), req)
}

// roundTrip serves a request over a connection that lasts as long as that context.
func (s *Server) roundTrip(connection context.Context, req *http.Request) (_ *http.Response, err error) {
	var body []byte
	if req.Body != nil {
		body, err = io.ReadAll(req.Body)
		err = errors.Join(err, req.Body.Close())
	}
	if err := errors.Join(err, context.Cause(connection), req.Context().Err()); err != nil {
		return nil, err
	}
	resp, err := s.route(connection, req, body)
	if err != nil {
		if resp, err = errorPage(err); err != nil {
			return nil, err
		}
	}
	resp.Request = req
	return resp, nil
}

func errorPage(err error) (*http.Response, error) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		refusal = apierrors.NewInternalError(err)
	}
	page := refusal.Status()
	page.TypeMeta = statusType
	return respond(int(page.Code), page)
}

var statusType = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

func (s *Server) route(connection context.Context, req *http.Request, body []byte) (*http.Response, error) {
	var version schema.GroupVersion
	path := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	switch {
	case len(path) == 1 && path[0] == "api":
		return respond(http.StatusOK, coreVersions())
	case len(path) == 1 && path[0] == "apis":
		return respond(http.StatusOK, s.kinds.groups())
	case len(path) >= 2 && path[0] == "api":
		version, path = schema.GroupVersion{Version: path[1]}, path[2:]
	case len(path) >= 3 && path[0] == "apis":
		version, path = schema.GroupVersion{Group: path[1], Version: path[2]}, path[3:]
	}
	switch {
	case s.kinds.byVersion[version] == nil:
		return nil, notServed(req)
	case len(path) == 0:
		return respond(http.StatusOK, s.kinds.resources(version))
	}
	r, err := s.kinds.parse(req, version, path, body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serve(connection, r)
}

func (s *Server) serve(connection context.Context, r request) (*http.Response, error) {
	var verb func(request) (*http.Response, error)
	switch {
	case r.key.Name != "":
		verb = map[string]func(request) (*http.Response, error){
			http.MethodGet: s.get, http.MethodPut: s.update, http.MethodPatch: s.patch, http.MethodDelete: s.delete,
		}[r.Method]
	case r.Method == http.MethodGet && r.list.Watch:
		return s.watch(connection, r)
	default:
		verb = map[string]func(request) (*http.Response, error){
			http.MethodGet: s.list, http.MethodPost: s.create, http.MethodDelete: s.deleteCollection,
		}[r.Method]
	}
	if verb == nil {
		return nil, apierrors.NewMethodNotSupported(r.kind.resource(), r.Method)
	}
	return verb(r)
}

func notServed(req *http.Request) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: "a fake cluster does not serve " + req.URL.Path,
	}}
}

func respond[T any](code int, page T) (*http.Response, error) {
	body, err := json.Marshal(page)
	if err != nil {
		return nil, err
	}
	return stream(code, io.NopCloser(bytes.NewReader(body))), nil
}

func stream(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body}
}
