package rowmap

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Stored is a row and the object that it was read as.
type Stored struct {
	Row    Row
	Object *unstructured.Unstructured
}

// Change is what a write binds.
type Change struct {
	// Values has every mapped column.
	Values map[string]any
	// Changed is false if the row would stay as it is.
	Changed  bool
	Warnings []string
}

// Bind returns the columns for an object that replaces old, which is nil for a new row. An unchanged field keeps its stored value, since a
// round trip through JSON may lose digits or keys.
func (m *Mapper) Bind(obj *unstructured.Unstructured, old *Stored) (Change, field.ErrorList) {
	wanted, errs := m.columnsOf(obj)
	change := Change{Values: map[string]any{}, Changed: old == nil}
	var before []columnValue
	if old != nil {
		before, _ = m.columnsOf(old.Object) // A value that cannot be bound differs from any that can.
		for _, column := range m.columns {
			change.Values[column] = old.Row.Value(column)
		}
	}
	winners := map[string]columnValue{}
	for n, each := range wanted {
		each.edited = old == nil && each.value != nil || old != nil && !reflect.DeepEqual(each.value, before[n].value)
		winner, contested := winners[each.column]
		if contested && each.rank == winner.rank && each.edited && !winner.edited {
			winner, contested = each, false
		}
		if !contested {
			winners[each.column] = each
		} else if each.losesTo(winner) {
			change.Warnings = append(change.Warnings, fmt.Sprintf("%s and %s differ and share the column %s, which gets the value of %[1]s", winner.source, each.source, each.column))
		}
	}
	for column, winner := range winners {
		if winner.edited {
			change.Values[column], change.Changed = winner.value, true
		}
	}
	return change, errs
}

// columnValue is the value that one part of an object has for a column.
type columnValue struct {
	column, source string
	rank           int
	value          any
	edited         bool
}

// losesTo reports whether the client asked for a value that the column will not get.
func (c columnValue) losesTo(winner columnValue) bool {
	asked := c.rank == fieldRank && c.edited || c.rank == pairRank && (c.edited || winner.edited)
	return asked && c.value != nil && Text(c.value) != Text(winner.value)
}

// If several parts of an object share a column, the lowest rank wins.
const (
	identityRank = iota
	ownedRank
	fieldRank
	pairRank
)

// columnsOf returns the values sorted by rank, in the same order for every object.
func (m *Mapper) columnsOf(obj *unstructured.Unstructured) (values []columnValue, errs field.ErrorList) {
	add := func(rank int, column, source string, value any, err error) {
		if column == "" {
			return
		}
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath(source), field.OmitValueType{}, err.Error()))
		}
		values = append(values, columnValue{column: column, source: source, rank: rank, value: value})
	}
	parts, err := m.SplitName(obj.GetName())
	for _, column := range m.NameColumns() {
		add(identityRank, column, "metadata.name", parts[column], err)
		err = nil
	}
	add(identityRank, m.spec.Namespace, "metadata.namespace", obj.GetNamespace(), nil)
	add(identityRank, m.spec.UID, "metadata.uid", string(obj.GetUID()), nil)
	for _, column := range m.ownedColumns() {
		add(ownedRank, column, "the database", nil, nil)
	}
	for _, each := range m.fields {
		value, err := Write(At(obj.Object, each.path), each.Type)
		add(fieldRank, each.Column, each.Path, value, err)
	}
	finalizers, err := jsonText(orNil(obj.GetFinalizers()))
	add(fieldRank, m.spec.Finalizers, "metadata.finalizers", finalizers, err)
	owners, err := jsonText(orNil(obj.GetOwnerReferences()))
	add(fieldRank, m.spec.OwnerReferences, "metadata.ownerReferences", owners, err)

	for _, group := range m.pairsOf(obj) {
		for _, key := range slices.Sorted(maps.Keys(group.byKey)) {
			var value any
			if text, ok := group.values[key]; ok {
				value = text
			}
			add(pairRank, group.byKey[key], group.path+"["+key+"]", value, nil)
		}
		var rest any
		var err error
		if others := group.withoutColumn(); len(others) > 0 {
			rest, err = jsonText(others)
		}
		add(pairRank, group.others, group.path, rest, err)
	}
	return values, errs
}

func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

// pairs are an object's labels or annotations, and the columns for them.
type pairs struct {
	path          string
	values, byKey map[string]string
	others        string
}

func (m *Mapper) pairsOf(obj *unstructured.Unstructured) []pairs {
	return []pairs{
		{"metadata.labels", obj.GetLabels(), m.spec.Labels, m.spec.LabelsFrom},
		{"metadata.annotations", obj.GetAnnotations(), m.spec.Annotations, m.spec.AnnotationsFrom},
	}
}

func (p pairs) withoutColumn() map[string]string {
	others := maps.Clone(p.values)
	maps.DeleteFunc(others, func(key, _ string) bool { return p.byKey[key] != "" })
	return others
}

// Unstored returns the paths of an object that are stored neither in a mapped column nor under one of the paths in others.
func (m *Mapper) Unstored(obj *unstructured.Unstructured, others [][]string) (paths []string) {
	for _, group := range m.pairsOf(obj) {
		for key := range group.withoutColumn() {
			if group.others == "" && key != corev1.LastAppliedConfigAnnotation {
				paths = append(paths, group.path+"["+key+"]")
			}
		}
	}
	kept := append([][]string{{"apiVersion"}, {"kind"}, {"metadata"}}, others...)
	for _, each := range m.fields {
		kept = append(kept, each.path)
	}
	paths = appendUnkept(paths, obj.Object, nil, kept)
	slices.Sort(paths)
	return paths
}

// appendUnkept appends the paths under parent that no kept path covers. The kept paths are relative to parent, which is at walked.
func appendUnkept(paths []string, parent map[string]any, walked []string, kept [][]string) []string {
	for name, value := range parent {
		var below [][]string
		for _, path := range kept {
			if path[0] == name {
				below = append(below, path[1:])
			}
		}
		child, isObject := value.(map[string]any)
		switch here := append(slices.Clone(walked), name); {
		case value == nil, slices.ContainsFunc(below, func(rest []string) bool { return len(rest) == 0 }):
		case isObject && (len(below) > 0 || len(child) == 0):
			paths = appendUnkept(paths, child, here, below)
		default:
			paths = append(paths, strings.Join(here, "."))
		}
	}
	return paths
}
