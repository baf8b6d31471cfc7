package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// pointer checks an RFC 6901 pointer. The root, "", is refused: it cannot be told from a path that was forgotten.
func pointer(value string, path *field.Path) field.ErrorList {
	switch {
	case value == "":
		return field.ErrorList{field.Required(path, "a JSON pointer below the root, such as /spec/replicas")}
	case value[0] != '/':
		return invalid(path, value, "must be a JSON pointer, which starts with /, such as /spec/replicas")
	case strings.Count(value, "~") != strings.Count(value, "~0")+strings.Count(value, "~1"):
		return invalid(path, value, "must be a JSON pointer, in which a key's ~ is written ~0, and its / is written ~1")
	default:
		return nil
	}
}

// objectPointer checks a pointer to what an override changes in a copy.
func objectPointer(value string, path *field.Path) field.ErrorList {
	for _, identity := range []string{"/apiVersion/", "/kind/", "/metadata/name/", "/metadata/namespace/"} {
		if value != "" && (strings.HasPrefix(value+"/", identity) || strings.HasPrefix(identity, value+"/")) {
			return invalid(path, value, "an override cannot change apiVersion, kind, metadata.name or metadata.namespace")
		}
	}
	return pointer(value, path)
}
