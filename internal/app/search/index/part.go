package index

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// part is an object's spec or status as JSON, and the string values in it. It is built without intermediate maps, which would take more than
// half of skein's time for indexing.
type part struct {
	encoded string
	strings []string
}

func newPart(obj client.Object, key, goName string) (p part, err error) {
	var value any
	if untyped, ok := obj.(runtime.Unstructured); ok {
		value = untyped.UnstructuredContent()[key]
	} else if field := reflect.ValueOf(obj).Elem().FieldByName(goName); field.IsValid() {
		value = field.Addr().Interface()
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return p, err
	}
	p.encoded = string(encoded)
	p.strings, err = stringValues(p.encoded)
	return p, err
}

// stringValues returns the string values in the output of json.Marshal, where a key is always followed directly by a colon.
func stringValues(encoded string) (values []string, err error) {
	for {
		start := strings.IndexByte(encoded, '"')
		if start < 0 {
			return values, nil
		}
		end, escaped := start+1, false
		for ; encoded[end] != '"'; end++ {
			if encoded[end] == '\\' {
				end, escaped = end+1, true
			}
		}
		literal := encoded[start : end+1]
		encoded = encoded[end+1:]
		switch {
		case strings.HasPrefix(encoded, ":"):
		case !escaped:
			values = append(values, literal[1:len(literal)-1])
		default:
			var value string
			if err := json.Unmarshal([]byte(literal), &value); err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
}
