package yaml

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
)

// peekBytes is how far the decoder looks to tell JSON from YAML, as in kubectl.
const peekBytes = 4096

// parser reads the documents of one text, within the limits.
type parser struct {
	// limit refuses a document that is too large, and returns how many values it may have.
	limit func(text []byte) (values int, err error)
	// uniqueLevels is in how many levels, from the top, a repeated key is refused. Below those the last one wins.
	uniqueLevels   int
	aliasBytesLeft int
}

type document struct {
	line int
	// value has the types of unstructured objects. It is nil for an empty document.
	value any
	// size is in bytes, with aliases expanded.
	size int
}

// documents ends after an error, which comes with the line of its document.
func (ps parser) documents(text []byte) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		ps.aliasBytesLeft = maxAliasBytes + aliasFactor*len(text)
		for p := range split(text) {
			for len(p.text) > 0 {
				d, length, err := ps.decodeFirst(p)
				if !yield(d, err) || err != nil {
					return
				}
				p = p.skip(length).skipComments()
			}
		}
	}
}

// decodeFirst returns a part's first document and the length of its text. Only JSON can have another after it.
//
// The decoder expands aliases without a bound, and has no hook. But it reads a JSON object only up to its last brace,
// and YAML to the end of the input before it parses any. So YAML is checked when the decoder reaches the end.
func (ps *parser) decodeFirst(p part) (d document, length int, err error) {
	d = document{line: p.line, size: len(p.text)}
	check := sync.OnceValue(func() (err error) {
		d.size, err = ps.checkYAML(p)
		return err
	})
	var isYAML, checked bool
	end := endHook(func() error {
		// The check is a second parse. A short text with no alias is safe without it.
		isYAML, checked = true, len(p.text) > maxValues || bytes.IndexByte(p.text, '*') >= 0
		if checked {
			return check()
		}
		return nil
	})
	input := io.MultiReader(bytes.NewReader(p.text[:min(len(p.text), maxListBytes+1)]), end)
	var raw json.RawMessage
	if err := kubeyaml.NewYAMLOrJSONDecoder(input, min(len(p.text), peekBytes)).Decode(&raw); err != nil {
		return d, 0, cmp.Or(check(), p.explain(err))
	}
	if !isYAML {
		d.size = len(raw)
		values, err := ps.checkText(part{text: raw, line: p.line})
		if err != nil {
			return d, 0, err
		}
		if hasMoreValues(raw, values) {
			return d, 0, errTooManyValues(values)
		}
		d.value, err = ps.unmarshal(raw)
		return d, len(p.text) - len(bytes.TrimLeft(p.text, whitespace)) + len(raw), err
	}
	if len(raw) > 0 {
		d.value, err = ps.unmarshal(raw)
	}
	// Each key with a value has a colon. If there are more colons, the decoder may have dropped a key.
	if err == nil && !checked && countKeys(d.value) != countColons(p.text) {
		err = check()
	}
	return d, len(p.text), err
}

func countKeys(value any) (count int) {
	switch parent := value.(type) {
	case map[string]any:
		for _, child := range parent {
			if child != nil {
				count += 1 + countKeys(child)
			}
		}
	case []any:
		for _, child := range parent {
			count += countKeys(child)
		}
	}
	return count
}

// countColons leaves out those inside a word, as in nginx:1.
func countColons(text []byte) (count int) {
	for at, c := range text {
		if c == ':' && (at == 0 || at == len(text)-1 || !isAlphanumeric(text[at-1]) || !isAlphanumeric(text[at+1])) {
			count++
		}
	}
	return count
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// endHook is an empty reader that fails if the function does.
type endHook func() error

func (hook endHook) Read([]byte) (int, error) {
	if err := hook(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

func (ps *parser) unmarshal(raw []byte) (value any, err error) {
	repeats, err := strictjson.UnmarshalStrict(raw, &value, strictjson.DisallowDuplicateFields)
	switch {
	case err != nil:
		// The syntax is sound by now, and the library's message would quote the number.
		return nil, errors.New("a number is out of range")
	case deeperThan(maxDepth, value):
		return nil, errTooDeep()
	case ps.uniqueLevels < maxDepth:
		return value, nil
	default:
		return value, joinOnOneLine(repeats)
	}
}

// checkText returns how many values the document may have.
func (ps *parser) checkText(p part) (values int, err error) {
	if values, err = ps.limit(p.text); err != nil {
		return 0, err
	}
	number := p.line
	for line := range bytes.Lines(p.text) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return 0, fmt.Errorf("line %d: is not UTF-8 text: save the file as UTF-8", number)
		}
		number++
	}
	return values, nil
}

// checkYAML refuses what the decoder would expand too far or drop in silence. It returns the expanded size.
func (ps *parser) checkYAML(p part) (size int, err error) {
	values, err := ps.checkText(p)
	if err != nil {
		return 0, err
	}
	decoder := newNodeDecoder(p)
	root, err := decoder.next()
	if root == nil {
		return 0, err
	}
	if more, err := decoder.next(); more != nil || err != nil {
		return 0, errors.New("text follows the end of the object: check the indentation, or put --- between documents")
	}
	tree := treeSize{maxValues: values}
	if err := tree.add(root, 0, false); err != nil {
		return 0, err
	}
	if ps.aliasBytesLeft -= tree.aliasBytes; ps.aliasBytesLeft < 0 {
		return 0, limitf("has aliases that expand the file to more than %d times its size", aliasFactor)
	}
	return len(p.text) + tree.aliasBytes, p.checkKeys(root, ps.uniqueLevels)
}

func (p part) checkKeys(node *yaml.Node, levels int) error {
	if levels == 0 {
		return nil
	}
	if node.Kind == yaml.MappingNode {
		seen := map[string]bool{}
		for pair := range slices.Chunk(node.Content, 2) {
			key := pair[0]
			if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" {
				continue
			}
			if seen[key.Value] {
				return fmt.Errorf("line %d: key %q %w", p.line+key.Line-1, key.Value, ErrRepeatedKey)
			}
			seen[key.Value] = true
		}
	}
	for _, child := range node.Content {
		if err := p.checkKeys(child, levels-1); err != nil {
			return err
		}
	}
	return nil
}
