package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/logging"
)

const (
	maxRequests = 200
	maxWatches  = 1000
	// writeTimeout is how long a caller may leave an answer unread.
	writeTimeout = 30 * time.Second
)

type api struct {
	catalog           *catalog.Catalog
	gate              gate
	requests, watches *semaphore.Weighted
}

func newAPI(c *catalog.Catalog, g gate) *api {
	return &api{catalog: c, gate: g, requests: semaphore.NewWeighted(maxRequests), watches: semaphore.NewWeighted(maxWatches)}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := &answer{ResponseWriter: w}
	err := a.serve(out, r)
	if err != nil && !out.begun {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		err = json.NewEncoder(out).Encode(status)
	}
	if err != nil {
		logging.From(r.Context()).Debug("An answer of the search API was cut short", zap.Error(err))
		panic(http.ErrAbortHandler)
	}
}

func (a *api) serve(w *answer, r *http.Request) error {
	req, err := parseRequest(r)
	if err != nil {
		return err
	}
	slots := a.requests
	if req.options.Watch {
		slots = a.watches
	}
	if !slots.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		return apierrors.NewTooManyRequests(fmt.Sprintf("the search API serves %d requests and %d watches at once", maxRequests, maxWatches), 1)
	}
	defer slots.Release(1)

	// Nobody learns what is cached before they are admitted.
	if err := a.gate.admit(r, req.wish); err != nil {
		return err
	}
	if !req.wish.ResourceRequest {
		return a.discover(w, strings.Trim(req.wish.Path, "/"))
	}
	kind := a.catalog.Resolve(req.resource)
	switch {
	case kind == nil:
		err = &catalog.NotCachedError{}
	case req.query.Namespace != "" && !namespaced(kind):
		err = refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "%s have no namespace", req.resource.GroupResource())
	case req.options.Watch:
		err = a.watch(w, r, req, kind)
	default:
		err = list(r.Context(), w, req, kind)
	}
	return req.explain(err)
}

func namespaced(kind *catalog.Kind) bool {
	resource, _ := kind.Resource()
	return resource.Namespaced
}

// explain gives the catalog's errors their status.
func (req *request) explain(err error) error {
	if errors.Is(err, catalog.ErrExpired) {
		return apierrors.NewResourceExpired(err.Error())
	}
	if missing, ok := errors.AsType[*catalog.NotCachedError](err); ok {
		return refuse(http.StatusNotFound, metav1.StatusReasonNotFound,
			"no ResourceRegistry caches %s of %s%s; add it to the resourceSelectors of one whose targetCluster selects the clusters",
			req.resource.Resource, req.resource.GroupVersion(), missing.Where())
	}
	return err
}

func refuse(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

// answer gives up on a caller that does not read.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) Write(data []byte) (n int, err error) {
	err = a.patiently(func() error {
		n, err = a.ResponseWriter.Write(data)
		return err
	})
	return n, err
}

func (a *answer) flush() error {
	return a.patiently(http.NewResponseController(a.ResponseWriter).Flush)
}

// patiently lifts the deadline again, or it would end a watch that has nothing to tell.
func (a *answer) patiently(write func() error) error {
	a.begun = true
	control := http.NewResponseController(a.ResponseWriter)
	if err := control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}
