package override

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// hugeQuantity matches a JSON string such as "1e-999999999", which takes minutes to parse as a quantity. A small one is checked in its place.
var hugeQuantity = regexp.MustCompile(`(^|[^\\])"\s*[-+]?[\d.]*[eE][-+]?\d{4,}\s*"`)

// checkType refuses a value that its field cannot hold. It checks that value alone, so a fault of the template is not blamed on the override.
func (r *rule) checkType(o policy.PlaintextOverrider) error {
	var value any
	if err := json.Unmarshal(hugeQuantity.ReplaceAll(rawValue(o.Value), []byte(`$1"1000"`)), &value); err != nil {
		return err
	}
	gvk := r.obj.GroupVersionKind()
	var unknown []error
	try := func(value any) (err error) {
		unknown, err = kinds.CheckTypes(gvk, r.opts.Schema, onlyAt(r.obj.Object, o.Path, value))
		return err
	}
	if try(value) != nil {
		return yaml.FindBadField(value, try)
	}
	if len(unknown) > 0 { // That is no error, since a member may be newer than skein.
		r.note(o.Path + ": sets a field that skein does not know in a " + gvk.Kind + ", which a member may refuse")
	}
	return nil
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
