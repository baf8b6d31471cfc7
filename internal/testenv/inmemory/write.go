package inmemory

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
)

func (s *Server) create(r request) (*http.Response, error) {
	next, err := r.decode(r.body)
	if err != nil {
		return nil, err
	}
	if next.GetResourceVersion() != "" {
		return nil, errors.New("an object that is to be created cannot have a resource version")
	}
	if prefix := next.GetGenerateName(); prefix != "" && next.GetName() == "" {
		const suffix, maxLength = 5, 63
		next.SetName(prefix[:min(len(prefix), maxLength-suffix)] + rand.String(suffix))
	}
	if err := r.recordUpdate(r.kind.empty(), next); err != nil {
		return nil, err
	}
	return s.insert(r, next)
}

// insert stores a new object, with the fields that are the server's.
func (s *Server) insert(r request, next *unstructured.Unstructured) (*http.Response, error) {
	next.SetUID(uuid.NewUUID())
	next.SetCreationTimestamp(metav1.Now())
	next.SetDeletionTimestamp(nil)
	next.SetDeletionGracePeriodSeconds(nil)
	next.SetResourceVersion("")
	if r.kind.hasGeneration {
		next.SetGeneration(1)
	}
	// A Node is created with its status.
	if r.kind.hasStatus && (!r.kind.builtIn || r.kind.Kind != "Node") {
		delete(next.Object, status)
	}
	if err := cmp.Or(r.normalize(next), r.kind.validate(nil, next)); err != nil {
		return nil, err
	}
	r.key.Name = next.GetName()
	if s.collection(r.kind).objects[r.key] != nil {
		return nil, apierrors.NewAlreadyExists(r.kind.resource(), r.key.Name)
	}
	s.commit(r, nil, next)
	return respond(http.StatusCreated, r.view(next))
}

func (s *Server) update(r request) (*http.Response, error) {
	old, err := s.stored(r)
	if err != nil {
		return nil, err
	}
	next, err := r.decode(r.body)
	if err != nil {
		return nil, err
	}
	if uid := next.GetUID(); uid != "" && uid != old.GetUID() {
		return nil, r.conflict("UID", string(uid), string(old.GetUID()))
	}
	if err := r.recordUpdate(old, next); err != nil {
		return nil, err
	}
	return s.replace(r, old, next)
}

// replace stores what the request may change of old.
func (s *Server) replace(r request, old, next *unstructured.Unstructured) (*http.Response, error) {
	switch version := next.GetResourceVersion(); {
	case version != "" && version != old.GetResourceVersion():
		return nil, r.conflict("resource version", version, old.GetResourceVersion())
	case r.kind.builtIn || r.Method == http.MethodPatch: // Validation refuses an update of a custom kind that has no version.
		next.SetResourceVersion(old.GetResourceVersion())
	}
	if r.subresource == status {
		sent := next
		next = old.DeepCopy()
		copyField(next, sent, status)
		next.SetManagedFields(sent.GetManagedFields())
		next.SetResourceVersion(sent.GetResourceVersion())
	} else if r.kind.hasStatus {
		copyField(next, old, status)
	}
	next.SetUID(cmp.Or(next.GetUID(), old.GetUID()))
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	if old.GetDeletionTimestamp() != nil {
		next.SetDeletionTimestamp(old.GetDeletionTimestamp())
		next.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
	next.SetGeneration(old.GetGeneration())
	if r.kind.hasGeneration && !sameSpec(old, next) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	if err := r.kind.validate(old, next); err != nil {
		return nil, err
	}
	switch {
	case next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0:
		s.commit(r, old, nil)
	case same(old, next):
		next = old
	default:
		s.commit(r, old, next)
	}
	return respond(http.StatusOK, r.view(next))
}

func (r request) conflict(what, given, stored string) error {
	return apierrors.NewConflict(r.kind.resource(), r.key.Name, fmt.Errorf("the request is for the %s %q, and the object has %q", what, given, stored))
}
