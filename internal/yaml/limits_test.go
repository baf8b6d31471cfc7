package yaml

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv/suite"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format, n)
	}
	return text.String()
}

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

// longAliases has 190 KB, and expands to 3 GB.
func longAliases() string {
	return "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]\n"
}

type labelsFile struct {
	Labels map[string]string `yaml:"labels"`
}

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func keepDocument(document, _ []byte) ([]byte, error) { return document, nil }

func TestEveryReaderHasLimits(t *testing.T) {
	suite.SkipIfShort(t)
	readers := map[string]func(string) error{
		"manifests":  func(text string) error { _, err := readText(text); return err },
		"kubeconfig": func(text string) error { _, err := KubeconfigToJSON(strings.NewReader(text)); return err },
		"check":      func(text string) error { return Check(strings.NewReader(text)) },
		"config":     func(text string) error { _, err := ReadConfig[labelsFile](writeFile(t, text)); return err },
		"patch":      func(text string) error { _, err := Patch(text, []byte("1"), keepDocument); return err },
	}
	for name, tc := range map[string]struct{ text, want string }{
		"long aliases":       {longAliases(), "aliases that expand"},
		"aliases in flow":    {"{" + strings.Replace(longAliases(), "\n", ",", 1) + "}", "aliases that expand"},
		"many aliases":       {"a: &a [" + strings.Repeat("1,", 1000) + "]\nb: [" + strings.Repeat("*a,", 1000) + "]", "aliases that expand"},
		"a cycle":            {"a: &a [*a]", "contains itself"},
		"deep JSON":          {nested(maxDepth + 1), "more than 200 levels"},
		"deep YAML":          {"a: " + nested(9000), "more than 200 levels"},
		"deep with an alias": {"a: &a " + nested(150) + "\nb: " + strings.Replace(nested(150), "1", " *a", 1), "more than 200 levels"},
		"many values":        {"a: [" + strings.Repeat("1,", maxValues) + "]", "more than 300000 keys and values"},
		"many JSON values":   {`{"a": [` + strings.Repeat("1,", maxValues) + "1]}", "more than 300000 keys and values"},
		"large":              {strings.Repeat("a", MaxKubeconfigBytes+1), "MiB"},
	} {
		for reader, read := range readers {
			err := read(tc.text)
			assert.ErrorContains(t, err, tc.want, "%s, %s", reader, name)
			assert.ErrorAs(t, err, new(LimitError), "%s, %s", reader, name)
		}
	}
}

// The decoder turns to YAML after a JSON object, and ends a document at some lines that are no markers to YAML.
func TestAliasesAreBoundedWhereverTheDecoderReadsYAML(t *testing.T) {
	for _, text := range []string{`{"a": "\/"}` + "\n" + longAliases(), longAliases() + "---\u00a0\nc: 1\n", longAliases() + "\r---\rc: 1"} {
		assert.ErrorContains(t, Check(strings.NewReader(text)), "aliases that expand")
	}
}

func TestDocumentsShareOneLimitOnAliases(t *testing.T) {
	one := asYAML("a") + "a: &a " + strings.Repeat("x", 1000) + "\nb: [" + strings.Repeat("*a,", 2000) + "]\n---\n"
	_, err := readText(one)
	require.NoError(t, err)
	_, err = readText(one + one)
	assert.ErrorContains(t, err, "document 2 (line 7): has aliases that expand the file")
}

func TestOnlyAListMayExceedAnObjectsLimits(t *testing.T) {
	suite.SkipIfShort(t)
	const list = "apiVersion: v1\nkind: List\nitems:\n"
	keys := numbered("    key%d: value\n", 200_000)
	for name, text := range map[string]string{
		"a key named items":   asYAML("a") + "items:\n" + keys,
		"many named metadata": asYAML("a") + "items:\n" + strings.Repeat("- metadata: {}\n", 300_000),
		"one large item":      list + "- data:\n" + keys,
		"in JSON":             `{"kind": "A", "items": [` + strings.Repeat("1,", 2*mebibyte) + "1]}",
		"a dense list":        list + strings.Repeat("- metadata: ["+strings.Repeat("1,", 1000)+"]\n", 2000),
	} {
		_, err := readText(text)
		assert.ErrorAs(t, err, new(LimitError), name)
	}

	item := "- apiVersion: v1\n  kind: A\n  metadata: {name: a%d}\n  spec:\n" + strings.Repeat("  - name: value\n", 50)
	documents, err := readText(list + numbered(item, 4000))
	require.NoError(t, err)
	assert.Len(t, documents, 4000)
}

func TestPunctuationInTextIsNoValue(t *testing.T) {
	suite.SkipIfShort(t)
	text := strings.Repeat("[1,{*a: &b,", 95_000)
	for _, spelling := range []string{"|-\n  " + text, "'" + text + "'", `"` + text + `"`} {
		documents, err := readText(asYAML("a") + "# " + text + "\ntext: " + spelling + "\n")
		require.NoError(t, err)
		assert.Equal(t, text, documents[0].Object.Object["text"])
	}
}

func TestConfigWithManyKeys(t *testing.T) {
	config, err := ReadConfig[labelsFile](writeFile(t, "labels:\n"+numbered("  k%d: v\n", 50_000)))
	require.NoError(t, err)
	assert.Len(t, config.Labels, 50_000)
}

func TestConfigKeepsSpellingAndMergesAsYAMLDoes(t *testing.T) {
	config, err := ReadConfig[labelsFile](writeFile(t, "labels: {a: 1.10, <<: [{a: x, b: no}, {b: x, 010: ~}]}"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "1.10", "b": "no", "010": ""}, config.Labels)
}

// BenchmarkRefusal's B/op is all that is allocated, so the peak is lower.
func BenchmarkRefusal(b *testing.B) {
	fullest := numbered("key%07d: valueva\n", maxValues/2-10)
	for name, text := range map[string]string{
		"long aliases":              longAliases(),
		"9,000 deep":                "a: " + nested(9000),
		"3 MiB of numbers":          "a: [" + strings.Repeat("1,", 3*mebibyte/2-10) + "]",
		"3 MiB, bad syntax at last": fullest + "]",
		"3 MiB with no kind":        fullest,
		"3 MiB of empty keys":       "kind: List\n" + strings.Repeat("?\n", 3*mebibyte/2-20),
		"3 MiB after a stray quote": "a: b\n  'c\nd: [" + strings.Repeat("1,", 3*mebibyte/2-20) + "]",
		"30 MB with items":          asYAML("a") + "items:\n" + numbered("  key%d: value\n", 1_500_000),
		"30 MB of JSON with items":  `{"kind": "A", "items": [` + strings.Repeat("1,", 15_000_000) + "1]}",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := readText(text)
				require.Error(b, err)
			}
		})
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, count := range []int{5000, 50_000} {
		labels := "labels:\n" + numbered("  k%d: v\n", count)
		path := writeFile(b, labels)
		b.Run(fmt.Sprint("config/", count), func(b *testing.B) {
			for b.Loop() {
				_, err := ReadConfig[labelsFile](path)
				require.NoError(b, err)
			}
		})
		b.Run(fmt.Sprint("manifest/", count), func(b *testing.B) {
			for b.Loop() {
				_, err := readText(asYAML("a") + labels)
				require.NoError(b, err)
			}
		})
		b.Run(fmt.Sprint("patch/", count), func(b *testing.B) {
			for b.Loop() {
				_, err := Patch(labels, []byte("1"), keepDocument)
				require.NoError(b, err)
			}
		})
	}
}

// A quote inside a plain scalar starts no string, so the values after it are real.
func TestDenseTextIsRefusedBeforeItIsAllParsed(t *testing.T) {
	suite.SkipIfShort(t)
	fill := func(start, piece, end string) string {
		return start + strings.Repeat(piece, (maxObjectBytes-100)/len(piece)) + end
	}
	for name, text := range map[string]string{
		"a stray quote":   fill("a: b\n  'c\nd: [", "1,", "]"),
		"empty keys":      fill("kind: List\na: b\n  'c\nd: {", "?,", "}"),
		"keys, no values": fill("kind: List\na: {", "a,", "}"),
	} {
		for reader, read := range map[string]func() error{
			"manifests": func() error { _, err := readText(text); return err },
			"patch":     func() error { _, err := Patch(text, []byte("1"), keepDocument); return err },
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := read()
			runtime.ReadMemStats(&after)
			assert.ErrorAs(t, err, new(LimitError), "%s, %s", reader, name)
			assert.Less(t, int(after.TotalAlloc-before.TotalAlloc), 200_000_000, "%s, %s", reader, name)
		}
	}
}

func TestTextAtTheLimitOfValuesIsRead(t *testing.T) {
	suite.SkipIfShort(t)
	for _, item := range []string{"- 10000-1\n", "- {a-b: c-d}\n"} {
		values := 1 + 2*strings.Count(item, ":")
		require.NoError(t, Check(strings.NewReader(strings.Repeat(item, maxValues/values-1))), item)
	}
	text := strings.Repeat("1,", mebibyte)
	documents, err := readText(`{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "text": "` + text + `"}`)
	require.NoError(t, err)
	assert.Equal(t, text, documents[0].Object.Object["text"])
}
