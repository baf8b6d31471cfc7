package rowmap

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
)

// Key names a row.
type Key = types.NamespacedName

// Stamp identifies a state of a row, without the cost of building an object.
type Stamp struct {
	Key Key
	// Version is empty if none is mapped.
	Version string
	// Origin tells a row from an earlier one with the same name. It is the UID or else the creation time, if either is mapped.
	Origin string
}

// Key does not check that the name is a valid one. Object does.
func (m *Mapper) Key(row Row) (key Key, err error) {
	if key.Name, err = m.name(row); err != nil || m.spec.Namespace == "" {
		return key, err
	}
	key.Namespace, err = requiredText(row, m.spec.Namespace)
	return key, err
}

// Stamp fails for a row with no identity.
func (m *Mapper) Stamp(row Row) (stamp Stamp, err error) {
	if stamp.Key, err = m.Key(row); err != nil {
		return stamp, err
	}
	if stamp.Origin = Text(row.Value(m.spec.UID)); stamp.Origin == "" {
		stamp.Origin = Text(row.Value(m.spec.CreationTimestamp))
	}
	stamp.Version = Text(m.Version(row))
	return stamp, nil
}

// Version returns the value of the version column, as it should be bound.
func (m *Mapper) Version(row Row) any { return row.Value(m.spec.ResourceVersion) }

func (m *Mapper) name(row Row) (string, error) {
	if m.spec.Name != "" {
		return requiredText(row, m.spec.Name)
	}
	parts := make([]string, len(m.spec.NameColumns))
	for n, column := range m.spec.NameColumns {
		var err error
		if parts[n], err = requiredText(row, column); err != nil {
			return "", err
		}
	}
	name := strings.Join(parts, m.separator())
	// With a separator such as "--", parts can also run together.
	if split := strings.Split(name, m.separator()); strings.Join(split, "\x00") != strings.Join(parts, "\x00") {
		return "", fmt.Errorf("a part of the name %q holds the separator %q", name, m.separator())
	}
	return name, nil
}

func (m *Mapper) separator() string { return cmp.Or(m.spec.NameSeparator, "-") }

// NameColumns returns the columns that make the name.
func (m *Mapper) NameColumns() []string {
	if m.spec.Name != "" {
		return []string{m.spec.Name}
	}
	return m.spec.NameColumns
}

// SplitName returns the value of each name column.
func (m *Mapper) SplitName(name string) (map[string]any, error) {
	if m.spec.Name != "" {
		return map[string]any{m.spec.Name: name}, nil
	}
	parts, values := strings.Split(name, m.separator()), map[string]any{}
	for n, column := range m.spec.NameColumns {
		if len(parts) != len(m.spec.NameColumns) || parts[n] == "" {
			return nil, errors.New("must have the form " + strings.Join(m.spec.NameColumns, m.separator()))
		}
		values[column] = parts[n]
	}
	return values, nil
}

// derivedUID uses kube-crisp's formula, so that owner references stay valid after a migration from kube-crisp.
func (m *Mapper) derivedUID(key Key, created time.Time) string {
	return uuid.NewSHA1(m.uidSpace, []byte(m.kind.Group+"/"+m.kind.Kind+"/"+key.Namespace+"/"+key.Name+"/"+Text(created))).String()
}

func requiredText(row Row, column string) (string, error) {
	text := Text(row.Value(column))
	if _, ok := row.Lookup(column); !ok {
		return "", errMissing(column)
	} else if text == "" {
		return "", fmt.Errorf("column %s is NULL or empty", column)
	}
	return text, nil
}

// ErrNoColumn is an error in the SQL or the mapping. It affects every row, so skipping such rows would show an empty table.
var ErrNoColumn = errors.New("the result has no column")

func errMissing(column string) error { return fmt.Errorf("%w %s", ErrNoColumn, column) }

// IsOutside reports whether a row belongs to a namespace other than the given one.
func (m *Mapper) IsOutside(row Row, namespace string) bool {
	own := Text(row.Value(m.spec.Namespace))
	return own != "" && own != namespace
}
