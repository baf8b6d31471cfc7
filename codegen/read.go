package codegen

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a config file, a template and a header.
const maxFileSize = 1 << 20

// ReadConfig reads a config file of YAML or JSON. Its paths start from its own folder. A key that is not known is an error.
func ReadConfig(path string) (Config, error) {
	text, err := readText(path)
	if err != nil {
		return Config{}, err
	}
	config, err := parseConfig(text)
	if err == nil {
		err = config.validate()
	}
	if err == nil {
		config.file, err = filepath.Abs(path)
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	config.Dir = filepath.Dir(config.file)
	return config, nil
}

func parseConfig(text string) (config Config, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	for {
		var document Config
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return config, nil
		case err != nil:
			return Config{}, explain(err)
		case reflect.ValueOf(document).IsZero():
		case !reflect.ValueOf(config).IsZero():
			return Config{}, errors.New("it has more than one document; a config is one")
		default:
			config = document
		}
	}
}

var unknownKey = regexp.MustCompile(`^(line \d+): field (.*) not found in type codegen\.(\w+)$`)

// explain returns the first of a decoder's complaints, and for an unknown key the known ones.
func explain(err error) error {
	complaints, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return err
	}
	found := unknownKey.FindStringSubmatch(complaints.Errors[0])
	if found == nil {
		return errors.New(complaints.Errors[0])
	}
	var known []string
	for _, t := range []reflect.Type{reflect.TypeFor[Config](), reflect.TypeFor[Package](), reflect.TypeFor[Snapshot](), reflect.TypeFor[Selection](), reflect.TypeFor[Template]()} {
		for field := range t.Fields() {
			if key := field.Tag.Get("yaml"); t.Name() == found[3] && key != "-" && key != "" {
				known = append(known, key)
			}
		}
	}
	return fmt.Errorf("%s: unknown key %q; the keys here are %s", found[1], found[2], strings.Join(known, ", "))
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		err = fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), errors.Join(err, file.Close())
}
