package yaml

import (
	"bytes"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Ending is the place at which a kubeconfig's text ends. If the text was cut short, more belonged there.
type Ending struct {
	// Key is the last one at the top. It is empty if a bracket closes its value or the document, as in JSON.
	Key string
	// Item is the name of the last item in that key's list, if there is one.
	Item string
}

// KubeconfigEnding is for a text that KubeconfigToJSON has accepted.
func KubeconfigEnding(stream io.Reader) (Ending, error) {
	text, err := readAll(stream, MaxKubeconfigBytes)
	if err != nil {
		return Ending{}, err
	}
	for p := range split(text) {
		if bytes.HasPrefix(bytes.TrimLeft(p.text, whitespace), []byte("{")) {
			break
		}
		root, err := newNodeDecoder(p).next()
		if err != nil {
			return Ending{}, err
		}
		if root != nil && root.Kind == yaml.MappingNode && root.Style&yaml.FlowStyle == 0 {
			return endingOf(root.Content[len(root.Content)-2], root.Content[len(root.Content)-1]), nil
		}
	}
	return Ending{}, nil
}

func endingOf(key, value *yaml.Node) Ending {
	if value.Style&yaml.FlowStyle != 0 {
		return Ending{}
	}
	ending := Ending{Key: key.Value}
	if value.Kind != yaml.SequenceNode {
		return ending
	}
	if item := value.Content[len(value.Content)-1]; item.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(item.Content, 2) {
			if pair[0].Value == "name" {
				ending.Item = pair[1].Value
			}
		}
	}
	return ending
}
