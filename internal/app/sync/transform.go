package sync

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein/skein/pkg/broker"
)

func (r resource) exporter(clusterID string) broker.TransformFunc {
	return broker.Transform(func(obj *unstructured.Unstructured, _ int, _ broker.Operation) (*unstructured.Unstructured, bool) {
		labels := r.relabel(obj.GetLabels())
		// The syncer sets it only where it watches all namespaces, and any other member may need it.
		if namespace := obj.GetNamespace(); namespace != "" {
			labels[broker.OrigNamespaceLabelKey] = namespace
		}
		obj.SetLabels(labels)
		for _, path := range r.DropFields {
			drop(obj.Object, strings.Split(path, "."))
		}
		if len(r.DropFields) > 0 {
			// kubectl apply repeats the whole object there.
			drop(obj.Object, []string{"metadata", "annotations", corev1.LastAppliedConfigAnnotation})
		}
		if r.UniqueNames {
			obj.SetName(uniqueName(obj, clusterID))
		}
		return obj, false
	})
}

func (r resource) relabel(original map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, original)
	for from := range r.RenameLabels {
		delete(labels, from)
	}
	for from, to := range r.RenameLabels {
		if value, has := original[from]; has {
			labels[to] = value
		}
	}
	maps.Copy(labels, r.SetLabels)
	return labels
}

// drop removes the field at path from a JSON value, and from every item of a list on the way.
func drop(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			drop(item, path)
		}
	case map[string]any:
		if len(path) == 1 {
			delete(value, path[0])
		} else {
			drop(value[path[0]], path[1:])
		}
	}
}

// uniqueName returns NAME-NAMESPACE-CLUSTER-DIGEST. The digest tells apart what dashes and cutting would confuse;
// dots would too, but some kinds forbid them. To change the form renames every copy in a fleet.
func uniqueName(obj *unstructured.Unstructured, clusterID string) string {
	digest := sha256.Sum256([]byte(clusterID + "/" + obj.GetNamespace() + "/" + obj.GetName()))
	suffix := "-" + hex.EncodeToString(digest[:5])

	cluster := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(clusterID))
	parts := slices.DeleteFunc([]string{obj.GetName(), obj.GetNamespace(), cluster}, func(part string) bool { return part == "" })
	readable := strings.Join(parts, "-")
	readable = readable[:min(len(readable), maxNameLength(obj.GetKind())-len(suffix))]
	return strings.TrimRight(strings.ToValidUTF8(readable, ""), "-.") + suffix
}

func maxNameLength(kind string) int {
	if kind == "CronJob" || kind == "StatefulSet" {
		return 52 // Their controllers append 11 characters.
	}
	return validation.DNS1123LabelMaxLength
}

// toOriginalNamespace leaves a copy that does not say where it is from with no namespace, which the syncer reports as a failure.
func toOriginalNamespace(obj *unstructured.Unstructured, _ int, op broker.Operation) (*unstructured.Unstructured, bool) {
	original := obj.GetLabels()[broker.OrigNamespaceLabelKey]
	if original == "" && obj.GetNamespace() != "" && op == broker.Delete {
		return nil, false // It was not imported, so its failure ends here.
	}
	obj.SetNamespace(original)
	return obj, false
}
