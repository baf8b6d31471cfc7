// Package yaml reads and writes YAML and JSON.
package yaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	mebibyte = 1 << 20
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes = 3 * mebibyte
	// maxListBytes is for a document with items, such as kubectl get prints.
	maxListBytes  = 64 * mebibyte
	maxTotalBytes = 512 * mebibyte
)

// Document is one object. A list gives a Document for each of its items.
type Document struct {
	// Source says where it is, such as "shop.yaml: document 3 (line 41)" or "all.json: document 1 (line 1), items[2]".
	Source string
	Object *unstructured.Unstructured
}

// ReadManifests returns the objects of the paths, in order. A path is a YAML or JSON file, a folder of such files, or "-" for stdin.
// A file that is named twice is read once. It refuses an object over 3 MiB, a list over 64 MiB, and more than 512 MiB in all.
// If kinds or groups are given, documents of others are passed over, and need no metadata.
func ReadManifests(paths []string, recursive bool, stdin io.Reader, kinds ...string) ([]Document, error) {
	files, err := findFiles(paths, recursive)
	if err != nil {
		return nil, err
	}
	r := reader{kinds: kinds, bytesLeft: maxTotalBytes}
	for _, file := range files {
		if file == stdinPath {
			err = r.readStream("stdin", stdin)
		} else {
			err = r.readFile(file)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.documents, nil
}

// ParseManifests is ReadManifests for one text, which messages call name.
func ParseManifests(name string, text io.Reader) ([]Document, error) {
	r := reader{bytesLeft: maxTotalBytes}
	err := r.readStream(name, text)
	return r.documents, err
}

type reader struct {
	kinds     []string
	documents []Document
	bytesLeft int
}

func (r *reader) readFile(name string) (err error) {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return r.readStream(name, file)
}

func (r *reader) readStream(name string, stream io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)), int64(r.bytesLeft)+1))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := r.spend(len(text)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if bytes.Contains(text, []byte("\r---")) || bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
		// kubectl would not find the markers, and would drop all documents but the first.
		return fmt.Errorf("%s: lines end in CR alone: save the file with LF or CRLF", name)
	}
	number := 0
	for part := range split(text) {
		number++
		source := fmt.Sprintf("%s: document %d (line %d)", name, number, part.line)
		value, growth, err := part.parse()
		if err == nil {
			err = r.spend(growth)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if value == nil {
			continue
		}
		if err := r.add(source, value, len(part.text)+growth); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) spend(size int) error {
	if r.bytesLeft -= size; r.bytesLeft < 0 {
		return errTooMuchInput()
	}
	return nil
}

func errTooMuchInput() error {
	return fmt.Errorf("the input is larger than %d MiB in all", maxTotalBytes/mebibyte)
}
