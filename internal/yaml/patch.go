package yaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skein/skein/internal/kube/content"
)

// originKey holds, in a converted object, the number of the mapping that it stands for.
const originKey = "\x00"

// A JSONPatch puts a value somewhere in a document, or removes one. Both are JSON. It must not depend on any scalar's value.
type JSONPatch func(document, value []byte) ([]byte, error)

// Patch edits the one document of a text, and keeps the spelling of the scalars that it does not touch.
// Comments are dropped, keys sorted and aliases expanded. Its own errors quote nothing from the text.
func Patch(text string, jsonValue []byte, patch JSONPatch) (string, error) {
	root, err := parseTree(text)
	if err != nil {
		return "", err
	}
	if root == nil {
		return "", errors.New("the document is neither an object nor a list")
	}
	c := &converter{bytesLeft: 4*len(text) + mebibyte}
	document, err := c.convert(root, 0)
	if err != nil {
		return "", err
	}
	var value any
	if err := decodeExactly(jsonValue, &value); err != nil {
		return "", errors.New("the value is not JSON")
	}
	if document, err = patchIndexed(document, patch, c.convertValue(value)); err != nil {
		return "", err
	}

	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if errors.Join(encoder.Encode(c.restore(document)), encoder.Close()) != nil {
		return "", errors.New("the result cannot be written as YAML")
	}
	return out.String(), nil
}

func patchIndexed(document any, patch JSONPatch, value any) (any, error) {
	before, errDocument := json.Marshal(document)
	encodedValue, errValue := json.Marshal(value)
	if err := errors.Join(errDocument, errValue); err != nil {
		return nil, err
	}
	after, err := patch(before, encodedValue)
	if err != nil {
		return nil, err
	}
	var patched any
	err = json.Unmarshal(after, &patched)
	return patched, err
}

func decodeExactly(data []byte, into *any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// converter turns YAML into JSON with an index in place of each scalar, and back. So scalars keep their spelling:
// readers disagree on what 0755, 1.10, on or a 30-digit number mean, and a patch elsewhere must not decide it.
type converter struct {
	nodes []*yaml.Node
	// bytesLeft bounds the result, which must fit into an object.
	bytesLeft int
}

func (c *converter) number(node *yaml.Node) int {
	c.nodes = append(c.nodes, node)
	return len(c.nodes) - 1
}

func (c *converter) convert(node *yaml.Node, depth int) (any, error) {
	// Depth counts, since it is written as indentation.
	if c.bytesLeft -= 1 + len(node.Value) + depth; c.bytesLeft < 0 {
		return nil, LimitError("would grow too much, since it is nested deeply or has many aliases")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.convertMapping(node, depth+1)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = c.convert(item, depth+1); err != nil {
				return nil, err
			}
		}
		if node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!seq" {
			return nil, fmt.Errorf("has a tag on a list, which would be lost (line %d)", node.Line)
		}
		return list, nil
	default:
		return c.number(bare(node)), nil
	}
}

func (c *converter) convertMapping(node *yaml.Node, depth int) (content.Fields, error) {
	origin := &yaml.Node{Tag: node.Tag}
	fields := content.Fields{originKey: c.number(origin)}
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if _, repeated := fields[key.Value]; repeated || key.Kind != yaml.ScalarNode || key.Value == "" && isNull(key) {
			return nil, fmt.Errorf("has a key that is repeated or no scalar (line %d)", pair[0].Line)
		}
		c.bytesLeft -= len(key.Value)
		value, err := c.convert(pair[1], depth)
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			fields[key.Value] = value
			origin.Content = append(origin.Content, bare(key))
		} else if several, ok := value.([]any); ok {
			merged = append(merged, several...)
		} else {
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		inherited, _ := source.(content.Fields)
		number, ok := inherited[originKey].(int)
		if !ok {
			return nil, fmt.Errorf("merges something other than a mapping (line %d)", node.Line)
		}
		for _, key := range c.nodes[number].Content {
			if _, own := fields[key.Value]; !own {
				fields[key.Value] = inherited[key.Value]
				origin.Content = append(origin.Content, key)
			}
		}
	}
	return fields, nil
}

// convertValue is convert for decoded JSON.
func (c *converter) convertValue(value any) any {
	switch value := value.(type) {
	case content.Fields:
		for key, item := range value {
			value[key] = c.convertValue(item)
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = c.convertValue(item)
		}
		return value
	case string:
		return c.number(stringNode(value))
	case nil:
		return c.number(&yaml.Node{Kind: yaml.ScalarNode, Value: "null"})
	default:
		return c.number(&yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)})
	}
}

func (c *converter) restore(indexed any) *yaml.Node {
	switch indexed := indexed.(type) {
	case content.Fields:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		spelled := map[string]*yaml.Node{}
		if number, ok := indexed[originKey].(float64); ok {
			origin := c.nodes[int(number)]
			mapping.Tag = origin.Tag
			for _, key := range origin.Content {
				spelled[key.Value] = key
			}
		}
		delete(indexed, originKey)
		for _, name := range slices.Sorted(maps.Keys(indexed)) {
			key := spelled[name]
			if key == nil {
				key = stringNode(name)
			}
			mapping.Content = append(mapping.Content, key, c.restore(indexed[name]))
		}
		return mapping
	case []any:
		sequence := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range indexed {
			sequence.Content = append(sequence.Content, c.restore(item))
		}
		return sequence
	default:
		number, _ := indexed.(float64)
		return c.nodes[int(number)]
	}
}

// bare returns a scalar without its comments and anchor.
func bare(scalar *yaml.Node) *yaml.Node {
	// The encoder adds line breaks to some folded text.
	style := scalar.Style
	if style&yaml.FoldedStyle != 0 {
		style = style&^yaml.FoldedStyle | yaml.LiteralStyle
	}
	if breaksAsBlock(scalar.Value) {
		style = style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: style, Tag: scalar.Tag, Value: scalar.Value}
}

// The encoder quotes what YAML 1.2 would take for another type. This is what YAML 1.1 would, too.
var ambiguous = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|=|[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?)$`)

func stringNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if ambiguous.MatchString(text) || breaksAsBlock(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// The encoder writes a block that starts with a tab in a form that no parser reads.
func breaksAsBlock(text string) bool { return strings.HasPrefix(text, "\t") }
