package rowmap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// Object returns a new object for a row. Its error says why the row is unmappable.
func (m *Mapper) Object(row Row) (*unstructured.Unstructured, error) {
	key, err := m.Key(row)
	if err != nil {
		return nil, err
	}
	obj, err := m.object(key, row)
	if err != nil {
		const longestName = 253
		return nil, fmt.Errorf("row %.*q: %w", longestName, key.Name, err)
	}
	return obj, nil
}

// Blank returns an object that has only a name.
func (m *Mapper) Blank(key Key) *unstructured.Unstructured {
	metadata := map[string]any{}
	putText(metadata, "name", key.Name)
	putText(metadata, "namespace", key.Namespace)
	return m.with(metadata)
}

// Identity returns an object with only the name, the UID and the version of a row that may be unmappable.
func (m *Mapper) Identity(key Key, row Row) *unstructured.Unstructured {
	obj := m.Blank(key)
	created, _ := Time(row.Value(m.spec.CreationTimestamp)) // What is not a time counts as none.
	obj.SetUID(types.UID(m.uid(key, row, created)))
	obj.SetResourceVersion(Text(m.Version(row)))
	return obj
}

func (m *Mapper) uid(key Key, row Row, created time.Time) string {
	if stored := Text(row.Value(m.spec.UID)); stored != "" {
		return stored
	}
	return m.derivedUID(key, created)
}

func (m *Mapper) with(metadata map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": m.apiVersion, "kind": m.kind.Kind, "metadata": metadata}}
}

func (m *Mapper) object(key Key, row Row) (*unstructured.Unstructured, error) {
	if err := m.CheckColumns(row); err != nil {
		return nil, err
	}
	metadata, err := m.metadata(key, row)
	if err != nil {
		return nil, err
	}
	obj := m.with(metadata)
	for _, each := range m.fields {
		stored := row.Value(each.Column)
		if each.Type == v1alpha1.TypeTimestamp {
			stored = row.fieldTime(each.Column)
		}
		value, err := Read(stored, each.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s %w", each.Column, err)
		}
		if value != nil || !each.OmitEmpty {
			put(obj.Object, each.path, value)
		}
	}
	return obj, m.addLifecycle(obj, row)
}

func (m *Mapper) metadata(key Key, row Row) (map[string]any, error) {
	if len(utilvalidation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, fmt.Errorf("the name is not a DNS subdomain, of lower-case letters, digits, %q and %q", "-", ".")
	}
	if key.Namespace != "" && len(utilvalidation.IsDNS1123Label(key.Namespace)) > 0 {
		return nil, fmt.Errorf("column %s is not the name of a namespace", m.spec.Namespace)
	}
	metadata := map[string]any{"name": key.Name}
	putText(metadata, "namespace", key.Namespace)
	putText(metadata, "resourceVersion", Text(m.Version(row)))

	created, errCreated := putTime(metadata, "creationTimestamp", row, m.spec.CreationTimestamp)
	_, errDeleted := putTime(metadata, "deletionTimestamp", row, m.spec.DeletionTimestamp)
	metadata["uid"] = m.uid(key, row, created)
	if value := row.Value(m.spec.Generation); value != nil {
		generation, err := Integer(value)
		if err != nil {
			return nil, fmt.Errorf("column %s %w", m.spec.Generation, err)
		}
		metadata["generation"] = generation
	}
	return metadata, cmp.Or(errCreated, errDeleted,
		putPairs(metadata, "labels", row, m.spec.Labels, m.spec.LabelsFrom, checkLabel),
		putPairs(metadata, "annotations", row, m.spec.Annotations, m.spec.AnnotationsFrom, nil))
}

func (m *Mapper) addLifecycle(obj *unstructured.Unstructured, row Row) error {
	finalizers, errFinalizers := decodeColumn[[]string](row, m.spec.Finalizers, "a JSON array of strings")
	if len(finalizers) > 0 {
		obj.SetFinalizers(finalizers)
	}
	owners, err := decodeColumn[[]metav1.OwnerReference](row, m.spec.OwnerReferences, "a JSON array of owner references")
	if len(owners) == 0 || err != nil {
		return cmp.Or(errFinalizers, err)
	}
	path := field.NewPath("ownerReferences")
	errs, seen := validation.ValidateOwnerReferences(owners, path), map[types.UID]bool{}
	for n, owner := range owners {
		if seen[owner.UID] {
			errs = append(errs, field.Duplicate(path.Index(n).Child("uid"), owner.UID))
		}
		seen[owner.UID] = true
	}
	if len(errs) > 0 {
		return fmt.Errorf("column %s: %w", m.spec.OwnerReferences, errs[0])
	}
	obj.SetOwnerReferences(owners)
	return errFinalizers
}

func decodeColumn[T any](row Row, column, form string) (decoded T, err error) {
	if text := Text(row.Value(column)); text != "" && json.Unmarshal([]byte(text), &decoded) != nil {
		return decoded, fmt.Errorf("column %s is not %s", column, form)
	}
	return decoded, nil
}

func putText(into map[string]any, name, text string) {
	if text != "" {
		into[name] = text
	}
}

// putTime writes whole seconds, as the API has them, and returns the time as the database sent it, which a UID is derived from.
func putTime(into map[string]any, name string, row Row, column string) (time.Time, error) {
	value := row.Value(column)
	if value == nil || value == "" {
		return time.Time{}, nil
	}
	instant, err := Time(value)
	if err != nil {
		return instant, fmt.Errorf("column %s %w", column, err)
	}
	if !instant.IsZero() {
		into[name] = row.metadataTime(column, instant).UTC().Format(time.RFC3339)
	}
	return instant, nil
}

func putPairs(into map[string]any, name string, row Row, byKey map[string]string, others string, check func(key, value string) error) error {
	if len(byKey) == 0 && others == "" {
		return nil
	}
	shared, err := decodeColumn[map[string]string](row, others, "a JSON object of strings")
	if err != nil {
		return err
	}
	pairs := make(map[string]any, len(shared)+len(byKey))
	for key, value := range shared {
		if len(utilvalidation.IsQualifiedName(key)) > 0 && check != nil {
			return fmt.Errorf("column %s has a key that no label can have", others)
		}
		pairs[key] = value
	}
	maps.DeleteFunc(pairs, func(key string, _ any) bool { return byKey[key] != "" })
	for key, column := range byKey {
		putText(pairs, key, Text(row.Value(column)))
	}
	for key, value := range pairs {
		if check != nil {
			err = cmp.Or(err, check(key, Text(value)))
		}
	}
	if len(pairs) > 0 {
		into[name] = pairs
	}
	return err
}

func checkLabel(key, value string) error {
	if len(utilvalidation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("the label %s has a value that no label can have", key)
	}
	return nil
}

// put sets the value at a path, replacing any parent that is not an object.
func put(into map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		child, ok := into[name].(map[string]any)
		if !ok {
			child = map[string]any{}
			into[name] = child
		}
		into = child
	}
	into[path[len(path)-1]] = value
}

// At returns the value at a path, or nil.
func At(value any, path []string) any {
	for _, name := range path {
		parent, _ := value.(map[string]any)
		value = parent[name]
	}
	return value
}
