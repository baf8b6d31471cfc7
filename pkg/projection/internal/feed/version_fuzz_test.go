package feed

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPosition(f *testing.F) {
	f.Add("12~0000000a00000000000000ff", uint32(1), uint64(2))
	f.Add("", uint32(0), uint64(0))
	f.Add("~", uint32(1<<32-1), uint64(1<<64-1))
	f.Fuzz(func(t *testing.T, text string, layout uint32, digest uint64) {
		if parsed, ok := parsePosition(text); ok {
			requireReadsBack(t, parsed)
		}
		// The mark "0" is how an empty one is written.
		if text != "0" {
			requireReadsBack(t, position{mark: text, layout: layout, digest: digest})
		}
	})
}

func requireReadsBack(t *testing.T, written position) {
	read, ok := parsePosition(written.String())
	require.True(t, ok)
	require.Equal(t, written, read)
}
