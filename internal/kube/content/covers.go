package content

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Shape returns a digest of the names of the fields, and of more. It has none of their values: those of a Secret could be guessed from it.
func Shape(fields Fields, more string) string {
	shape := sha256.New()
	writeShape(shape, fields)
	_, _ = io.WriteString(shape, more) // A hash never fails.
	return hex.EncodeToString(shape.Sum(nil)[:16])
}

func writeShape(to hash.Hash, value any) {
	write := func(text string) { _, _ = fmt.Fprintf(to, "%q", text) } // A hash never fails.
	switch value := value.(type) {
	case Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			write("." + key)
			writeShape(to, value[key])
		}
	case []any:
		for _, item := range value {
			write("-")
			writeShape(to, item)
		}
	}
	write(";")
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
