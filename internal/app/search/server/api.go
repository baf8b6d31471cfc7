package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/logging"
)

const (
	maxRequests = 200
	maxWatches  = 1000
)

type api struct {
	catalog           *catalog.Catalog
	accessChecker     accessChecker
	requests, watches *semaphore.Weighted
}

func newAPI(c *catalog.Catalog, g accessChecker) *api {
	return &api{catalog: c, accessChecker: g, requests: semaphore.NewWeighted(maxRequests), watches: semaphore.NewWeighted(maxWatches)}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := &response{ResponseWriter: w}
	err := a.serve(out, r)
	if err != nil && !out.begun {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		err = json.NewEncoder(out).Encode(status)
	}
	if err == nil {
		err = out.finish()
	}
	if err != nil {
		logging.From(r.Context()).Debug("An answer of the search API was cut short", zap.Error(err))
		panic(http.ErrAbortHandler)
	}
}

func (a *api) serve(w *response, r *http.Request) error {
	req, err := parseRequest(r)
	if err != nil {
		return err
	}
	// Access is checked first, so that an unauthorized caller takes no slot and learns nothing of what is cached.
	if err := a.accessChecker.check(r, req.attributes); err != nil {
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

	if !req.attributes.ResourceRequest {
		return a.discover(w, strings.Trim(req.attributes.Path, "/"))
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
		err = a.list(w, r, req, kind)
	}
	return a.explain(req, err)
}

func namespaced(kind *catalog.Kind) bool {
	resource, _ := kind.Resource()
	return resource.Namespaced
}
