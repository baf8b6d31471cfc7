package objectset

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// Dump is a snapshot as JSON.
type Dump struct {
	Name    string   `json:"name"`
	Missing []string `json:"missingClusters,omitempty"`
	Stale   []string `json:"staleClusters,omitempty"`
	// Objects are in order of kind, cluster, namespace and name.
	Objects []*unstructured.Unstructured `json:"objects"`
}

// hidden stands for a value of a Secret.
const hidden = "(hidden)"

// Marshal returns dump with the objects of groups, and none of a Secret's values.
func Marshal(dump Dump, groups Groups) ([]byte, error) {
	dump.Objects = []*unstructured.Unstructured{}
	for _, group := range groups {
		for e := range group.Set.All() {
			obj, err := content.Unstructured(e.Object, group.Kind.gvk)
			if err != nil {
				return nil, fmt.Errorf("snapshot %q: %s %s in cluster %q: %w", dump.Name, group.Kind, e.Key(), e.Cluster, err)
			}
			if _, secret := e.Object.(*corev1.Secret); secret {
				redact(obj)
			}
			dump.Objects = append(dump.Objects, obj)
		}
	}
	return json.Marshal(dump)
}

// redact hides annotations too, since kubectl and others keep a copy of the whole Secret there.
func redact(secret *unstructured.Unstructured) {
	cluster := origin.Of(secret)
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		values := content.Map(secret.Object, path...)
		for key := range values {
			values[key] = hidden
		}
	}
	origin.Set(secret, cluster)
}
