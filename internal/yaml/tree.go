package yaml

import "go.yaml.in/yaml/v3"

// parseTree returns the root of the one document that is not empty, or nil. It is for readers that need each scalar as it is spelt.
// JSON is read as the YAML that it is.
func parseTree(text string) (root *yaml.Node, err error) {
	if len(text) > maxObjectBytes {
		return nil, errTooLarge(maxObjectBytes)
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
