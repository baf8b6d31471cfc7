package codegen_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/skein/skein/codegen"
)

const clean = "mocks: true\npackages:\n  - package: ./api\n    kinds: [A, B]\n    out: gen\n"

func readConfig(t *testing.T, content string) (config codegen.Config, path string, err error) {
	m := module{t: t, dir: t.TempDir()}
	m.write(map[string]string{"skein.yaml": content})
	path = filepath.Join(m.dir, "skein.yaml")
	config, err = codegen.ReadConfig(path)
	return config, path, err
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          wide,
		"empty documents": "# Ours.\n---\n---\n" + clean + "---\n# Nothing more.\n...\n",
		"JSON":            "{\n\t\"mocks\": true,\n\t\"packages\": [{\"package\": \"./api\", \"kinds\": [\"A\", \"B\"], \"out\": \"gen\"}]\n}",
	} {
		config, path, err := readConfig(t, content)
		require.NoError(t, err, name)
		assert.EqualExportedValues(t, codegen.Config{
			Dir: filepath.Dir(path), Mocks: true, Packages: []codegen.Package{{Package: "./api", Kinds: []string{"A", "B"}, Out: "gen"}},
		}, config, name)
	}
}

func TestConfigThatCannotBeRead(t *testing.T) {
	for content, want := range map[string]string{
		"":                                   "there is nothing to generate",
		clean + "---\n" + clean:              "more than one document",
		clean + "mocks: false\n":             `line 6: mapping key "mocks" already defined`,
		"Packages: []":                       `line 1: unknown key "Packages"; the keys here are packages, inputs, outputs, templates, header, mocks`,
		clean + "dir: /":                     `line 6: unknown key "dir"`,
		"packages: [{package: a, kinds: A}]": "line 1: cannot unmarshal !!str `A` into []string",
		"packages:\n\t- package: a":          "line 2",
		"packages: [{out: gen}]":             "packages[0]: package is required",
		"outputs: [{out: gen}]":              "outputs[0]: from is required",
		clean + "templates: [{out: a}]":      "templates[0] needs out, and either file or text",
		clean + strings.Repeat("#", 1<<20):   "larger than 1 MiB",
		"a: " + strings.Repeat("[", 100_000): "exceeded max depth",
	} {
		_, path, err := readConfig(t, content)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, path)
	}
}
