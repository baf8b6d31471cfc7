package inmemory

import (
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

func (s *Server) delete(r request) (*http.Response, error) {
	old, err := s.stored(r)
	if err != nil {
		return nil, err
	}
	switch left, err := s.remove(r, old); {
	case err != nil:
		return nil, err
	case left != nil:
		return respond(http.StatusOK, r.view(left))
	}
	return respond(http.StatusOK, metav1.Status{
		TypeMeta: statusType, Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: old.GetName(), Group: r.kind.Group, Kind: r.kind.plural, UID: old.GetUID()},
	})
}

// deleteCollection answers with the objects as they were.
func (s *Server) deleteCollection(r request) (*http.Response, error) {
	if r.kind.namespaced && r.key.Namespace == "" {
		return nil, notServed(r.Request)
	}
	listed, err := s.list(r)
	if err != nil {
		return nil, err
	}
	for _, obj := range s.selected(r) {
		if _, err := s.remove(r, obj); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

// remove returns the object if finalizers keep it.
func (s *Server) remove(r request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var opts metav1.DeleteOptions
	if len(r.body) > 0 {
		if err := json.Unmarshal(r.body, &opts); err != nil {
			return nil, badRequest(err)
		}
	}
	r.dryRun = r.dryRun || len(opts.DryRun) > 0
	switch only := ptr.Deref(opts.Preconditions, metav1.Preconditions{}); {
	case only.UID != nil && *only.UID != old.GetUID():
		return nil, r.conflict("UID", string(*only.UID), string(old.GetUID()))
	case only.ResourceVersion != nil && *only.ResourceVersion != old.GetResourceVersion():
		return nil, r.conflict("resource version", *only.ResourceVersion, old.GetResourceVersion())
	case len(old.GetFinalizers()) == 0:
		s.commit(r, old, nil)
		return nil, nil
	case old.GetDeletionTimestamp() != nil:
		return old, nil
	}
	next := old.DeepCopy()
	next.SetDeletionTimestamp(new(metav1.Now()))
	next.SetDeletionGracePeriodSeconds(new(int64(0)))
	if r.kind.hasGeneration {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	s.commit(r, old, next)
	return next, nil
}
