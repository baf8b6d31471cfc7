package inmemory

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// collection has the objects of one kind, and every change to them, so that a watch can start at any version. A stored object never changes.
type collection struct {
	objects map[types.NamespacedName]*unstructured.Unstructured
	changes []change
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

// change has no old object for a create, and no next one for a delete.
type change struct {
	version   int
	old, next *unstructured.Unstructured
}

func (s *Server) collection(k kind) *collection {
	if s.collections[k] == nil {
		s.collections[k] = &collection{objects: map[types.NamespacedName]*unstructured.Unstructured{}, changed: make(chan struct{})}
	}
	return s.collections[k]
}

// commit puts next in place of old, and gives it a version. Either may be nil. It does nothing in a dry run.
func (s *Server) commit(r request, old, next *unstructured.Unstructured) {
	if r.dryRun {
		return
	}
	c := s.collection(r.kind)
	s.version++
	if next == nil {
		delete(c.objects, client.ObjectKeyFromObject(old))
	} else {
		next.SetResourceVersion(strconv.Itoa(s.version))
		c.objects[client.ObjectKeyFromObject(next)] = next
	}
	c.changes = append(c.changes, change{s.version, old, next})
	close(c.changed)
	c.changed = make(chan struct{})
}

// stored returns the object that r names.
func (s *Server) stored(r request) (*unstructured.Unstructured, error) {
	if obj := s.collection(r.kind).objects[r.key]; obj != nil {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(r.kind.resource(), r.key.Name)
}

// selected returns the objects that r selects, sorted.
func (s *Server) selected(r request) (objects []*unstructured.Unstructured) {
	for _, obj := range s.collection(r.kind).objects {
		if r.selects(obj) {
			objects = append(objects, obj)
		}
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

func (s *Server) get(r request) (*http.Response, error) {
	obj, err := s.stored(r)
	if err != nil {
		return nil, err
	}
	return respond(http.StatusOK, r.view(obj))
}

// list ignores a limit, as the API allows a server to.
func (s *Server) list(r request) (*http.Response, error) {
	page := struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta  `json:"metadata"`
		Items    []map[string]any `json:"items"`
	}{Metadata: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)}, Items: []map[string]any{}}
	page.APIVersion, page.Kind = r.kind.GroupVersion().String(), r.kind.Kind+"List"
	if r.metadataOnly {
		page.APIVersion, page.Kind = metav1.SchemeGroupVersion.String(), "PartialObjectMetadataList"
	}
	for _, obj := range s.selected(r) {
		page.Items = append(page.Items, r.view(obj))
	}
	return respond(http.StatusOK, page)
}
