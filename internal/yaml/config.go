package yaml

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 1 << 20

// ReadConfig reads the one document of a file into a struct whose fields have yaml tags. An empty file gives the zero value.
// An error names the file and, where there is one, the field and the line.
func ReadConfig[T any](path string) (config T, err error) {
	text, err := ReadText(path)
	if err != nil {
		return config, err
	}
	if config, err = parse[T](text); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parse[T any](text string) (T, error) {
	var config, none T
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		switch document, err := next[T](decoder); {
		case errors.Is(err, io.EOF):
			return config, nil
		case err != nil:
			return none, err
		case reflect.ValueOf(document).IsZero():
		case !reflect.ValueOf(config).IsZero():
			return none, errors.New("it has more than one document; a config is one")
		default:
			config = document
		}
	}
}

func next[T any](decoder *yaml.Decoder) (document T, err error) {
	var root yaml.Node
	if err := decoder.Decode(&root); err != nil {
		return document, err
	}
	if err := (shapes{}).check(root.Content[0], reflect.TypeFor[T](), ""); err != nil {
		return document, err
	}
	err = root.Decode(&document)
	return document, firstComplaint(err)
}

// ReadText returns a file of up to 1 MiB as UTF-8, with no byte order mark and with Unix line ends.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if len(text) > maxSize {
		err = fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), errors.Join(err, file.Close())
}
