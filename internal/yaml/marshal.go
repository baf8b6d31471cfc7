package yaml

import (
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/util/json"
)

// Marshal writes what sigs.k8s.io/yaml would. That parses its JSON as YAML, and so fails on some control characters.
func Marshal[T any](value T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return nil, err
	}
	if hasMergeKey(plain) {
		return nil, errors.New("an object has the key <<, which YAML would read back as a merge")
	}
	return yaml.Marshal(plain)
}

// hasMergeKey finds the one text that the library should quote and does not.
func hasMergeKey(value any) bool {
	switch parent := value.(type) {
	case map[string]any:
		_, found := parent["<<"]
		return found || hasMergeKey(slices.Collect(maps.Values(parent)))
	case []any:
		return slices.ContainsFunc(parent, hasMergeKey)
	default:
		return false
	}
}
