package plan

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// dropDefaults takes out of a template's placements the defaults that the plan has filled in, wherever a member would fill in the same.
// They then have only what the files say, and do not change when skein learns of another default.
func dropDefaults(placements []Placement, t *engine.Planned, written *unstructured.Unstructured) {
	plain := t.RenderFrom(written)
	type pair struct{ written, full *unstructured.Unstructured }
	results := map[pair]*unstructured.Unstructured{}
	for n, p := range placements {
		key := pair{plain.Copies[p.Cluster].Object, p.Object}
		if results[key] == nil {
			start := key.written
			if start == nil { // An override needs a default.
				start = kinds.Strip(written)
			}
			results[key] = equivalentOf(start, key.full)
		}
		placements[n].Object = results[key]
	}
}

// equivalentOf returns written, changed only as far as a member needs to make the same of it as of full.
func equivalentOf(written, full *unstructured.Unstructured) *unstructured.Unstructured {
	filled := onMember(written)
	if reflect.DeepEqual(filled, full.Object) { // This is the usual case, and saves a copy.
		return written
	}
	wanted := onMember(full)
	if reflect.DeepEqual(filled, wanted) {
		return written
	}
	changed := &unstructured.Unstructured{Object: withChangedFields(written.Object, filled, wanted)}
	if reflect.DeepEqual(onMember(changed), wanted) {
		return changed
	}
	return full
}

// onMember returns the fields that decide what obj does on a member.
func onMember(obj *unstructured.Unstructured) content.Fields {
	fields := kinds.WithDefaults(obj).Object
	// A Job of one Pod at a time ends at its first success either way. The field is immutable, so adding it would mean running the Job again.
	if spec := content.Map(fields, "spec"); spec["completionMode"] == "NonIndexed" && spec["parallelism"] == int64(1) && spec["completions"] == int64(1) {
		delete(spec, "completions")
	}
	return fields
}

// withChangedFields returns a copy of fields with the changes that turn from into to.
func withChangedFields(fields, from, to content.Fields) content.Fields {
	changed := content.Fields{}
	maps.Copy(changed, fields)
	for key := range from {
		if _, kept := to[key]; !kept {
			delete(changed, key)
		}
	}
	for key, value := range to {
		if !reflect.DeepEqual(from[key], value) {
			changed[key] = withChanges(fields[key], from[key], value)
		}
	}
	return changed
}

func withChanges(value, from, to any) any {
	switch to := to.(type) {
	case content.Fields:
		fields, _ := value.(content.Fields)
		before, _ := from.(content.Fields)
		return withChangedFields(fields, before, to)
	case []any:
		items, _ := value.([]any)
		if before, _ := from.([]any); len(items) == len(to) && len(before) == len(to) {
			changed := make([]any, len(to))
			for n := range to {
				changed[n] = withChanges(items[n], before[n], to[n])
			}
			return changed
		}
	}
	return to
}
