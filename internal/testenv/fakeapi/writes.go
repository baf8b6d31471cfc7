package fakeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Finalizer stands for any that a widget is written with.
const Finalizer = group + "/finalizer"

// serveObject answers a get, create, update, delete or eviction as kube-apiserver does, but an update has no precondition.
func (s *Server) serveObject(req *http.Request, namespace, name string) (*http.Response, error) {
	if evicted, ok := strings.CutSuffix(name, "/eviction"); ok {
		return s.evict(namespace + "/" + evicted), req.Body.Close()
	}
	var sent Widget
	if req.Method == http.MethodPost || req.Method == http.MethodPut {
		if err := errors.Join(json.NewDecoder(req.Body).Decode(&sent), req.Body.Close()); err != nil {
			return nil, err
		}
		if name = sent.Name; name == "" {
			name = fmt.Sprint(sent.GenerateName, s.uids)
		}
	}
	key, resource := namespace+"/"+name, schema.GroupResource{Resource: "widgets"}
	old, found := s.state()[key]
	next := old
	next.key, next.timeout, next.labels, next.finalizer = key, sent.Timeout.Duration.String(), sent.Labels, len(sent.Finalizers) > 0
	switch {
	case found && req.Method == http.MethodPost:
		return refuse(apierrors.NewAlreadyExists(resource, name))
	case !found && req.Method != http.MethodPost:
		return refuse(apierrors.NewNotFound(resource, name))
	case req.Method == http.MethodDelete:
		if next = s.delete(old); next.event == watch.Deleted {
			return respond(http.StatusOK, strings.NewReader(fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Success","details":{"uid":%q}}`, old.uid))), nil
		}
	case req.Method == http.MethodGet, found && next.timeout == old.timeout && next.finalizer == old.finalizer && maps.Equal(next.labels, old.labels):
		next = old
	case req.URL.Query().Has("dryRun"):
	case next.terminating && !next.finalizer:
		s.commit(old, watch.Deleted) // The reply keeps the old version.
	default:
		next = s.commit(next, watch.Modified)
	}
	s.wakeWatches()
	return respond(http.StatusOK, strings.NewReader(s.json(next))), nil
}

// evict is for a widget that exists.
func (s *Server) evict(key string) *http.Response {
	s.delete(s.state()[key])
	return respond(http.StatusCreated, strings.NewReader(`{"apiVersion":"v1","kind":"Status","status":"Success"}`))
}

func (s *Server) delete(r record) record {
	defer s.wakeWatches()
	switch {
	case !r.finalizer:
		return s.commit(r, watch.Deleted)
	case r.terminating:
		return r
	default:
		r.terminating = true
		return s.commit(r, watch.Modified)
	}
}
