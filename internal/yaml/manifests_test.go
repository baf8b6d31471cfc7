package yaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func readText(text string) ([]Document, error) {
	return ReadManifests([]string{"-"}, false, strings.NewReader(text))
}

// asYAML has three lines.
func asYAML(name string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\n"
}

func asJSON(name string) string {
	return `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "` + name + `"}}`
}

func objectsOf(documents []Document) (objects []*unstructured.Unstructured) {
	for _, document := range documents {
		objects = append(objects, document.Object)
	}
	return objects
}

// decodePlainly is how kubectl reads a file.
func decodePlainly(t testing.TB, text string) (objects []*unstructured.Unstructured) {
	decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects = append(objects, object)
	}
}

func TestFormsOfTheSameTwoObjects(t *testing.T) {
	a, b := asYAML("a"), asYAML("b")
	clean := a + "---\n" + b
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	list := func(kind, items string) string {
		return `{"apiVersion": "v1", "kind": "` + kind + `", "items": [` + items + "]}"
	}
	for name, tc := range map[string]struct{ text, secondSource string }{
		"clean":            {clean, "document 2 (line 5)"},
		"no last newline":  {strings.TrimSpace(clean), "document 2 (line 5)"},
		"CRLF":             {strings.ReplaceAll(clean, "\n", "\r\n"), "document 2 (line 5)"},
		"CR alone":         {strings.ReplaceAll(clean, "\n", "\r"), "document 2 (line 5)"},
		"UTF-8 BOM":        {"\ufeff" + clean, "document 2 (line 5)"},
		"UTF-16LE":         {utf16(unicode.LittleEndian), "document 2 (line 5)"},
		"UTF-16BE":         {utf16(unicode.BigEndian), "document 2 (line 5)"},
		"empty documents":  {"---\n# note\n---\n" + a + "--- # b\n\n---\n# b\n" + b + "---\nnull\n---", "document 2 (line 11)"},
		"end markers":      {"%YAML 1.1\n---\n" + a + "...\n" + b + "...\n", "document 2 (line 7)"},
		"after the marker": {a + "--- " + asJSON("b"), "document 2 (line 4)"},
		"flow style":       {a + "---\n{apiVersion: v1, kind: Secret, metadata: {name: b}}", "document 2 (line 5)"},
		"JSON stream":      {asJSON("a") + "\n\n" + asJSON("b") + " # end\n", "document 2 (line 3)"},
		"JSON then YAML":   {asJSON("a") + "\n---\n" + b, "document 2 (line 3)"},
		"List":             {list("List", asJSON("a")+","+asJSON("b")), "document 1 (line 1), items[1]"},
		"typed list":       {list("SecretList", asJSON("a")+`, {"metadata": {"name": "b"}}`), "document 1 (line 1), items[1]"},
		"nested lists":     {list("List", asJSON("a")+","+list("List", asJSON("b"))), "document 1 (line 1), items[1], items[0]"},
		"empty lists":      {a + "---\napiVersion: v1\nkind: List\nitems:\n---\n" + list("List", "") + asJSON("b"), "document 4 (line 9)"},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := readText(tc.text)
			require.NoError(t, err)
			require.Equal(t, decodePlainly(t, clean), objectsOf(documents))
			assert.Equal(t, "stdin: "+tc.secondSource, documents[1].Source)
		})
	}
}

func TestValuesAreKubectls(t *testing.T) {
	for _, text := range []string{
		asYAML("a") + "spec: [1, 1.0, 1.5, 1e3, 0644, 0x1f, 1_000, 9007199254740993, yes, off, ~, 2024-01-02, '1', 1:30, {1: a, y: b}]\n",
		asYAML("a") + "base: &base {a: 1, b: 2}\nspec: {<<: *base, b: 3}\n",
		asYAML("a") + "script: |\n  ---\n  ...\n  a && b *\n",
		asYAML("a") + "lastLine: |\n  has no newline",
		strings.ReplaceAll(asYAML("a")+"script: |\n  a\n  b\n", "\n", "\r\n"),
		"  apiVersion: v1\n  kind: AllowList\n  metadata: {name: a}\n",
		`{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": [1, 1.0, "\ud83d\ude00 \/"]}`,
	} {
		documents, err := readText(text)
		require.NoError(t, err, text)
		assert.Equal(t, decodePlainly(t, text), objectsOf(documents), text)
	}
}

func TestRefusals(t *testing.T) {
	const password = "hunter2"
	secret := asYAML("b")
	var bomb strings.Builder
	bomb.WriteString("l0: &l0 [a, a]\n")
	for n := range 40 {
		fmt.Fprintf(&bomb, "l%d: &l%[1]d [*l%d, *l%[2]d]\n", n+1, n)
	}
	large := strings.Repeat("a", mebibyte)
	for name, tc := range map[string]struct{ text, want string }{
		"duplicate key":     {secret + "data:\n  a: hunter2\n  a: hunter2\n", `line 10: key "a" already set`},
		"missing marker":    {secret + secret, `line 8: key "apiVersion" already set`},
		"duplicate, merged": {secret + "a: &a {}\nb: {<<: *a, c: 1, c: 2}\n", `line 9: key "c" already set`},
		"duplicate in JSON": {`{"data": {"a": "hunter2", "a": "hunter2"}}`, `duplicate field "data.a"`},
		"syntax":            {secret + "data: a: hunter2\n", "line 8: mapping values are not allowed"},
		"text after flow":   {"{apiVersion: v1, kind: A, metadata: {name: a}}\n{a: b}", "text follows the end"},
		"text after indent": {" apiVersion: v1\n kind: A\n metadata: {name: a}\nspec: {}", "text follows the end"},
		"a string":          {password, "is a string, not an object"},
		"a list":            {"- hunter2", "is a list, not an object"},
		"no apiVersion":     {"kind: A", "apiVersion: is missing"},
		"bad apiVersion":    {"apiVersion: a/b/c\nkind: A", "apiVersion: must be a version"},
		"no kind":           {"apiVersion: v1", "kind: is missing"},
		"no name":           {"apiVersion: v1\nkind: A", "metadata.name: is missing"},
		"numeric name":      {asYAML("1"), "metadata.name: must be a string, not a number"},
		"namespace":         {asYAML("a, namespace: no"), "metadata.namespace: must be a string, not a boolean"},
		"label":             {asYAML("a, labels: {version: 1.0}"), "metadata.labels[version]: must be a string, not a number"},
		"annotations":       {asYAML("a, annotations: [hunter2]"), "metadata.annotations: must be an object, not a list"},
		"item":              {"apiVersion: v1\nkind: List\nitems: [{metadata: {name: a}}]", "items[0]: apiVersion: is missing"},
		"items":             {"apiVersion: v1\nkind: List\nitems: {}", "items: must be a list, not an object"},
		"many aliases":      {secret + bomb.String(), "aliases that expand to more than 3 MiB"},
		"long aliases":      {secret + "a: &a " + large + "\nb: [*a, *a, *a, *a]", "aliases that expand to more than 3 MiB"},
		"alias of itself":   {secret + "a: &hunter2 [*hunter2]", "anchor that contains itself"},
		"unquoted star":     {secret + "data: {a: *hunter2}", "quote a value that starts with *"},
		"wrong tag":         {secret + "data: {a: !!int hunter2}", "does not fit its !! tag"},
		"template":          {secret + "data:\n  a: {{ hunter2 }}", "quote a value that starts with {{"},
		"null key":          {secret + "data: {null: hunter2}", "a key is null"},
		"infinity":          {secret + "a: .inf", "a number is infinite"},
		"Latin-1":           {secret + "a: caf\xe9", "line 8: is not UTF-8"},
		"large object":      {secret + "a: " + strings.Repeat(large, 3), "is too large"},
		"large item":        {`{"apiVersion": "v1", "kind": "AList", "items": [{"metadata": {"name": "a"}, "a": "` + strings.Repeat(large, 3) + `"}]}`, "is too large"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readText(asYAML("a") + "---\n" + tc.text)
			require.ErrorContains(t, err, tc.want)
			assert.ErrorContains(t, err, "stdin: document 2 (line 5)")
			assert.NotContains(t, err.Error(), password)
		})
	}
}

func TestBrokenJSONStream(t *testing.T) {
	_, err := readText(asJSON("a") + "\n{\n\"a\": oops}\n" + asJSON("c"))
	assert.ErrorContains(t, err, "stdin: document 2 (line 2): text follows the end of the object")
}

func TestListMayBeLargerThanAnObject(t *testing.T) {
	item := `{"metadata": {"name": "a"}, "a": "` + strings.Repeat("a", 2*mebibyte) + `"}`
	documents, err := readText(`{"apiVersion": "v1", "kind": "AList", "items": [` + item + "," + item + "]}")
	require.NoError(t, err)
	assert.Len(t, documents, 2)
}

func TestStreamsShareOneLimit(t *testing.T) {
	text := asYAML("a")
	r := reader{bytesLeft: 2*len(text) - 1}
	require.NoError(t, r.readStream("first", strings.NewReader(text)))
	assert.ErrorContains(t, r.readStream("second", strings.NewReader(text)), "second: the input is larger than")
}

func TestOtherKindsArePassedOver(t *testing.T) {
	text := "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\n" + asYAML("a")
	documents, err := ReadManifests([]string{"-"}, false, strings.NewReader(text), "Secret")
	require.NoError(t, err)
	assert.Equal(t, decodePlainly(t, asYAML("a")), objectsOf(documents))
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"shop/b.yml": asYAML("b"), "shop/a.json": asJSON("a"), "shop/d.yaml": asYAML("d"), "shop/c/c.yaml": asYAML("c"),
		"shop/notes.txt": asYAML("notes"), "docs/notes.txt": "", "huge.yaml": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	require.NoError(t, os.Symlink("shop/d.yaml", "link.yaml"))
	require.NoError(t, os.Truncate("huge.yaml", maxTotalBytes+1))

	for _, tc := range []struct {
		paths, names, err string
		recursive         bool
	}{
		{paths: "shop", names: "a b d"},
		{paths: "shop", recursive: true, names: "a b c d"},
		{paths: "shop/notes.txt - -", names: "notes piped"},
		{paths: "link.yaml shop ./shop/a.json", names: "d a b"},
		{paths: "shop gone.yaml", err: "gone.yaml: no such file"},
		{paths: "docs", err: "docs: the folder has no .yaml, .yml or .json file"},
		{paths: "huge.yaml", err: "huge.yaml: the input is larger than 512 MiB"},
	} {
		documents, err := ReadManifests(strings.Fields(tc.paths), tc.recursive, bytes.NewBufferString(asYAML("piped")))
		if tc.err != "" {
			assert.ErrorContains(t, err, tc.err)
			continue
		}
		require.NoError(t, err)
		var names []string
		for _, document := range documents {
			names = append(names, document.Object.GetName())
		}
		assert.Equal(t, strings.Fields(tc.names), names, tc.paths)
	}
}

func BenchmarkRead(b *testing.B) {
	text := strings.Repeat(asYAML("a")+"spec:\n  containers:\n"+strings.Repeat("  - name: web\n    image: nginx:1\n    ports: [{port: 80}]\n", 5)+"---\n", 1000)
	b.Run("Read", func(b *testing.B) {
		for b.Loop() {
			_, err := readText(text)
			require.NoError(b, err)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			decodePlainly(b, text)
		}
	})
}
