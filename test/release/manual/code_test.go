package manual_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/cli"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/test/internal/process"
)

// Each block of Go is part of a program that other tests run, or has a place in testdata/fragments.go.tmpl.
func TestGoCompiles(t *testing.T) {
	suite.SkipIfShort(t)
	t.Parallel()
	var programs, source strings.Builder
	for _, file := range []string{
		"examples/minimal/main.go", "examples/service-export/export/export_test.go", "test/release/project/testdata/outside/addresses/main.go", "test/release/manual/first_test.go",
		"pkg/translate/example_test.go",
	} {
		programs.WriteString(read(t, file))
	}
	shown := func(page string, n int) []string {
		text := blocksIn(t, "docs/"+page, "go")[n].text
		programs.WriteString(text)
		return strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "{ ... }", "{ panic(nil) }")), "\n\n")
	}
	fragments, err := template.New("fragments.go.tmpl").Funcs(template.FuncMap{
		"paragraphs": shown, "code": func(page string, n int) string { return strings.Join(shown(page, n), "\n") },
	}).ParseFiles("testdata/fragments.go.tmpl")
	require.NoError(t, err)
	require.NoError(t, fragments.Execute(&source, nil))
	for _, page := range pages(t) {
		for _, b := range blocksIn(t, page, "go") {
			assert.True(t, strings.Contains(programs.String(), b.text), "nothing compiles this of %s:\n%s", page, b.text)
		}
	}

	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {"testdata/fragments.go": filepath.Join(dir, "fragments.go")}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "fragments.go"), []byte(source.String()), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", slices.Concat([]string{"build"}, process.BuildFlags(), []string{"-overlay", filepath.Join(dir, "overlay.json"), "./testdata"})...).CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestRegistryIsTheExamples(t *testing.T) {
	assert.Equal(t, read(t, "examples/search/registry.yaml"), blocksIn(t, "docs/search.md", "yaml")[0].text)
}

func TestCommandLinesHaveRealFlags(t *testing.T) {
	line, flag := regexp.MustCompile("(?m)(?:^|[`)] ?|tool )skein ([a-z][^`\n&;]*)"), regexp.MustCompile(`[ \[](--?)([a-zA-Z][\w-]*)`)
	checked := 0
	for _, page := range pages(t) {
		var code strings.Builder
		for _, b := range blocksIn(t, page, "sh") {
			code.WriteString(strings.ReplaceAll(b.text, "\n      ", " "))
		}
		code.WriteString(strings.Join(regexp.MustCompile("`skein [^`]+`").FindAllString(read(t, page), -1), "\n"))
		for _, found := range line.FindAllStringSubmatch(code.String(), -1) {
			arguments, _, _ := strings.Cut(found[1], " | ")
			top := cli.NewRoot()
			top.InitDefaultCompletionCmd()
			command, rest, err := top.Find(strings.Fields(arguments))
			require.NoError(t, err, page)
			require.False(t, command.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-"), "%s: skein %s", page, arguments)
			command.InitDefaultHelpFlag()
			for _, used := range flag.FindAllStringSubmatch(arguments, -1) {
				known := command.Flags().Lookup(used[2]) != nil || len(used[2]) == 1 && command.Flags().ShorthandLookup(used[2]) != nil
				assert.True(t, known, "%s: %s has no flag %s", page, command.CommandPath(), used[1]+used[2])
				checked++
			}
		}
	}
	assert.Greater(t, checked, 50)
}
