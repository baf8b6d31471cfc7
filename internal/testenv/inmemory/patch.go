package inmemory

import (
	"bytes"
	"encoding/json"
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/skein/skein/internal/yaml"
)

func (s *Server) patch(r request) (*http.Response, error) {
	patchType := types.PatchType(r.Header.Get("Content-Type"))
	if patchType == types.ApplyYAMLPatchType {
		return s.apply(r)
	}
	old, err := s.stored(r)
	if err != nil {
		return nil, err
	}
	patched, err := r.patched(old, patchType)
	if err != nil {
		return nil, err
	}
	next, err := r.decode(patched)
	if err != nil {
		return nil, err
	}
	if err := r.recordUpdate(old, next); err != nil {
		return nil, err
	}
	return s.replace(r, old, next)
}

func (r request) patched(old *unstructured.Unstructured, patchType types.PatchType) ([]byte, error) {
	original, err := json.Marshal(old.Object)
	if err != nil {
		return nil, err
	}
	switch {
	case patchType == types.MergePatchType:
		patched, err := jsonpatch.MergePatch(original, r.body)
		return patched, badRequest(err)
	case patchType == types.JSONPatchType:
		patch, err := jsonpatch.DecodePatch(r.body)
		if err != nil {
			return nil, badRequest(err)
		}
		patched, err := patch.Apply(original)
		if err != nil {
			return nil, r.refuse(http.StatusUnprocessableEntity, err.Error())
		}
		return patched, nil
	case patchType == types.StrategicMergePatchType && r.kind.builtIn:
		typed, err := builtin.Scheme.New(r.kind.GroupVersionKind)
		if err != nil {
			return nil, err
		}
		patched, err := strategicpatch.StrategicMergePatch(original, r.body, typed)
		return patched, badRequest(err)
	default:
		return nil, r.refuse(http.StatusUnsupportedMediaType, "the kind takes no patch of the type "+string(patchType))
	}
}

func (r request) refuse(code int, message string) error {
	refusal := apierrors.NewGenericServerResponse(code, r.Method, r.kind.resource(), r.key.Name, "", 0, false)
	refusal.ErrStatus.Message = message
	return refusal
}

func (s *Server) apply(r request) (*http.Response, error) {
	if r.URL.Query().Get("fieldManager") == "" {
		return nil, r.refuse(http.StatusUnprocessableEntity, "an apply needs a field manager")
	}
	documents, err := yaml.ParseManifests("the patch", bytes.NewReader(r.body))
	if err != nil {
		return nil, badRequest(err)
	}
	if len(documents) != 1 {
		return nil, apierrors.NewBadRequest("the patch is not one object")
	}
	manifest := documents[0].Object
	old, err := s.stored(r)
	exists := err == nil
	switch {
	case exists:
	case r.subresource != "":
		return nil, err
	case manifest.GetUID() != "":
		return nil, r.conflict("UID", string(manifest.GetUID()), "")
	default:
		old = r.kind.empty()
	}
	next, err := r.mergeApplied(old, manifest)
	if err != nil {
		return nil, err
	}
	if exists {
		return s.replace(r, old, next)
	}
	return s.insert(r, next)
}
