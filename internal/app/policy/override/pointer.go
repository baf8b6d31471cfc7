package override

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skein/skein/internal/kube/content"
)

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

func pointer(keys ...string) string {
	var path strings.Builder
	for _, key := range keys {
		path.WriteByte('/')
		path.WriteString(escaper.Replace(key))
	}
	return path.String()
}

func mustBe(path, what string) error { return fmt.Errorf("%s: must be %s", path, what) }

// place is a value in an object, and the way to replace it.
type place struct {
	value any
	set   func(any)
}

// find follows a JSON pointer, which must lead to something.
func find(root content.Fields, path string) (place, error) {
	if path != "" && path[0] != '/' {
		return place{}, mustBe(path, "a JSON pointer, which starts with /")
	}
	at := place{value: root}
	tokens := strings.Split(path, "/")
	for i := 1; i < len(tokens); i++ {
		var found bool
		if at, found = child(at.value, unescaper.Replace(tokens[i])); !found {
			return place{}, fmt.Errorf("%s: %w", strings.Join(tokens[:i+1], "/"), errMissing)
		}
	}
	return at, nil
}

func child(parent any, key string) (place, bool) {
	switch parent := parent.(type) {
	case content.Fields:
		value, found := parent[key]
		return place{value: value, set: func(v any) { parent[key] = v }}, found
	case []any:
		i, err := strconv.Atoi(key)
		if i < 0 {
			i += len(parent) // As the patch library counts.
		}
		if err == nil && i >= 0 && i < len(parent) {
			return place{value: parent[i], set: func(v any) { parent[i] = v }}, true
		}
	}
	return place{}, false
}

// editString replaces the string at path.
func (r *rule) editString(path string, edit func(string) (string, error)) error {
	at, err := find(r.obj.Object, path)
	if r.mayExistOnHub(path, err) {
		return errSkipped
	}
	if err != nil {
		return err
	}
	before, ok := at.value.(string)
	if !ok {
		return mustBe(path, "a string")
	}
	after, err := edit(before)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if after != before {
		at.set(after)
		r.changed(path)
	}
	return nil
}

// objectAt returns nil if the object is absent.
func objectAt(fields content.Fields, keys ...string) (content.Fields, error) {
	for i, key := range keys {
		next, ok := fields[key].(content.Fields)
		if !ok && fields[key] != nil {
			return nil, mustBe(pointer(keys[:i+1]...), "an object")
		}
		fields = next
	}
	return fields, nil
}

// listIn returns nil if the list is absent. path leads to fields.
func listIn(fields content.Fields, path, key string) ([]any, error) {
	list, ok := fields[key].([]any)
	if !ok && fields[key] != nil {
		return nil, mustBe(path+"/"+key, "a list")
	}
	return list, nil
}
