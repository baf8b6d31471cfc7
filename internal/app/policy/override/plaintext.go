package override

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

func (r *rule) plaintext(o policy.PlaintextOverrider) error {
	last := strings.LastIndexByte(o.Path, '/')
	if last < 0 {
		return mustBe(fmt.Sprintf("%q", o.Path), "a JSON pointer to a field")
	}
	parent, err := find(r.obj.Object, o.Path[:last])
	changed := false
	if err == nil {
		changed, err = patchChild(parent, o.Path[last+1:], o)
	}
	if r.mayExistOnHub(o.Path, err) {
		fields, inObject := parent.value.(content.Fields)
		if !inObject || o.Operator != policy.OperatorReplace {
			return errSkipped
		}
		// If the hub's object has the field, this is its result.
		fields[unescaper.Replace(o.Path[last+1:])] = nil
		changed, err = patchChild(parent, o.Path[last+1:], o)
	}
	if changed && o.Operator != policy.OperatorRemove {
		r.checkType(o)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", o.Operator, o.Path, err)
	}
	if changed {
		r.changed(o.Path)
	}
	return nil
}

// patchChild sends through JSON no more than the operation can touch: a list, or one entry of an object.
func patchChild(parent place, token string, o policy.PlaintextOverrider) (changed bool, err error) {
	switch before := parent.value.(type) {
	case []any:
		after, err := patchValue(before, "/"+token, o)
		if err != nil {
			return false, err
		}
		parent.set(after)
		return !reflect.DeepEqual(before, after), nil
	case content.Fields:
		// Under a plain name, since the library takes an empty key for the object itself.
		const plainKey = "entry"
		key, entry := unescaper.Replace(token), content.Fields{}
		if value, exists := before[key]; exists {
			entry[plainKey] = value
		}
		after, err := patchValue(entry, "/"+plainKey, o)
		if err != nil {
			return false, err
		}
		if value, exists := after[plainKey]; exists {
			before[key] = value
		} else {
			delete(before, key)
		}
		return !reflect.DeepEqual(entry, after), nil
	}
	if o.Operator == policy.OperatorAdd {
		return false, errNoParent
	}
	return false, errMissing
}

func patchValue[T []any | content.Fields](before T, path string, o policy.PlaintextOverrider) (after T, err error) {
	document, err := json.Marshal(before)
	if err != nil {
		return after, err
	}
	if document, err = patch(document, o.Operator, path, rawValue(o.Value)); err != nil {
		return after, err
	}
	err = json.Unmarshal(document, &after)
	return after, err
}
