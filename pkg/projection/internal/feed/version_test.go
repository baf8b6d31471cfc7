package feed

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionsAreOrderedByWhatTheyMean(t *testing.T) {
	for _, pair := range [][2]string{
		{"9", "10"}, {"", "0"}, {"1.25", "1.5"}, {"007", "8"}, {"99999999999999999999", "100000000000000000000"},
		{"2026-01-01T00:00:00Z", "2026-01-01T00:00:00.5Z"}, {"2026-01-01 02:00:00+02", "2026-01-01T01:00:00Z"}, {"01HZA", "01HZB"},
	} {
		assert.True(t, above(pair[1], pair[0]), pair)
		assert.False(t, above(pair[0], pair[1]), pair)
	}
	for _, pair := range [][2]string{{"1.50", "1.5"}, {"a", "a"}, {"b", "aa"}} {
		assert.False(t, above(pair[0], pair[1]) || above(pair[1], pair[0]), pair)
	}
}

func TestPositionSurvivesItsText(t *testing.T) {
	for _, mark := range []string{"", "42", "2026-01-01T00:00:00.5Z", "a~b"} {
		written := position{mark: mark, layout: 1, digest: 1<<64 - 1}
		read, ok := parsePosition(written.String())
		assert.True(t, ok, mark)
		assert.Equal(t, written, read)
	}
	for _, version := range []string{"", "42", "1~0", "1~zzzzzzzz0000000000000000", "1234567890123456789012345678"} {
		_, ok := parsePosition(version)
		assert.False(t, ok, version)
	}
}
