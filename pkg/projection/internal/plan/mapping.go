package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

func (c *compiler) mapping(path *field.Path) {
	m := c.Spec.Mapping
	c.Mapper = rowmap.New(m, c.Kind)
	c.identity(path)
	oneOf(c, path.Child("onUnmappableRow"), cmp.Or(m.OnUnmappableRow, v1alpha1.SkipRow), v1alpha1.SkipRow, v1alpha1.FailRead)

	optional := map[string]string{
		"name": m.Name, "namespace": m.Namespace, "uid": m.UID, "resourceVersion": m.ResourceVersion, "generation": m.Generation,
		"creationTimestamp": m.CreationTimestamp, "deletionTimestamp": m.DeletionTimestamp, "labelsFrom": m.LabelsFrom,
		"annotationsFrom": m.AnnotationsFrom, "finalizers": m.Finalizers, "ownerReferences": m.OwnerReferences,
	}
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if optional[name] != "" {
			c.column(path.Child(name), optional[name])
		}
	}
	c.keyedColumns(path.Child("labels"), m.Labels, validation.IsQualifiedName)
	c.keyedColumns(path.Child("annotations"), m.Annotations, func(key string) []string { return validation.IsQualifiedName(strings.ToLower(key)) })
	c.fields(path.Child("fields"))

	if m.Finalizers != "" {
		c.requireIf(m.DeletionTimestamp == "", path.Child("deletionTimestamp"), "finalizers need it")
	}
}

func (c *compiler) identity(path *field.Path) {
	m := c.Spec.Mapping
	c.requireIf(m.Name == "" && len(m.NameColumns) == 0, path.Child("name"), "give either it or nameColumns")
	c.forbidIf(m.Name != "" && len(m.NameColumns) > 0, path.Child("nameColumns"), "give either it or name")
	for n, column := range m.NameColumns {
		c.column(path.Child("nameColumns").Index(n), column)
		if slices.Index(m.NameColumns, column) < n {
			c.addError(field.Duplicate(path.Child("nameColumns").Index(n), column))
		}
	}
	if len(validation.IsDNS1123Subdomain("a"+m.NameSeparator+"a")) > 0 {
		c.addError(field.Invalid(path.Child("nameSeparator"), m.NameSeparator, "must be allowed inside a name"))
	}
	c.requireIf(c.Namespaced() && m.Namespace == "", path.Child("namespace"), "the resource is namespaced")
	c.forbidIf(!c.Namespaced() && m.Namespace != "", path.Child("namespace"), "the resource is not namespaced")
}

func (c *compiler) column(path *field.Path, column string) {
	c.requireIf(column == "", path, "")
	if isReserved(column) {
		c.addError(errReserved(path, column))
	}
}

func (c *compiler) keyedColumns(path *field.Path, columns map[string]string, checkKey func(string) []string) {
	for _, key := range slices.Sorted(maps.Keys(columns)) {
		c.text(path.Key(key), key, checkKey)
		c.column(path.Key(key), columns[key])
	}
}

func (c *compiler) fields(path *field.Path) {
	paths := map[string]bool{}
	for _, each := range c.Spec.Mapping.Fields {
		paths[each.Path] = false
	}
	for n, each := range c.Spec.Mapping.Fields {
		c.column(path.Index(n).Child("column"), each.Column)
		c.fieldType(path.Index(n).Child("type"), each.Type)
		c.text(path.Index(n).Child("path"), each.Path, func(string) []string {
			if why := c.misplaced(each, paths); why != "" {
				return []string{why}
			}
			return nil
		})
		paths[each.Path] = true
	}
}

// misplaced returns why a field's path is invalid, or "". paths has every mapped path, and is true for those before this field.
func (c *compiler) misplaced(each v1alpha1.Field, paths map[string]bool) string {
	const deepest = 64
	steps := strings.Split(each.Path, ".")
	switch {
	case slices.Contains(steps, ""):
		return "must be such as spec.customer, with no leading dot and no empty part"
	case len(steps) > deepest:
		return "is nested more than 64 deep"
	case slices.Contains([]string{"metadata", "apiVersion", "kind"}, steps[0]):
		return "must not be under metadata, apiVersion or kind"
	case paths[each.Path]:
		return "is mapped twice"
	}
	for n := 1; n < len(steps); n++ {
		if earlier, mapped := paths[strings.Join(steps[:n], ".")]; mapped && !earlier {
			return "is replaced by a later field that holds it; list that one first"
		}
	}
	if c.Schema == nil {
		return ""
	}
	return whyPruned(c.Schema.Structural, steps, each.Type)
}

func (c *compiler) fieldType(path *field.Path, as v1alpha1.FieldType) {
	oneOf(c, path, cmp.Or(as, v1alpha1.TypeString),
		v1alpha1.TypeString, v1alpha1.TypeInteger, v1alpha1.TypeNumber, v1alpha1.TypeBoolean, v1alpha1.TypeTimestamp, v1alpha1.TypeJSON)
}
