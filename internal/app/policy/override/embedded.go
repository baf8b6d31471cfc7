package override

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/yaml"
)

// embedded patches the document in the string at path.
func (r *rule) embedded(path string, p policy.FieldPatch, patchText func(string, policy.FieldPatch) (string, error)) error {
	return r.editString(path, func(text string) (string, error) { return patchText(text, p) })
}

func patchJSON(text string, p policy.FieldPatch) (string, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return "", errors.New("is not one valid JSON document")
	}
	patched, err := patchDocument(compact.Bytes(), p, rawValue(p.Value))
	return string(patched), err
}

func patchYAML(text string, p policy.FieldPatch) (string, error) {
	return yaml.Patch(text, rawValue(p.Value), func(document, value []byte) ([]byte, error) { return patchDocument(document, p, value) })
}

func patchDocument(document []byte, p policy.FieldPatch, value []byte) ([]byte, error) {
	// The library would patch a throwaway copy there, and report success.
	if strings.Contains(p.SubPath, "//") {
		return nil, fmt.Errorf("%s %s: may not lead through an empty key", p.Operator, p.SubPath)
	}
	patched, err := patch(document, p.Operator, p.SubPath, value)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", p.Operator, p.SubPath, err)
	}
	return patched, nil
}
