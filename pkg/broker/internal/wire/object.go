package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/compress"
)

// Object is one state of an object on a server. It never changes. It is held as compressed JSON, which takes
// a fraction of the memory of nested maps, beside the fields that most decisions need.
type Object struct {
	Key          Key
	UID          types.UID
	Version      string
	GenerateName string
	Created      time.Time
	// HasOrigin is whether the object has the ClusterLabel, whose value is Origin.
	HasOrigin, Deleting     bool
	Origin, OriginNamespace string
	Source                  Source

	managers managers
	encoded  compress.Value // without managed fields and sources, so hooks see neither
}

// managers summarises an object's managed fields.
type managers struct {
	// onlySkein is whether skein wrote the body, the labels and the annotations, and nobody has added to them.
	onlySkein bool
	// status is whether skein wrote a status.
	status bool
}

// Pack encodes obj without changing it. annotation is the key that holds a Source on obj's server. compressor may be nil.
func Pack(obj *unstructured.Unstructured, annotation string, compressor *compress.Compressor) (*Object, error) {
	labels := obj.GetLabels()
	o := &Object{
		Key: Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}, UID: obj.GetUID(), Version: obj.GetResourceVersion(),
		GenerateName: obj.GetGenerateName(), Created: obj.GetCreationTimestamp().Time, Deleting: obj.GetDeletionTimestamp() != nil, OriginNamespace: labels[NamespaceLabel],
		Source: parseSource(obj.GetAnnotations()[annotation]), managers: managersOf(obj),
	}
	o.Origin, o.HasOrigin = labels[ClusterLabel]

	bare := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	bare.Object["metadata"] = maps.Clone(content.Map(obj.Object, "metadata"))
	bare.SetManagedFields(nil)
	dropSources(bare)
	text, err := json.Marshal(bare.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", o.Key, err)
	}
	o.encoded = compressor.Compress(nil, text)
	return o, nil
}

func dropSources(obj *unstructured.Unstructured) {
	annotations := obj.GetAnnotations()
	delete(annotations, LocalSourceAnnotation)
	delete(annotations, BrokerSourceAnnotation)
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}

func managersOf(obj *unstructured.Unstructured) (a managers) {
	entries, _ := content.Map(obj.Object, "metadata")["managedFields"].([]any)
	ours, others := false, false
	for _, item := range entries {
		entry, _ := item.(content.Fields)
		fields := content.Map(entry, "fieldsV1")
		if entry["manager"] == FieldManager {
			ours, a.status = true, a.status || fields["f:status"] != nil
			continue
		}
		for name := range fields {
			others = others || name != "f:status" && name != "f:metadata"
		}
		others = others || content.Map(fields, "f:metadata", "f:labels") != nil || content.Map(fields, "f:metadata", "f:annotations") != nil
	}
	a.onlySkein = ours && !others
	return a
}

// Unpack returns the object, for the caller to keep and change.
func (o *Object) Unpack() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(o.encoded.Body(), &obj.Object); err != nil {
		panic(fmt.Sprintf("%s cannot read its own encoding: %v", o.Key, err))
	}
	return obj
}

// As is Unpack for like's Go type.
func (o *Object) As(like runtime.Object) (runtime.Object, error) {
	obj := content.Empty(like)
	if err := utiljson.Unmarshal(o.encoded.Body(), obj); err != nil {
		return nil, fmt.Errorf("converting %s to %T: %w", o.Key, like, err)
	}
	return obj, nil
}

// Equal compares content and source. It does not rely on resource versions, which fake clients lack.
func (o *Object) Equal(other *Object) bool {
	return o == other || o.Source == other.Source && o.encoded.Equal(other.encoded)
}
