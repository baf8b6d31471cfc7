package live

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// The marks on a copy.
const (
	// HubLabel names the hub that has the copy. An object without it is never changed, unless a policy overwrites, and never deleted.
	HubLabel = "skein.dev/hub"
	// retainedLabel is on a copy that is no longer placed, and stays for its data.
	retainedLabel = "skein.dev/retained"
	// templateAnnotation holds the template's UID.
	templateAnnotation = "skein.dev/template-uid"
	// shapeAnnotation shows, after a restart, that a field has left the template.
	shapeAnnotation = "skein.dev/shape"
	// makerAnnotation names the hub that made a Namespace. No other is deleted.
	makerAnnotation = "skein.dev/made-by"
)

// Work is what is to be done about one copy.
type Work struct {
	Action engine.Action
	GVK    schema.GroupVersionKind
	// Object is for Apply. Nobody may change it.
	Object *unstructured.Unstructured
	// Template is the template's UID. Replaces is that of its predecessor, if that was seen to be deleted: its copy is deleted, not updated.
	Template, Replaces types.UID
	Overwrite          bool
	// AdoptKarmada takes over Karmada's copy, if that changes only its marks. Without that, KeepKarmada protects it from Overwrite.
	AdoptKarmada, KeepKarmada bool
	// RaiseTo is the fewest replicas that the first write gives a copy whose member chooses them.
	RaiseTo int32
	// ReplicasPath is where a custom workload has its replicas.
	ReplicasPath string
	engine.Preconditions
	// AwaitGone makes a Hold tell when the copy has been deleted.
	AwaitGone bool
}

func (o Work) equal(other Work) bool {
	a, b := o.Object, other.Object
	o.Object, other.Object = nil, nil
	return o == other && (a == b || a != nil && b != nil && reflect.DeepEqual(a.Object, b.Object))
}

// Outcome is the result of a Work so far.
type Outcome struct {
	State   placement.State
	Message string
	engine.Observation
	// Description is that of Copy, while it can be read.
	Description     kinds.Description
	ScalingReverted bool
	// Copy is the member's, as last seen, or nil. Nobody may change it.
	Copy *unstructured.Unstructured
}

func templateOf(live *unstructured.Unstructured) types.UID {
	return types.UID(metadataValue(live, "annotations", templateAnnotation))
}

// metadataValue returns one label or annotation, without the copy of all that GetLabels makes.
func metadataValue(obj *unstructured.Unstructured, field, key string) string {
	value, _ := content.Map(obj.Object, "metadata", field)[key].(string)
	return value
}

// marked returns obj with the marks. It shares all but the metadata.
func marked(obj *unstructured.Unstructured, hub string, template types.UID, madeByHub bool) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	manifest.Object["metadata"] = maps.Clone(content.Map(obj.Object, "metadata"))
	manifest.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{HubLabel: hub}))
	annotations := labels.Merge(obj.GetAnnotations(), labels.Set{templateAnnotation: string(template), shapeAnnotation: ""})
	delete(annotations, makerAnnotation)
	if madeByHub {
		annotations[makerAnnotation] = hub
	}
	manifest.SetAnnotations(annotations)
	annotations[shapeAnnotation] = content.Shape(manifest.Object, "")
	manifest.SetAnnotations(annotations)
	return manifest
}
