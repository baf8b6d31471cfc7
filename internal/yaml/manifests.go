// Package yaml reads and writes YAML and JSON. It is the only package that imports a YAML library.
//
// Every reader bounds size, depth and alias expansion (limits.go), and takes a byte order mark, UTF-16 and any line ends.
// Manifests and kubeconfigs go through apimachinery's decoder, which tells JSON from YAML as in kubectl.
// Config files and patched texts are read as trees of YAML nodes, which keep each scalar's line and spelling.
package yaml

import (
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	text, err := readAll(stream, r.bytesLeft)
	if _, ok := errors.AsType[LimitError](err); ok {
		err = errTooMuchInput()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.bytesLeft -= len(text)
	number := 0
	for d, err := range (parser{limit: manifestLimit, uniqueLevels: maxDepth}).documents(text) {
		number++
		source := fmt.Sprintf("%s: document %d (line %d)", name, number, d.line)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if d.value == nil {
			continue
		}
		if err := r.add(source, d.value, d.size); err != nil {
			return err
		}
	}
	return nil
}

func errTooMuchInput() error {
	return limitf("the input is larger than %d MiB in all", maxTotalBytes/mebibyte)
}
