package object

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers in an object, in its metadata, and in an entry of a map.
const (
	metadataField = 1
	labelsField   = 11
	keyField      = 1
	valueField    = 2
)

// encodedLabels reads labels in place, so that a list by selector decodes only the objects that it returns.
type encodedLabels []byte

func (e encodedLabels) Lookup(label string) (value string, found bool) {
	for entry := range fields(field(e, metadataField), labelsField) {
		if string(field(entry, keyField)) == label {
			return string(field(entry, valueField)), true
		}
	}
	return "", false
}

func (e encodedLabels) all(yield func(key, value string) bool) {
	for entry := range fields(field(e, metadataField), labelsField) {
		if !yield(string(field(entry, keyField)), string(field(entry, valueField))) {
			return
		}
	}
}

func (e encodedLabels) Has(label string) bool {
	_, found := e.Lookup(label)
	return found
}

func (e encodedLabels) Get(label string) string {
	value, _ := e.Lookup(label)
	return value
}

func field(message []byte, number protowire.Number) []byte {
	for content := range fields(message, number) {
		return content
	}
	return nil
}

// fields yields the content of each occurrence of a length-delimited field in a well-formed message.
func fields(message []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			found, wireType, tagSize := protowire.ConsumeTag(message)
			message = message[tagSize:]
			if found == number {
				if content, _ := protowire.ConsumeBytes(message); !yield(content) {
					return
				}
			}
			message = message[protowire.ConsumeFieldValue(found, wireType, message):]
		}
	}
}
