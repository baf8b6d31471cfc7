package yaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	yamltree "go.yaml.in/yaml/v3"
)

// needsOutline tells, without parsing, whether YAML may have an anchor or a merge, or may end before its text does.
// Other documents, which are nearly all, are parsed only once.
func needsOutline(text []byte) bool {
	if bytes.ContainsAny(text[:1], " \t{") || bytes.Contains(text, []byte("<<:")) {
		return true
	}
	return bytes.IndexByte(text, '&') >= 0 && bytes.IndexByte(text, '*') >= 0
}

// checkOutline looks at the document with its aliases unexpanded, and returns how many bytes expanding them adds.
// The YAML library bounds how many nodes aliases add, but not how long those are.
func (p part) checkOutline() (growth int, err error) {
	decoder := yamltree.NewDecoder(bytes.NewReader(p.text))
	var root yamltree.Node
	if err := decoder.Decode(&root); err != nil {
		return 0, p.explainYAML(err)
	}
	if err := decoder.Decode(&yamltree.Node{}); !errors.Is(err, io.EOF) {
		return 0, errors.New("text follows the end of the object: check the indentation, or put --- between documents")
	}
	o := outline{firstLine: p.line, anchorSizes: map[*yamltree.Node]int{}}
	_, err = o.measure(&root)
	return o.growth, err
}

type outline struct {
	firstLine   int
	anchorSizes map[*yamltree.Node]int
	growth      int
}

// measure returns about how many bytes the node has when expanded.
func (o *outline) measure(node *yamltree.Node) (int, error) {
	if node.Kind == yamltree.AliasNode {
		size := o.anchorSizes[node.Alias]
		if o.growth += size; o.growth > maxObjectBytes {
			return 0, fmt.Errorf("line %d: aliases expand to more than %d MiB", o.lineOf(node), maxObjectBytes/mebibyte)
		}
		return size, nil
	}
	if err := o.checkKeys(node); err != nil {
		return 0, err
	}
	size := len(node.Value) + len(`"",`)
	for _, child := range node.Content {
		childSize, err := o.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		o.anchorSizes[node] = size
	}
	return size, nil
}

func (o *outline) checkKeys(node *yamltree.Node) error {
	if node.Kind != yamltree.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for n := 0; n < len(node.Content); n += 2 {
		key := node.Content[n]
		if key.Kind != yamltree.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		if seen[key.Value] {
			return fmt.Errorf("line %d: key %q already set in map", o.lineOf(key), key.Value)
		}
		seen[key.Value] = true
	}
	return nil
}

func (o *outline) lineOf(node *yamltree.Node) int { return o.firstLine + node.Line - 1 }
