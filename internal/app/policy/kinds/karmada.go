package kinds

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// KarmadaLabel is "true" on the copies that Karmada manages. Karmada deletes no object without it.
const KarmadaLabel = "karmada.io/managed"

// karmadaManager is the field manager of the statuses that Karmada has gathered into its templates.
const karmadaManager = "karmada-controller-manager"

// HasImmutableSpec reports whether a server refuses to remove fields from the spec of the kind.
func HasImmutableSpec(gk schema.GroupKind) bool { return gk == job || gk == pod }

// FirstChange returns the path of a field that differs between two states of a copy, or "". It passes over the marks of skein and of Karmada,
// and over labels and annotations that only after has.
func FirstChange(before, after *unstructured.Unstructured) string {
	before, after = Strip(before), Strip(after)
	for _, field := range []string{"labels", "annotations"} {
		had, has := content.Map(before.Object, "metadata", field), content.Map(after.Object, "metadata", field)
		for _, key := range slices.Sorted(maps.Keys(had)) {
			if had[key] != has[key] && !strings.Contains(key, "karmada.io/") && !strings.HasPrefix(key, "skein.dev/") {
				return fmt.Sprintf("metadata.%s[%s]", field, key)
			}
		}
	}
	return strings.TrimPrefix(firstDifference("", content.Body(before.Object), content.Body(after.Object)), ".")
}

func firstDifference(path string, a, b any) string {
	if reflect.DeepEqual(a, b) {
		return ""
	}
	switch a := a.(type) {
	case content.Fields:
		if b, ok := b.(content.Fields); ok {
			for _, key := range slices.Concat(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) {
				if found := firstDifference(path+"."+key, a[key], b[key]); found != "" {
					return found
				}
			}
		}
	case []any:
		if b, ok := b.([]any); ok && len(a) == len(b) {
			for n := range a {
				if found := firstDifference(fmt.Sprintf("%s[%d]", path, n), a[n], b[n]); found != "" {
					return found
				}
			}
		}
	}
	return path
}
