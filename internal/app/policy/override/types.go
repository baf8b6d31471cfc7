package override

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// hugeQuantity matches a JSON string such as "1e-999999999", which takes minutes to parse as a quantity. A small one is checked in its place.
var hugeQuantity = regexp.MustCompile(`(^|[^\\])"\s*[-+]?[\d.]*[eE][-+]?\d{4,}\s*"`)

// WrongType tells of a value that its field cannot hold. It is an error only if no later overrider replaces the value.
type WrongType struct {
	path string
	err  error
}

// checkType checks the overrider's value alone, so a fault of the template is not blamed on the override.
func (r *rule) checkType(o policy.PlaintextOverrider) {
	unknown, err := checkValue(r.obj, r.opts.Schema, o.Path, rawValue(o.Value))
	if err != nil {
		r.outcome.WrongTypes = append(r.outcome.WrongTypes, WrongType{o.Path, fmt.Errorf("%s: %s %s: %w", r.running, o.Operator, o.Path, err)})
	} else if unknown { // That is no error, since a member may be newer than skein.
		r.note(o.Path + ": sets a field that skein does not know in a " + r.obj.GetKind() + ", which a member may refuse")
	}
}

// CheckTypes returns an error if obj, the result of all the outcomes, still has one of their wrong types. n is the index of that outcome.
func CheckTypes(obj *unstructured.Unstructured, outcomes []Outcome, opts Options) (n int, err error) {
	// A value in a list may have been appended or shifted, so the second round checks the whole list.
	for _, wholeList := range []bool{false, true} {
		for n, outcome := range slices.Backward(outcomes) {
			for _, wrong := range slices.Backward(outcome.WrongTypes) {
				path := wrong.path
				if wholeList {
					path = outermostList(obj.Object, path)
				}
				if hasWrongType(obj, opts.Schema, path) {
					return n, wrong.err
				}
			}
		}
	}
	return 0, nil
}

func hasWrongType(obj *unstructured.Unstructured, schema content.Fields, path string) bool {
	at, err := find(obj.Object, path)
	if err != nil { // It has been removed.
		return false
	}
	raw, err := json.Marshal(at.value)
	if err == nil {
		_, err = checkValue(obj, schema, path, raw)
	}
	return err != nil
}

// outermostList cuts path off at the first list on it, if there is one.
func outermostList(root content.Fields, path string) string {
	tokens, at := strings.Split(path, "/"), place{value: root}
	for n := 1; n < len(tokens); n++ {
		at, _ = child(at.value, unescaper.Replace(tokens[n]))
		if _, isList := at.value.([]any); isList {
			return strings.Join(tokens[:n+1], "/")
		}
	}
	return path
}

// checkValue returns an error if the field at path cannot hold the JSON value. unknown is set if it has a field that a built-in kind lacks.
func checkValue(obj *unstructured.Unstructured, schema content.Fields, path string, raw []byte) (unknown bool, err error) {
	var value any
	if err := json.Unmarshal(hugeQuantity.ReplaceAll(raw, []byte(`$1"1000"`)), &value); err != nil {
		return false, err
	}
	try := func(value any) error {
		fields, err := kinds.CheckTypes(obj.GroupVersionKind(), schema, onlyAt(obj.Object, path, value))
		unknown = len(fields) > 0
		return err
	}
	if try(value) != nil {
		return false, yaml.FindBadField(value, try)
	}
	return unknown, nil
}

// onlyAt returns an object that has nothing but value, at path. It has lists, of one item, where root has them.
func onlyAt(root content.Fields, path string, value any) content.Fields {
	keys := strings.Split(path, "/")[1:]
	inList := make([]bool, len(keys))
	at := place{value: root}
	for n := range keys {
		keys[n] = unescaper.Replace(keys[n])
		_, inList[n] = at.value.([]any)
		at, _ = child(at.value, keys[n])
	}
	for n, key := range slices.Backward(keys[1:]) {
		if inList[n+1] {
			value = []any{value}
		} else {
			value = content.Fields{key: value}
		}
	}
	return content.Fields{keys[0]: value}
}
