package plan

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// WriteJSON writes {"placements":[{"cluster":"east","object":{...}}]} on one line. A plan from a hub adds the key "changes", and explain "explanations".
func (r *Result) WriteJSON(w io.Writer, explain bool) error {
	out := newOutput(w)
	objects := memoize(func(obj *unstructured.Unstructured) ([]byte, error) { return json.Marshal(obj.Object) })
	names := memoize(func(name string) ([]byte, error) { return json.Marshal(name) })
	out.text(`{"placements":[`)
	for n, p := range r.Placements {
		if n > 0 {
			out.text(",")
		}
		out.text(`{"cluster":`)
		out.encoded(names(p.Cluster))
		out.text(`,"object":`)
		out.encoded(objects(p.Object))
		out.text("}")
	}
	if r.Changes != nil {
		out.text(`],"changes":[`)
		for n, change := range r.Changes {
			if n > 0 {
				out.text(",")
			}
			out.encoded(json.Marshal(change))
		}
	}
	if explain {
		out.text(`],"explanations":[`)
		for n := range r.templates {
			if n > 0 {
				out.text(",")
			}
			out.encoded(json.Marshal(r.explain(&r.templates[n])))
		}
	}
	out.text("]}\n")
	return out.flush()
}

// WriteYAML writes what WriteJSON does.
func (r *Result) WriteYAML(w io.Writer, explain bool) error {
	out := newOutput(w)
	// Each half of an item is encoded as an item, so that the library does the indenting.
	names := memoize(func(name string) ([]byte, error) { return yaml.Marshal([]map[string]string{{"cluster": name}}) })
	objects := memoize(func(obj *unstructured.Unstructured) ([]byte, error) {
		item, err := yaml.Marshal([]map[string]content.Fields{{"object": obj.Object}})
		return bytes.Replace(item, []byte("- "), []byte("  "), 1), err
	})
	out.text(yamlListKey("placements", len(r.Placements)))
	for _, p := range r.Placements {
		out.encoded(names(p.Cluster))
		out.encoded(objects(p.Object))
	}
	if r.Changes != nil {
		out.encoded(yaml.Marshal(map[string][]Change{"changes": r.Changes}))
	}
	if explain {
		out.text(yamlListKey("explanations", len(r.templates)))
		for n := range r.templates {
			out.encoded(yaml.Marshal([]explanation{r.explain(&r.templates[n])}))
		}
	}
	return out.flush()
}

func yamlListKey(key string, items int) string {
	if items == 0 {
		return key + ": []\n"
	}
	return key + ":\n"
}

// memoize encodes only once what many placements share.
func memoize[K comparable, V any](compute func(K) (V, error)) func(K) (V, error) {
	known := map[K]V{}
	return func(key K) (value V, err error) {
		value, found := known[key]
		if !found {
			if value, err = compute(key); err == nil {
				known[key] = value
			}
		}
		return value, err
	}
}

// output keeps its first error, and writes nothing after it.
type output struct {
	buffer *bufio.Writer
	err    error
}

func newOutput(w io.Writer) *output { return &output{buffer: bufio.NewWriterSize(w, 64<<10)} }

func (o *output) text(text string) {
	if o.err == nil {
		_, o.err = o.buffer.WriteString(text)
	}
}

func (o *output) encoded(data []byte, err error) {
	if o.err == nil {
		o.err = err
	}
	if o.err == nil {
		_, o.err = o.buffer.Write(data)
	}
}

func (o *output) flush() error {
	if o.err != nil {
		return o.err
	}
	return o.buffer.Flush()
}
