// Package compress shrinks many small values that are alike, by using some of them as a dictionary for the others.
//
// The format is S2. Deflate and Zstandard give a quarter less, but take ten times as long to read.
package compress

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
)

const (
	// maxDictionary has room for about eight Pods.
	maxDictionary = 16 << 10
	// growthFactor is how many times the size of a new dictionary must have been written with the last one. Older values keep theirs,
	// so this bounds what all dictionaries cost together.
	growthFactor = 32
	// maxDecay is by what factor values may compress worse than they did, before a full dictionary is renewed.
	maxDecay = 1.25
)

// Value is a head and a body, each of which can be read without the other. It never changes.
type Value struct {
	dictionary *dictionary // may be nil
	// data is the length of the head's block, that block, and the body's.
	data []byte
}

// Size returns the compressed length.
func (v Value) Size() int { return len(v.data) }

// Head returns a copy of the head.
func (v Value) Head() []byte {
	head, _ := v.blocks()
	return v.decode(head)
}

// Body returns a copy of the body.
func (v Value) Body() []byte {
	_, body := v.blocks()
	return v.decode(body)
}

// Equal compares the content, whatever dictionaries the two have.
func (v Value) Equal(other Value) bool {
	return bytes.Equal(v.Head(), other.Head()) && bytes.Equal(v.Body(), other.Body())
}

func (v Value) blocks() (head, body []byte) {
	length, start := binary.Uvarint(v.data)
	return v.data[start:][:length], v.data[start:][length:]
}

func (v Value) decode(block []byte) []byte {
	decode := s2.Decode
	if v.dictionary != nil {
		decode = v.dictionary.decoder.Decode
	}
	decoded, err := decode(nil, block)
	if err != nil {
		panic(fmt.Sprintf("a compressed value cannot be read: %v", err))
	}
	return decoded
}

// Compressor is safe for concurrent use, and its zero value is ready. A nil one uses no dictionary, which is for secret values.
type Compressor struct {
	mu sync.Mutex
	// current is weak, so that a dictionary is freed with its last value.
	current weak.Pointer[dictionary]
	// encoder is a copy of the current dictionary. It is weak since it has a table of 32 KB, which is quick to build again.
	encoder weak.Pointer[s2.Dict]
	// read and written are the bytes since a new dictionary was last considered, and best is their lowest ratio with the current one.
	read, written int
	best          float64
}

type dictionary struct {
	content []byte
	decoder *s2.Dict
}

// Compress keeps neither argument.
func (c *Compressor) Compress(head, body []byte) Value {
	d, encoder := c.dictionaryFor(head, body)
	if d == nil {
		return Value{data: join(s2.Encode(nil, head), s2.Encode(nil, body))}
	}
	v := Value{dictionary: d}
	// This encoder needs 64 KB of stack. The callers are thousands of goroutines that last, and each would keep a stack of that size.
	onNewStack(func() { v.data = join(encoder.Encode(nil, head), encoder.Encode(nil, body)) })

	c.mu.Lock()
	defer c.mu.Unlock()
	c.read, c.written = c.read+len(head)+len(body), c.written+v.Size()
	return v
}

// onNewStack runs do in a coroutine, which unlike a goroutine wakes no other thread.
func onNewStack(do func()) {
	next, stop := iter.Pull(func(func(struct{}) bool) { do() })
	defer stop()
	next()
}

func join(head, body []byte) []byte {
	return slices.Concat(binary.AppendUvarint(nil, uint64(len(head))), head, body)
}

// dictionaryFor starts with the first value as the dictionary. That one may be unlike the rest, so now and then it adds another,
// in place of the oldest if there is no room.
func (c *Compressor) dictionaryFor(head, body []byte) (*dictionary, *s2.Dict) {
	if c == nil || len(head)+len(body) < s2.MinDictSize {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d, encoder := c.current.Value(), c.encoder.Value()
	var content []byte
	if d != nil {
		content = d.content
	}
	// No value may fill the dictionary alone.
	head = head[:min(len(head), maxDictionary/4)]
	body = body[:min(len(body), maxDictionary/2-len(head))]
	if size := len(content) + len(head) + len(body); d == nil || c.wantsSample(size) {
		// S2 copies a dictionary that has no room for its 16 bytes of padding.
		padded := slices.Concat(content[max(size-maxDictionary, 0):], head, body, make([]byte, 16))
		d = &dictionary{content: padded[:min(size, maxDictionary)]}
		d.decoder, encoder = s2.MakeDict(d.content, nil), nil
		c.current, c.read, c.written = weak.Make(d), 0, 0
	}
	if encoder == nil {
		encoder = s2.MakeDict(d.content, nil)
		c.encoder = weak.Make(encoder)
	}
	return d, encoder
}

// wantsSample is given the size that the dictionary would have. It needs c.mu.
// A full one is renewed only when the values have changed: if it were at intervals, each value that is seldom written would keep its own.
func (c *Compressor) wantsSample(size int) bool {
	if c.written < growthFactor*min(size, maxDictionary) {
		return false
	}
	ratio := float64(c.written) / float64(c.read)
	wanted := size <= maxDictionary || ratio > maxDecay*c.best
	if c.read, c.written = 0, 0; wanted || ratio < c.best {
		c.best = ratio
	}
	return wanted
}
