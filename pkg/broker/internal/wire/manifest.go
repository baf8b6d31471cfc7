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

// Desired returns what is sent of obj: its body and status, and of its metadata the name, the namespace,
// generateName, the labels, the annotations and the fields in keep.
func Desired(obj runtime.Object, gvk schema.GroupVersionKind, keep ...string) (*unstructured.Unstructured, error) {
	// It is copied through JSON, since an unstructured object from a hook may hold any Go value.
	desired := &unstructured.Unstructured{}
	encoded, err := json.Marshal(obj)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &desired.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the %T: %w", obj, err)
	}
	desired.SetGroupVersionKind(gvk)
	sent := append([]string{"name", "namespace", "generateName", "labels", "annotations"}, keep...)
	maps.DeleteFunc(content.Map(desired.Object, "metadata"), func(field string, _ any) bool { return !slices.Contains(sent, field) })
	for _, field := range []string{"labels", "annotations"} {
		// GetLabels and GetAnnotations would silently return an empty map if one value is not a string.
		if _, _, err := unstructured.NestedNullCoercingStringMap(desired.Object, "metadata", field); err != nil {
			return nil, fmt.Errorf("the %s are not all strings", field)
		}
	}
	if desired.GetName() == "" && desired.GetGenerateName() == "" {
		return nil, errors.New("it has neither a name nor generateName")
	}
	dropSources(desired)
	return desired, nil
}

// SetLabel sets a label, unless value is empty.
func SetLabel(obj *unstructured.Unstructured, name, value string) {
	if value != "" {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{name: value}))
	}
}

// Manifest is a copy as it should be.
type Manifest struct {
	Ownership
	// Implied is whether the source can be derived from the copy's name and labels, so that a copy made by admiral needs no annotation.
	Implied bool

	desired      *unstructured.Unstructured
	body, status content.Digest // status is zero if there is none
}

// NewManifest keeps desired, a result of Desired whose labels and namespace are final. The caller must not change it afterwards.
func NewManifest(desired *unstructured.Unstructured, source Source) (*Manifest, error) {
	m := &Manifest{desired: desired, Ownership: Ownership{Origin: desired.GetLabels()[ClusterLabel], OriginNamespace: desired.GetLabels()[NamespaceLabel], Source: source}}
	var errs [3]error
	m.body, errs[0] = content.DigestOf(replaced(desired))
	if hasStatus(desired) {
		m.status, errs[1] = content.DigestOf(desired.Object["status"])
	} else {
		delete(desired.Object, "status")
	}
	if source.Known() {
		var published content.Digest
		published, errs[2] = content.DigestOf(withoutSecrets(desired))
		m.Source.Digest = hex.EncodeToString(published[:12])
	}
	return m, errors.Join(errs[:]...)
}

// Desired returns the copy without its Source. The caller must not change it.
func (m *Manifest) Desired() *unstructured.Unstructured { return m.desired }

// Over returns the object to send in an update of existing, or in a create if that is nil. The Source is stored under annotation.
func (m *Manifest) Over(existing *Object, annotation string) (*unstructured.Unstructured, error) {
	obj := m.desired.DeepCopy()
	if existing != nil {
		obj.Object["metadata"] = existing.Unpack().Object["metadata"]
		obj.SetLabels(m.desired.GetLabels())
		obj.SetAnnotations(m.desired.GetAnnotations())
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
	if hasStatus(m.desired) {
		obj.Object["status"] = runtime.DeepCopyJSONValue(m.desired.Object["status"])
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

// withoutSecrets is like replaced, but omits a Secret's values: annotations get printed, and a short value can be guessed from a digest.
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

func hasStatus(obj *unstructured.Unstructured) bool { return !isEmpty(obj.Object["status"]) }

// isEmpty reports whether value is nil or holds only empty maps, as the zero value of a Go struct does.
func isEmpty(value any) bool {
	fields, isMap := value.(content.Fields)
	for _, field := range fields {
		if !isEmpty(field) {
			return false
		}
	}
	return isMap || value == nil
}
