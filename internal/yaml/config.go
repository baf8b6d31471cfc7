package yaml

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ReadConfig reads the one document of a file into a struct whose fields have yaml tags. An empty file gives the zero value.
// An error names the file and, where there is one, the field and the line. It may quote a value.
//
// A list with the tag empty:"all namespaces" may be left out, but not be empty, so that removing its last item does not select everything.
func ReadConfig[T any](path string) (T, error) {
	var config, none T
	text, err := ReadText(path)
	if err != nil {
		return none, err
	}
	root, err := parseTree(text)
	if root != nil {
		err = assign(reflect.ValueOf(&config).Elem(), root, "")
	}
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// assign leaves only scalars to the library, whose errors name no field, and which compares each key of a mapping with every other.
func assign(target reflect.Value, node *yaml.Node, field string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch kind := target.Kind(); {
	case isNull(node):
		return nil
	case node.Kind == yaml.MappingNode && (kind == reflect.Struct || kind == reflect.Map):
		return assignMapping(target, node, field)
	case node.Kind == yaml.SequenceNode && kind == reflect.Slice:
		return assignList(target, node, field)
	case kind == reflect.Struct:
		return at(field, fmt.Errorf("line %d: expected a mapping; the keys here are %s", node.Line, keysOf(target.Type())))
	}
	childless := *node
	childless.Content = nil
	err := childless.Decode(target.Addr().Interface())
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		err = errors.New(mismatch.Errors[0])
	}
	return at(field, err)
}

func assignList(target reflect.Value, list *yaml.Node, field string) error {
	target.Set(reflect.MakeSlice(target.Type(), len(list.Content), len(list.Content)))
	for n, item := range list.Content {
		field := fmt.Sprintf("%s[%d]", field, n)
		if isNull(item) {
			return at(field, fmt.Errorf("line %d: the item is empty", item.Line))
		}
		if err := assign(target.Index(n), item, field); err != nil {
			return err
		}
	}
	return nil
}

func assignMapping(target reflect.Value, mapping *yaml.Node, field string) error {
	if target.Kind() == reflect.Map && target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	if err := assignMerged(target, mapping, field); err != nil {
		return err
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		inner := strings.TrimPrefix(field+"."+key.Value, ".")
		if line, repeated := lines[key.Value]; repeated {
			return at(inner, fmt.Errorf("line %d: mapping key %q already defined at line %d", key.Line, key.Value, line))
		}
		lines[key.Value] = key.Line

		var err error
		switch {
		case key.Tag == "!!merge":
		case target.Kind() == reflect.Map:
			name, item := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
			if err = assign(name, key, field); err == nil {
				err = assign(item, value, inner)
			}
			target.SetMapIndex(name, item)
		default:
			err = assignField(target, key, value, field, inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assignMerged assigns what a mapping's << names. Earlier mappings win over later ones.
func assignMerged(target reflect.Value, mapping *yaml.Node, field string) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Tag != "!!merge" {
			continue
		}
		sources := pair[1:]
		if pair[1].Kind == yaml.SequenceNode {
			sources = pair[1].Content
		}
		for _, source := range slices.Backward(sources) {
			if err := assign(target, source, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func assignField(target reflect.Value, key, value *yaml.Node, parent, field string) error {
	for declared, place := range target.Fields() {
		if name, tagged := keyOf(declared); !tagged || name != key.Value {
			continue
		}
		place.SetZero()
		if err := assign(place, value, field); err != nil {
			return err
		}
		if all := declared.Tag.Get("empty"); all != "" && place.Len() == 0 {
			return at(field, fmt.Errorf("line %d: the list is empty; give an item, or leave the key out for %s", key.Line, all))
		}
		return nil
	}
	return at(parent, fmt.Errorf("line %d: unknown key %q; the keys here are %s", key.Line, key.Value, keysOf(target.Type())))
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

func at(field string, err error) error {
	if err == nil || field == "" {
		return err
	}
	return fmt.Errorf("%s: %w", field, err)
}
