package override

import (
	"maps"
	"slices"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

// metadata overrides the object's labels or annotations.
func (r *rule) metadata(key string, o policy.LabelAnnotationOverrider) error {
	entries, err := objectAt(r.obj.Object, "metadata", key)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(o.Value)) {
		old, exists := entries[name]
		switch {
		case !exists && o.Operator != policy.OperatorAdd:
			continue
		case o.Operator == policy.OperatorRemove:
			delete(entries, name)
		case old == o.Value[name]:
			continue
		default:
			if entries == nil {
				metadata := content.Map(r.obj.Object, "metadata")
				if metadata == nil {
					return mustBe("/metadata", "an object")
				}
				entries = content.Fields{}
				metadata[key] = entries
			}
			entries[name] = o.Value[name]
		}
		r.changed(pointer("metadata", key, name))
	}
	return nil
}
