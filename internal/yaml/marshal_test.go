package yaml

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestTextReadsBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "yes", "1e3", "0", ": ", " #", " ", "\t", "\n", "\r", "\x7f", "\u0085", "\u2028", "\ufeff", "-", "'", `"`, "é"})
	rapid.Check(t, func(t *rapid.T) {
		text := ""
		for _, piece := range rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces") {
			text += piece
		}
		written, read := map[string][]string{text: {text}}, map[string][]string{}
		encoded, err := Marshal(written)
		require.NoError(t, err)
		require.NoError(t, yaml.UnmarshalStrict(encoded, &read))
		require.Equal(t, written, read)
	})
}

func TestMergeKeyIsRefused(t *testing.T) {
	_, err := Marshal([]map[string]map[string]int{{"a": {"<<": 1}}})
	require.ErrorContains(t, err, "<<")
}
