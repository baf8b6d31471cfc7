package yaml

import (
	"bytes"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	mebibyte = 1 << 20
	// maxConfigBytes is for the command's own config files, and the generator's templates.
	maxConfigBytes = mebibyte
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes = 3 * mebibyte
	// MaxKubeconfigBytes has room for a thousand contexts.
	MaxKubeconfigBytes = 16 * mebibyte
	// maxListBytes is for a list of objects, such as kubectl get prints.
	maxListBytes  = 64 * mebibyte
	maxTotalBytes = 512 * mebibyte

	// maxAliasBytes is how much aliases may add to a document. To a file they may add as much, and aliasFactor times its size.
	maxAliasBytes = 3 * mebibyte
	aliasFactor   = 10
	// maxValues counts keys too. A parser's time and memory depend on it far more than on bytes.
	maxValues = 300_000
	// listBytesPerValue lets a long list have more values. kubectl's output has over ten bytes for each.
	listBytesPerValue = 5
	maxDepth          = 200
)

// A LimitError says that a text is too large or too deep, or that its aliases expand too far. It quotes nothing.
type LimitError string

func (e LimitError) Error() string { return string(e) }

func limitf(format string, args ...any) error { return LimitError(fmt.Sprintf(format, args...)) }

func errTooLarge(limit int) error { return limitf("is larger than %d MiB", limit/mebibyte) }

func errObjectTooLarge() error {
	return limitf("is too large: the limits are %d MiB for an object, and %d MiB for a list", maxObjectBytes/mebibyte, maxListBytes/mebibyte)
}

func errTooManyValues(limit int) error { return limitf("has more than %d keys and values", limit) }

func errTooDeep() error { return limitf("is nested more than %d levels deep", maxDepth) }

var listKind = regexp.MustCompile(`kind["']?\s*:\s*["']?\w*List\b`)

// manifestLimit refuses a manifest that is too large before it is parsed, and returns how many values it may have.
// Only a list may exceed an object's limits, and each of its items has metadata. The parsed items are checked again.
func manifestLimit(text []byte) (values int, err error) {
	if len(text) > maxListBytes {
		return 0, errObjectTooLarge()
	}
	for item := range bytes.SplitSeq(text, []byte("metadata")) {
		if len(item) > maxObjectBytes {
			return 0, errObjectTooLarge()
		}
	}
	switch {
	case len(text) > maxValues && listKind.Match(text):
		return max(maxValues, len(text)/listBytesPerValue), nil
	case len(text) > maxObjectBytes:
		return 0, errObjectTooLarge()
	default:
		return maxValues, nil
	}
}

// estimateValues counts the punctuation that introduces a key or a value, outside quotes, block scalars and comments.
// It runs before the parsers, which cannot be stopped and take 160 bytes for each value. treeSize has the exact count.
func estimateValues(text []byte) (count int) {
	isBlank := func(at int) bool { return at < 0 || at >= len(text) || text[at] <= ' ' }
	atToken := true
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c <= ' ':
			atToken = atToken || c == '\n'
		case c == '#' && isBlank(at-1):
			at += len(firstLine(text[at:])) - 1
			atToken = true
		case atToken && (c == '"' || c == '\''):
			at += quotedLength(text[at:]) - 1
		case atToken && (c == '|' || c == '>'):
			at += blockLength(text[at:], indentOf(text[bytes.LastIndexByte(text[:at], '\n')+1:])) - 1
		case c == ',' || c == '[' || c == '{', c == ':' && (atToken || isBlank(at+1)), atToken && (c == '-' || c == '?') && isBlank(at+1):
			count++
			atToken = true
		default:
			atToken = false
		}
	}
	return count
}

func quotedLength(text []byte) int {
	for at := 1; at < len(text); at++ {
		if text[at] == text[0] {
			return at + 1
		}
		if text[at] == '\\' && text[0] == '"' {
			at++
		}
	}
	return len(text)
}

// blockLength measures a block scalar, whose first line is the one with its | or >.
func blockLength(text []byte, parentIndent int) int {
	length, indent := len(firstLine(text)), 0
	for line := range bytes.Lines(text[length:]) {
		if len(bytes.TrimSpace(line)) > 0 {
			if indent == 0 {
				indent = max(indentOf(line), parentIndent+1)
			}
			if indentOf(line) < indent {
				break
			}
		}
		length += len(line)
	}
	return length
}

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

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

// deeperThan reports whether a JSON value has more levels below it.
func deeperThan(levels int, value any) bool {
	switch parent := value.(type) {
	case map[string]any:
		for _, child := range parent {
			if levels == 0 || deeperThan(levels-1, child) {
				return true
			}
		}
	case []any:
		for _, child := range parent {
			if levels == 0 || deeperThan(levels-1, child) {
				return true
			}
		}
	}
	return false
}
