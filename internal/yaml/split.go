package yaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const whitespace = " \t\n"

// ReadText returns a file of up to 1 MiB as UTF-8, with no byte order mark and with Unix line ends.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	text, err := readAll(file, maxConfigBytes)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

// readAll returns UTF-8 with no byte order mark and with Unix line ends.
func readAll(stream io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(text) > limit {
		return nil, errTooLarge(limit)
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return text, err
}

// part is a piece of a text with no document marker inside, and the number of its first line.
type part struct {
	text []byte
	line int
}

// split gives what is between document markers, unless that is only comments.
// apimachinery's splitter does not count lines, and drops what follows "...".
func split(text []byte) iter.Seq[part] {
	return func(yield func(part) bool) {
		rest, length := part{text: text, line: 1}, 0
		emit := func() bool {
			p := part{text: rest.text[:length], line: rest.line}.skipComments()
			return len(p.text) == 0 || yield(p)
		}
		for line := range bytes.Lines(text) {
			if isMarker(line) {
				if !emit() {
					return
				}
				rest, length = rest.skip(length+len("---")), -len("---")
			}
			length += len(line)
		}
		emit()
	}
}

// isMarker is true for every line at which apimachinery's decoder could end a document. decodeFirst depends on that.
func isMarker(line []byte) bool {
	rest, isEnd := bytes.CutPrefix(line, []byte("..."))
	return bytes.HasPrefix(line, []byte("---")) || isEnd && (len(rest) == 0 || bytes.ContainsAny(rest[:1], whitespace+"#"))
}

func (p part) skip(length int) part {
	return part{text: p.text[length:], line: p.line + bytes.Count(p.text[:length], []byte("\n"))}
}

// skipComments drops the first lines while they are blank, comments or a version directive.
func (p part) skipComments() part {
	for len(p.text) > 0 {
		trimmed := bytes.TrimLeft(p.text, " \t")
		if len(trimmed) > 0 && trimmed[0] != '\n' && trimmed[0] != '#' && !bytes.HasPrefix(p.text, []byte("%YAML")) {
			break
		}
		p = p.skip(len(firstLine(p.text)))
	}
	return p
}

func firstLine(text []byte) []byte {
	for line := range bytes.Lines(text) {
		return line
	}
	return nil
}
