package yaml

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		asYAML("a") + "---\n" + asJSON("b") + asJSON("c") + " # end\n...\n",
		"\ufeff%YAML 1.1\r\n--- # note\r\na: |\r\n  b: [1,\r\n\r\nc: 'd''e'\r\n",
		"labels: &a {b: 1, c: \"\\\"\"}\nd: {<<: *a, b: ~}\n",
		"labels: {<<: [{a: 1}, {a: 2, b: no}], c: 1.10}",
		"- ? a\n  : b\n- {\"a\":1, a: 2, c}\n- x:1",
		`{"apiVersion": "v1", "kind": "AList", "items": [{"metadata": {"name": "\/"}}]}`,
		"a: &a [*a]",
		"? \n: 1",
	} {
		f.Add(seed)
	}
}

// What is accepted has the values that kubectl would read, and passes the check that decodeFirst may have skipped.
func FuzzDocuments(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, input string) {
		text, err := readAll(strings.NewReader(input), maxObjectBytes)
		if err != nil {
			return
		}
		if _, err := readText(input); err != nil {
			require.ErrorContains(t, err, "stdin: ")
		}
		ps := parser{limit: manifestLimit, uniqueLevels: maxDepth, aliasBytesLeft: maxAliasBytes}
		for p := range split(text) {
			require.NotRegexp(t, "\n---", string(p.text))
			require.Contains(t, string(bytes.SplitAfter(text, []byte("\n"))[p.line-1]), string(firstLine(p.text)))
			d, length, err := ps.decodeFirst(p)
			if err != nil {
				continue
			}
			var want any
			require.NoError(t, kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(p.text), peekBytes).Decode(&want))
			var got any
			encoded, err := json.Marshal(d.value)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(encoded, &got))
			require.Equal(t, want, got)

			// A repeated key with no colon loses no value.
			var root yaml.Node
			if yaml.Unmarshal(p.text[:length], &root) == nil && !hasEmptyValue(&root) {
				require.NoError(t, p.checkKeys(&root, maxDepth))
			}
		}
	})
}

func hasEmptyValue(node *yaml.Node) bool {
	for _, child := range node.Content {
		if isNull(child) || hasEmptyValue(child) {
			return true
		}
	}
	return false
}

func FuzzReadConfig(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ReadConfig[labelsFile](writeFile(t, text))
		if err != nil || len(got.Labels) == 0 {
			return
		}
		var want labelsFile
		for decoder := yaml.NewDecoder(strings.NewReader(text)); len(want.Labels) == 0; {
			if err := decoder.Decode(&want); err != nil {
				require.NotErrorIs(t, err, io.EOF)
				return
			}
		}
		// The library drops a key that is null, and keeps a merged value under a null one.
		for key := range want.Labels {
			require.Contains(t, got.Labels, key)
			require.Contains(t, []string{want.Labels[key], ""}, got.Labels[key])
		}
	})
}

// A patch that changes nothing leaves the meaning as it was.
func FuzzPatch(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		patched, err := Patch(text, []byte("1"), keepDocument)
		var before, after any
		// The library turns the keys of a merged mapping into strings, so it cannot judge those.
		if err != nil || strings.Contains(text, "<<") || yaml.Unmarshal([]byte(text), &before) != nil || before == nil {
			return
		}
		require.NoError(t, yaml.Unmarshal([]byte(patched), &after), patched)
		want, err := yaml.Marshal(before)
		require.NoError(t, err)
		got, err := yaml.Marshal(after)
		require.NoError(t, err)
		require.Equal(t, string(want), string(got), patched)
	})
}
