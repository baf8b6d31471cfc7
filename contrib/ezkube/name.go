package ezkube

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// DerivedName joins parts, such as a Service's name and its cluster's, into one DNS label that starts with a letter.
// It has at most 63 characters and ends with a 64-bit digest of the parts, which keeps ("a-b", "c") apart from ("a", "b-c").
// The result is stored, so the rule never changes.
func DerivedName(parts ...string) string {
	var encoded []byte
	for _, part := range parts {
		encoded = fmt.Appendf(encoded, "%d:%s", len(part), part)
	}
	readable := strings.Trim(separators.ReplaceAllString(strings.ToLower(strings.Join(parts, "-")), "-"), "-")
	if readable == "" || readable[0] < 'a' {
		readable = "x" + readable
	}
	return fmt.Sprintf("%s-%.8x", strings.TrimRight(fmt.Sprintf("%.46s", readable), "-"), sha256.Sum256(encoded))
}
