package rowmap

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// Mapper applies one valid mapping.
type Mapper struct {
	spec       v1alpha1.Mapping
	kind       schema.GroupVersionKind
	apiVersion string
	uidSpace   uuid.UUID
	fields     []mappedField
	columns    []string
}

type mappedField struct {
	v1alpha1.Field
	path []string
}

// New returns a mapper. It does not validate spec.
func New(spec v1alpha1.Mapping, kind schema.GroupVersionKind) *Mapper {
	m := &Mapper{spec: spec, kind: kind, apiVersion: kind.GroupVersion().String()}
	m.uidSpace = uuid.NewSHA1(uuid.NameSpaceDNS, []byte(v1alpha1.SchemeGroupVersion.Group))
	m.columns = slices.Concat(m.NameColumns(), m.ownedColumns(), slices.Collect(maps.Values(spec.Labels)), slices.Collect(maps.Values(spec.Annotations)),
		[]string{spec.Namespace, spec.LabelsFrom, spec.AnnotationsFrom, spec.Finalizers, spec.OwnerReferences})
	for _, each := range spec.Fields {
		each.Type = cmp.Or(each.Type, v1alpha1.TypeString)
		m.fields = append(m.fields, mappedField{each, strings.Split(each.Path, ".")})
		m.columns = append(m.columns, each.Column)
	}
	slices.Sort(m.columns)
	m.columns = slices.DeleteFunc(slices.Compact(m.columns), func(column string) bool { return column == "" })
	return m
}

// Columns returns every mapped column, sorted.
func (m *Mapper) Columns() []string { return m.columns }

// Selected returns what to bind for a field selector's text: a value of the field's type, or nil if no such value reads as that text.
func (m *Mapper) Selected(path, text string) any {
	at := slices.IndexFunc(m.fields, func(each mappedField) bool { return each.Path == path })
	if at < 0 || m.fields[at].Type == v1alpha1.TypeJSON {
		return text
	}
	if value, err := Write(text, m.fields[at].Type); err == nil && Text(value) == text {
		return value
	}
	return nil
}

// ownedColumns are never written with a client's value.
func (m *Mapper) ownedColumns() []string {
	return []string{m.spec.UID, m.spec.ResourceVersion, m.spec.CreationTimestamp, m.spec.DeletionTimestamp, m.spec.Generation}
}

// CanSkip reports whether a read may leave out a row that gives an error in place of an object.
func (m *Mapper) CanSkip(cause error) bool {
	return m.spec.OnUnmappableRow != v1alpha1.FailRead && !errors.Is(cause, ErrNoColumn)
}

// Complete reports whether a row has every mapped column.
func (m *Mapper) Complete(row Row) bool { return m.CheckColumns(row) == nil }

// CheckColumns names a mapped column that a row lacks.
func (m *Mapper) CheckColumns(row Row) error {
	for _, column := range m.columns {
		if _, ok := row.columns[column]; !ok {
			return errMissing(column)
		}
	}
	return nil
}

// Content renders the mapped columns, to compare rows that have no version.
func (m *Mapper) Content(row Row) string {
	var content strings.Builder
	for _, column := range m.columns {
		if value := row.Value(column); value != nil {
			content.WriteString("=" + Text(value))
		}
		content.WriteByte(0)
	}
	return content.String()
}
