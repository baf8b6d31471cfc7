package yaml

import (
	"encoding/json"
	"io"
)

// KubeconfigToJSON returns the one document that is not empty, or nil, as JSON that is YAML too, which client-go needs.
// It refuses a repeated key at the top only, as in two files that were joined.
// Only a LimitError is sure to quote nothing from the text.
func KubeconfigToJSON(stream io.Reader) ([]byte, error) {
	text, err := readAll(stream, MaxKubeconfigBytes)
	if err != nil {
		return nil, err
	}
	var found any
	for d, err := range (parser{limit: onlyValues, uniqueLevels: 1}).documents(text) {
		switch {
		case err != nil:
			return nil, err
		case d.value == nil:
		case found != nil:
			return nil, ErrManyDocuments
		default:
			found = d.value
		}
	}
	if found == nil {
		return nil, nil
	}
	return json.Marshal(found)
}

// Check returns an error unless a text is YAML or JSON within a kubeconfig's limits. It guards a library that parses the text itself.
func Check(stream io.Reader) error {
	text, err := readAll(stream, MaxKubeconfigBytes)
	if err != nil {
		return err
	}
	for _, err := range (parser{limit: onlyValues}).documents(text) {
		if err != nil {
			return err
		}
	}
	return nil
}

// onlyValues is the limit for a text whose size was checked as it was read.
func onlyValues([]byte) (int, error) { return maxValues, nil }
