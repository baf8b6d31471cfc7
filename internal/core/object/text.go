package object

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// MayContain is false only if, for one of the texts, none of the object's strings contains it, in any case. It decodes nothing.
// Times, binary values, the UID and the resource version do not count as strings.
func (o *Stored) MayContain(texts ...string) bool {
	whole, encoded := o.form()
	if whole != nil {
		return true
	}
	parts := [][]byte{[]byte(o.Key.String()), encoded.Head(), encoded.Body()}
	for _, text := range texts {
		if !slices.ContainsFunc(parts, func(part []byte) bool { return mayContain(part, text) }) {
			return false
		}
	}
	return true
}

func mayContain(encoded []byte, text string) bool {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return true
	}
	// These two letters, İ and the Kelvin sign, are the only ones outside ASCII whose lower case is inside it.
	if strings.ContainsAny(text, "iI") && bytes.Contains(encoded, []byte("\u0130")) || strings.ContainsAny(text, "kK") && bytes.Contains(encoded, []byte("\u212a")) {
		return true
	}
	lower, upper := byte(unicode.ToLower(rune(text[0]))), byte(unicode.ToUpper(rune(text[0])))
	return containsFold(encoded, text, lower) || upper != lower && containsFold(encoded, text, upper)
}

// containsFold looks only where data has the byte first.
func containsFold(data []byte, text string, first byte) bool {
	for {
		at := bytes.IndexByte(data, first)
		if at < 0 || len(data)-at < len(text) {
			return false
		}
		if bytes.EqualFold(data[at:at+len(text)], []byte(text)) {
			return true
		}
		data = data[at+1:]
	}
}
