package yaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// parse returns the part's value, in the types of unstructured objects, and how many bytes its aliases added.
func (p part) parse() (value any, growth int, err error) {
	if err := p.checkText(); err != nil {
		return nil, 0, err
	}
	asJSON := p.text
	switch {
	case p.isJSON:
	case p.afterJSON:
		return nil, 0, p.notJSON()
	default:
		if asJSON, growth, err = p.yamlToJSON(); err != nil {
			return nil, 0, err
		}
	}
	duplicates, err := strictjson.UnmarshalStrict(asJSON, &value, strictjson.DisallowDuplicateFields)
	if err != nil {
		// The syntax is sound by now, and the library's message would quote the number.
		return nil, 0, errors.New("a number is out of range, or the nesting is too deep")
	}
	return value, growth, joinOnOneLine(duplicates)
}

func (p part) checkText() error {
	if len(p.text) > maxListBytes || len(p.text) > maxObjectBytes && !bytes.Contains(p.text, []byte("items")) {
		return errTooLarge()
	}
	number := p.line
	for line := range bytes.Lines(p.text) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d: is not UTF-8 text: save the file as UTF-8", number)
		}
		number++
	}
	return nil
}

func errTooLarge() error {
	return fmt.Errorf("is too large: the limits are %d MiB for an object, and %d MiB for a list", maxObjectBytes/mebibyte, maxListBytes/mebibyte)
}

func (p part) notJSON() error {
	line := p.line
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, &struct{}{})); ok {
		line += countLines(p.text[:max(syntax.Offset-1, 0)])
	}
	return fmt.Errorf("line %d: is not a valid JSON object, and no --- parts it from the JSON before it", line)
}

func (p part) yamlToJSON() (asJSON []byte, growth int, err error) {
	if !bytes.HasSuffix(p.text, []byte("\n")) {
		// kubectl ends the last line too, which shows in a block scalar.
		p.text = append(slices.Clip(p.text), '\n')
	}
	convert := yaml.YAMLToJSONStrict
	if needsOutline(p.text) {
		if growth, err = p.checkOutline(); err != nil {
			return nil, 0, err
		}
		// The outline has no duplicate keys, and the strict reader would take a key that overrides a merged one for such.
		convert = yaml.YAMLToJSON
	}
	if asJSON, err = convert(p.text); err != nil {
		return nil, 0, p.explainYAML(err)
	}
	return asJSON, growth, nil
}
