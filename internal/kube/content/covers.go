package content

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Shape returns a digest of the names of the fields, and of more. It has none of their values: those of a Secret could be guessed from it.
func Shape(fields Fields, more string) string {
	sum := sha256.Sum256(append(appendShape(make([]byte, 0, 2<<10), fields), more...))
	return hex.EncodeToString(sum[:16])
}

func appendShape(shape []byte, value any) []byte {
	switch value := value.(type) {
	case Fields:
		keys := slices.AppendSeq(make([]string, 0, len(value)), maps.Keys(value))
		slices.Sort(keys)
		for _, key := range keys {
			shape = appendShape(strconv.AppendQuote(shape, "."+key), value[key])
		}
	case []any:
		for _, item := range value {
			shape = appendShape(append(shape, `"-"`...), item)
		}
	}
	return append(shape, `";"`...)
}

// Covers reports whether stored has every field of wanted, with the same value. A list must have the same items, in order.
func Covers(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case Fields:
		fields, present := stored.(Fields)
		for key, field := range wanted {
			if !Covers(fields[key], field) {
				return false
			}
		}
		return present
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, wanted, Covers)
	default:
		return stored == wanted
	}
}

// CoversMetadata is Covers for the metadata, to whose lists others add. With a Shape among the annotations, it also fails if a field was left out.
func CoversMetadata(stored, manifest *unstructured.Unstructured) bool {
	has := Map(stored.Object, "metadata")
	for key, field := range Map(manifest.Object, "metadata") {
		items, isList := field.([]any)
		if !isList && !Covers(has[key], field) {
			return false
		}
		present, _ := has[key].([]any)
		for _, item := range items {
			if !slices.ContainsFunc(present, func(candidate any) bool { return Covers(candidate, item) }) {
				return false
			}
		}
	}
	return true
}
