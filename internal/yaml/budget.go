package yaml

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"runtime/metrics"

	"go.yaml.in/yaml/v3"
)

// nodeDecoder parses YAML into nodes, within a budget of memory.
//
// The library has no limit on nodes, and shows none until the document ends. But it reads its input in small pieces, so a read can stop it.
// Go counts allocations only for the whole process. So that other goroutines cannot get an ordinary text refused,
// the budget applies only to one with enough punctuation to exceed it.
type nodeDecoder struct {
	part
	decoder *yaml.Decoder
	rest    *bytes.Reader
	// budget is 0 if there is none. start is what the process had allocated before.
	budget, start uint64
	err           error
}

func newNodeDecoder(p part) *nodeDecoder {
	d := &nodeDecoder{part: p, rest: bytes.NewReader(p.text)}
	if countAny(p.text, ",:[{-?") > maxValues {
		d.budget, d.start = parseFactor*uint64(max(len(p.text), maxObjectBytes)), allocated()
	}
	d.decoder = yaml.NewDecoder(d)
	return d
}

// next returns the root of the next document, or nil at the end.
func (d *nodeDecoder) next() (*yaml.Node, error) {
	var document yaml.Node
	switch err := d.decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, cmp.Or(d.err, d.explain(err))
	default:
		return document.Content[0], nil
	}
}

// Read is for the library, which keeps only the text of an error.
func (d *nodeDecoder) Read(into []byte) (int, error) {
	if d.budget > 0 && allocated()-d.start > d.budget {
		d.err = limitf("has too many keys and values to parse in %d MiB of memory", d.budget/mebibyte)
		return 0, d.err
	}
	return d.rest.Read(into)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// hasMoreValues reports whether valid JSON has more keys and values than limit, without keeping any.
func hasMoreValues(raw []byte, limit int) bool {
	if countAny(raw, ",:[{") < limit {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	for limit >= 0 {
		token, err := decoder.Token()
		if err != nil {
			return false // The text has ended.
		}
		if token != json.Delim('}') && token != json.Delim(']') {
			limit--
		}
	}
	return true
}

func countAny(text []byte, characters string) (count int) {
	for _, c := range []byte(characters) {
		count += bytes.Count(text, []byte{c})
	}
	return count
}
