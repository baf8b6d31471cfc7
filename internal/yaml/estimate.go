package yaml

import "bytes"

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
