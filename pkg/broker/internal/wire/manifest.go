package wire

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein/skein/internal/kube/content"
)

// Draft returns what is sent of obj: its body and status, and of its metadata the name, the namespace,
// generateName, the labels, the annotations and the fields in keep.
func Draft(obj runtime.Object, gvk schema.GroupVersionKind, keep ...string) (*unstructured.Unstructured, error) {
	// By way of JSON, since an unstructured object from a hook may hold any Go value.
	draft := &unstructured.Unstructured{}
	encoded, err := json.Marshal(obj)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &draft.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the %T: %w", obj, err)
	}
	draft.SetGroupVersionKind(gvk)
	sent := append([]string{"name", "namespace", "generateName", "labels", "annotations"}, keep...)
	maps.DeleteFunc(content.Map(draft.Object, "metadata"), func(field string, _ any) bool { return !slices.Contains(sent, field) })
	for _, field := range []string{"labels", "annotations"} {
		// The getters would take one bad value for an empty map.
		if _, _, err := unstructured.NestedNullCoercingStringMap(draft.Object, "metadata", field); err != nil {
			return nil, fmt.Errorf("the %s are not all strings", field)
		}
	}
	if draft.GetName() == "" && draft.GetGenerateName() == "" {
		return nil, errors.New("it has neither a name nor generateName")
	}
	dropSources(draft)
	return draft, nil
}

// SetLabel sets a label, unless value is empty.
func SetLabel(obj *unstructured.Unstructured, name, value string) {
	if value != "" {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{name: value}))
	}
}

// Manifest is a copy as it should be.
type Manifest struct {
	Claim
	// Implied is whether the copy's name and labels lead to its source, so that one from admiral needs no annotation.
	Implied bool

	draft        *unstructured.Unstructured
	body, status content.Digest // status is zero if there is none
}

// NewManifest takes over a Draft whose labels and namespace are final.
func NewManifest(draft *unstructured.Unstructured, source Source) (*Manifest, error) {
	m := &Manifest{draft: draft, Claim: Claim{Origin: draft.GetLabels()[ClusterLabel], OriginNamespace: draft.GetLabels()[NamespaceLabel], Source: source}}
	var errs [3]error
	m.body, errs[0] = content.DigestOf(replaced(draft))
	if hasStatus(draft) {
		m.status, errs[1] = content.DigestOf(draft.Object["status"])
	} else {
		delete(draft.Object, "status")
	}
	if source.Known() {
		var published content.Digest
		published, errs[2] = content.DigestOf(withoutSecrets(draft))
		m.Source.Digest = hex.EncodeToString(published[:12])
	}
	return m, errors.Join(errs[:]...)
}

// Draft returns the copy without its Source. The caller must not change it.
func (m *Manifest) Draft() *unstructured.Unstructured { return m.draft }

// Over returns what is written in place of existing, or to create the copy if that is nil. annotation takes the Source.
func (m *Manifest) Over(existing *Object, annotation string) (*unstructured.Unstructured, error) {
	obj := m.draft.DeepCopy()
	if existing != nil {
		obj.Object["metadata"] = existing.Unpack().Object["metadata"]
		obj.SetLabels(m.draft.GetLabels())
		obj.SetAnnotations(m.draft.GetAnnotations())
	}
	return obj, annotate(obj, annotation, m.Source)
}

// SourceOver returns existing with m's Source, and no other change.
func (m *Manifest) SourceOver(existing *Object, annotation string) (*unstructured.Unstructured, error) {
	obj := existing.Unpack()
	return obj, annotate(obj, annotation, m.Source)
}

// StatusOver returns existing with m's status. The rest stays, since for some kinds a status update also writes the metadata.
func (m *Manifest) StatusOver(existing *Object, annotation string) (*unstructured.Unstructured, error) {
	obj := existing.Unpack()
	delete(obj.Object, "status")
	if hasStatus(m.draft) {
		obj.Object["status"] = runtime.DeepCopyJSONValue(m.draft.Object["status"])
	}
	return obj, annotate(obj, annotation, existing.Source)
}

func annotate(obj *unstructured.Unstructured, annotation string, source Source) error {
	if source == (Source{}) {
		return nil
	}
	encoded, err := json.Marshal(source)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{annotation: string(encoded)}))
	return err
}

// replaced returns the parts of obj that an update replaces, besides the status.
func replaced(obj *unstructured.Unstructured) content.Fields {
	fields, metadata := content.Body(obj.Object), content.Fields{}
	for _, field := range []string{"labels", "annotations"} {
		if values := content.Map(obj.Object, "metadata", field); len(values) > 0 {
			metadata[field] = values
		}
	}
	fields["metadata"] = metadata
	return fields
}

// withoutSecrets is replaced, less a Secret's values: annotations get printed, and a short value can be guessed from a digest.
func withoutSecrets(obj *unstructured.Unstructured) content.Fields {
	fields := replaced(obj)
	if isSecret(obj) {
		delete(fields, "data")
		delete(fields, "stringData")
	}
	return fields
}

func isSecret(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

func hasStatus(obj *unstructured.Unstructured) bool { return !hollow(obj.Object["status"]) }

// hollow reports whether value is nothing, or maps of nothing, as the zero value of a Go type is.
func hollow(value any) bool {
	fields, isMap := value.(content.Fields)
	for _, field := range fields {
		if !hollow(field) {
			return false
		}
	}
	return isMap || value == nil
}
