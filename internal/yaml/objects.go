package yaml

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// add keeps value, or its items if it is a list. size is that of the whole document.
func (r *reader) add(source string, value any, size int) error {
	fields, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s: is %s, not an object with apiVersion and kind", source, describe(value))
	}
	object := &unstructured.Unstructured{Object: fields}
	if err := checkType(object); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	if isList(object) {
		return r.addItems(source, object, size)
	}
	if len(r.kinds) > 0 && !slices.Contains(r.kinds, object.GetKind()) && !slices.Contains(r.kinds, object.GroupVersionKind().Group) {
		return nil
	}
	if err := cmp.Or(checkMetadata(fields["metadata"]), checkSize(fields, size)); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	r.documents = append(r.documents, Document{Source: source, Object: object})
	return nil
}

// isList goes by the items, as kubectl does, since a custom kind's name may end in List.
func isList(object *unstructured.Unstructured) bool {
	_, hasItems := object.Object["items"]
	return object.IsList() || hasItems && strings.HasSuffix(object.GetKind(), "List")
}

func (r *reader) addItems(source string, list *unstructured.Unstructured, size int) error {
	items, ok := list.Object["items"].([]any)
	if !ok && list.Object["items"] != nil {
		return fmt.Errorf("%s: items: must be a list, not %s", source, describe(list.Object["items"]))
	}
	itemKind := strings.TrimSuffix(list.GetKind(), "List")
	for n, item := range items {
		// An API server leaves the type out of a typed list's items.
		if fields, ok := item.(map[string]any); ok && itemKind != "" && fields["apiVersion"] == nil && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), itemKind
		}
		if err := r.add(fmt.Sprintf("%s, items[%d]", source, n), item, size); err != nil {
			return err
		}
	}
	return nil
}

func checkType(object *unstructured.Unstructured) error {
	if err := cmp.Or(requireString("apiVersion", object.Object["apiVersion"]), requireString("kind", object.Object["kind"])); err != nil {
		return err
	}
	if parsed, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || parsed.Version == "" {
		return errors.New("apiVersion: must be a version, or a group and version, such as v1 or apps/v1")
	}
	return nil
}

// checkMetadata refuses what the getters of an unstructured object would read, in silence, as empty.
func checkMetadata(value any) error {
	metadata, err := optionalObject("metadata", value)
	if err != nil {
		return err
	}
	return cmp.Or(
		requireString("metadata.name", metadata["name"]),
		optionalString("metadata.namespace", metadata["namespace"]),
		checkStringMap("metadata.labels", metadata["labels"]),
		checkStringMap("metadata.annotations", metadata["annotations"]),
	)
}

// checkStringMap turns null into "", as an API server does.
func checkStringMap(path string, value any) error {
	entries, err := optionalObject(path, value)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if entries[key] == nil {
			entries[key] = ""
		}
		if err := optionalString(path+"["+key+"]", entries[key]); err != nil {
			return err
		}
	}
	return nil
}

func optionalObject(path string, value any) (map[string]any, error) {
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, fmt.Errorf("%s: must be an object, not %s", path, describe(value))
	}
	return fields, nil
}

func optionalString(path string, value any) error {
	if _, ok := value.(string); !ok && value != nil {
		return fmt.Errorf("%s: must be a string, not %s: put it in quotes", path, describe(value))
	}
	return nil
}

func requireString(path string, value any) error {
	if value == nil || value == "" {
		return fmt.Errorf("%s: is missing", path)
	}
	return optionalString(path, value)
}

func checkSize(fields map[string]any, documentSize int) error {
	if documentSize <= maxObjectBytes {
		return nil
	}
	encoded, err := json.Marshal(fields)
	if err == nil && len(encoded) > maxObjectBytes {
		return errObjectTooLarge()
	}
	return err
}
