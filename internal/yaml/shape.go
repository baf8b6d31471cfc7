package yaml

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// shapes finds where a document does not fit a type, since the decoder's errors name no field.
// It holds what it has checked, to which aliases may lead any number of times.
type shapes map[shape]bool

type shape struct {
	node *yaml.Node
	of   reflect.Type
}

func (s shapes) check(node *yaml.Node, t reflect.Type, field string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if s[shape{node, t}] || isNull(node) {
		return nil
	}
	s[shape{node, t}] = true
	switch {
	case node.Kind == yaml.MappingNode && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		return s.checkMapping(node, t, field)
	case node.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		return s.checkList(node, t.Elem(), field)
	case t.Kind() == reflect.Struct:
		return at(field, fmt.Errorf("line %d: expected a mapping; the keys here are %s", node.Line, keysOf(t)))
	default:
		return at(field, firstComplaint(node.Decode(reflect.New(t).Interface())))
	}
}

func (s shapes) checkList(list *yaml.Node, itemType reflect.Type, field string) error {
	for n, item := range list.Content {
		field := fmt.Sprintf("%s[%d]", field, n)
		// The decoder would drop it, and an empty list often means everything.
		if isNull(item) {
			return at(field, fmt.Errorf("line %d: the item is empty", item.Line))
		}
		if err := s.check(item, itemType, field); err != nil {
			return err
		}
	}
	return nil
}

func (s shapes) checkMapping(mapping *yaml.Node, t reflect.Type, field string) error {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		inner := strings.TrimPrefix(field+"."+key.Value, ".")
		if line, repeated := lines[key.Value]; repeated {
			return at(inner, fmt.Errorf("line %d: mapping key %q already defined at line %d", key.Line, key.Value, line))
		}
		lines[key.Value] = key.Line

		var err error
		switch valueType, merges := typeAt(t, key.Value), key.ShortTag() == "!!merge"; {
		case merges && value.Kind == yaml.SequenceNode:
			err = s.checkList(value, t, inner)
		case merges:
			err = s.check(value, t, field)
		case valueType == nil:
			err = at(field, fmt.Errorf("line %d: unknown key %q; the keys here are %s", key.Line, key.Value, keysOf(t)))
		case emptyMeans(t, key.Value) != "" && (isNull(value) || value.Kind == yaml.SequenceNode && len(value.Content) == 0):
			err = at(inner, fmt.Errorf("line %d: the list is empty; give an item, or leave the key out for %s", key.Line, emptyMeans(t, key.Value)))
		default:
			err = s.check(value, valueType, inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// typeAt returns nil for a key that a struct does not have.
func typeAt(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for field := range t.Fields() {
		if name, tagged := keyOf(field); tagged && name == key {
			return field.Type
		}
	}
	return nil
}

// emptyMeans returns the tag "empty" of a struct's field. It marks a list whose default is too wide to get by removing the last item.
func emptyMeans(t reflect.Type, key string) string {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if name, _ := keyOf(field); name == key {
				return field.Tag.Get("empty")
			}
		}
	}
	return ""
}

func keysOf(t reflect.Type) string {
	var keys []string
	for field := range t.Fields() {
		if key, tagged := keyOf(field); tagged {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

func keyOf(field reflect.StructField) (key string, tagged bool) {
	key = field.Tag.Get("yaml")
	return key, key != "" && key != "-"
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func firstComplaint(err error) error {
	if complaints, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(complaints.Errors[0])
	}
	return err
}

func at(field string, err error) error {
	if err == nil || field == "" {
		return err
	}
	return fmt.Errorf("%s: %w", field, err)
}
