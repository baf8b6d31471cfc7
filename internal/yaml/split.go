package yaml

import (
	"bytes"
	"encoding/json"
	"iter"
)

const whitespace = " \t\r\n"

// part is the text of one document, from its first line that is not blank or a comment.
type part struct {
	text []byte
	line int
	// isJSON is set for text that is known to be valid JSON.
	isJSON bool
	// afterJSON is set for what follows JSON with no "---" between. YAML's parser would drop all but its first value.
	afterJSON bool
}

// split gives the documents that are not empty. apimachinery's splitter does not count lines, and drops what follows "...".
func split(text []byte) iter.Seq[part] {
	return func(yield func(part) bool) {
		for section := range splitAtMarkers(text) {
			for p := range splitJSON(section) {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func splitAtMarkers(text []byte) iter.Seq[part] {
	return func(yield func(part) bool) {
		var start, startLine, offset, number int
		for line := range bytes.Lines(text) {
			number++
			content, isMarker := cutMarker(line)
			if isMarker && startLine > 0 {
				if !yield(part{text: text[start:offset], line: startLine}) {
					return
				}
				startLine = 0
			}
			offset += len(line)
			if startLine == 0 && hasContent(content) {
				start, startLine = offset-len(content), number
			}
		}
		if startLine > 0 {
			yield(part{text: text[start:], line: startLine})
		}
	}
}

func cutMarker(line []byte) (rest []byte, found bool) {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return line, false
	}
	// kubectl takes a comment straight after the marker.
	if rest = line[len("---"):]; len(rest) > 0 && !bytes.ContainsAny(rest[:1], whitespace+"#") {
		return line, false
	}
	return rest, true
}

func hasContent(line []byte) bool {
	trimmed := bytes.TrimLeft(line, whitespace)
	return len(trimmed) > 0 && trimmed[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML"))
}

// splitJSON gives each object of a JSON stream, and then whatever is left.
func splitJSON(rest part) iter.Seq[part] {
	return func(yield func(part) bool) {
		for bytes.HasPrefix(bytes.TrimLeft(rest.text, whitespace), []byte("{")) {
			decoder := json.NewDecoder(bytes.NewReader(rest.text))
			if decoder.Decode(&struct{}{}) != nil {
				// It may be YAML in flow style. If not, parse reports it.
				break
			}
			object := rest.text[:decoder.InputOffset()]
			if !yield(part{text: object, line: rest.line, isJSON: true}) {
				return
			}
			after := skipComments(rest.text[len(object):])
			if len(after) == 0 {
				return
			}
			rest = part{text: after, line: rest.line + countLines(rest.text[:len(rest.text)-len(after)]), afterJSON: true}
		}
		yield(rest)
	}
}

func skipComments(text []byte) []byte {
	for {
		if text = bytes.TrimLeft(text, whitespace); len(text) == 0 || text[0] != '#' {
			return text
		}
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
