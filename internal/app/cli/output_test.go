package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMembersTextCannotMoveTheCursorOrBreakATable(t *testing.T) {
	for text, want := range map[string]string{
		"plain, größer": "plain, größer",
		"a\x1b[2Jb":     `"a\x1b[2Jb"`,
		"a\tb\r\nc":     `"a\tb\r\nc"`,
		"a\u009b2Jb":    `"a\u009b2Jb"`,
		"a\u202eb":      `"a\u202eb"`,
		"a\x9b2J\xffb":  `"a\x9b2J\xffb"`,
	} {
		var table strings.Builder
		require.NoError(t, writeTable(&table, [][]string{{text, "next"}}))
		assert.Equal(t, want+"   next\n", table.String())
	}
}

func TestDocumentsHaveNoControlCharacters(t *testing.T) {
	const text = "a\x1b[2J\u009b2J\x7fö"
	var asJSON, asYAML strings.Builder
	require.NoError(t, writeDocument(&asJSON, formatJSON, text))
	require.NoError(t, writeDocument(&asYAML, formatYAML, text))
	assert.NotRegexp(t, `[\x1b\x7f\x{9b}]`, asJSON.String()+asYAML.String())
	var read string
	require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &read))
	assert.Equal(t, text, read)
}
