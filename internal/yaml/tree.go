package yaml

import (
	"encoding/json"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseTree returns the root of the one document that is not empty, or nil. It is for readers that need each scalar as it is spelt.
func parseTree(text string) (root *yaml.Node, err error) {
	if len(text) > maxObjectBytes {
		return nil, errTooLarge(maxObjectBytes)
	}
	if utf8.ValidString(text) && json.Valid([]byte(text)) {
		text = jsonAsYAML(text)
	}
	for decoder := newNodeDecoder(part{text: []byte(text), line: 1}); ; {
		switch next, err := decoder.next(); {
		case err != nil:
			return nil, err
		case next == nil:
			return root, nil
		case isNull(next):
		case root != nil:
			return nil, ErrManyDocuments
		default:
			root = next
			if err := (&treeSize{maxValues: maxValues}).add(root, 0, false); err != nil {
				return nil, err
			}
		}
	}
}

var jsonStringOrTab = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\t`)

// jsonAsYAML rewrites what the YAML library refuses in valid JSON: a surrogate pair, some other characters of a string,
// and a tab at the start. Each line keeps its number.
func jsonAsYAML(text string) string {
	return jsonStringOrTab.ReplaceAllStringFunc(text, func(match string) string {
		var value string
		if json.Unmarshal([]byte(match), &value) != nil {
			return " " // It is the tab.
		}
		return strconv.Quote(value)
	})
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// treeSize measures a document as it would be with its aliases expanded, and stops at the first limit.
// The YAML libraries bound how many values aliases add, but not how long those are.
type treeSize struct {
	maxValues          int
	values, aliasBytes int
}

func (s *treeSize) add(node *yaml.Node, depth int, inAlias bool) error {
	if node.Kind == yaml.AliasNode {
		node, inAlias = node.Alias, true
	}
	s.values++
	if inAlias {
		s.aliasBytes += len(node.Value) + len(`"",`)
	}
	switch {
	case s.aliasBytes > maxAliasBytes, inAlias && s.values > s.maxValues:
		return limitf("has aliases that expand to more than %d MiB or %d keys and values", maxAliasBytes/mebibyte, s.maxValues)
	case s.values > s.maxValues:
		return errTooManyValues(s.maxValues)
	case depth > maxDepth && inAlias:
		return limitf("has an anchor that contains itself, or aliases nested more than %d levels deep", maxDepth)
	case depth > maxDepth:
		return errTooDeep()
	}
	for _, child := range node.Content {
		if err := s.add(child, depth+1, inAlias); err != nil {
			return err
		}
	}
	return nil
}
