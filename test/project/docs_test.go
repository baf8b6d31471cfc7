package project_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocsShowTheExamplesThatRun(t *testing.T) {
	example := read(t, "examples/minimal/main.go")
	firstBlock := regexp.MustCompile("(?s)```go\n(.*?)```")
	require.Contains(t, example, firstBlock.FindStringSubmatch(read(t, "README.md"))[1])
	require.Equal(t, example, firstBlock.FindStringSubmatch(read(t, "docs/tutorial.md"))[1])
	require.Contains(t, read(t, "examples/service-export/export/export_test.go"), firstBlock.FindStringSubmatch(read(t, "docs/testing.md"))[1])
	require.Contains(t, read(t, "docs/search.md"), read(t, "examples/search/registry.yaml"))
	require.Contains(t, read(t, "test/project/testdata/outside/addresses/main.go"), firstBlock.FindStringSubmatch(read(t, "docs/snapshots.md"))[1])
}

func TestDocsNameTestsThatExist(t *testing.T) {
	files, err := fs.Glob(os.DirFS(root), "test/*/*_test.go")
	require.NoError(t, err)
	var source strings.Builder
	for _, file := range append(files, "codegen/generate_test.go") {
		source.WriteString(read(t, file))
	}
	names := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(read(t, "docs/guarantees.md"), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.True(t, strings.Contains(source.String(), "func "+name[1]+"("), name[1])
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := fs.Glob(os.DirFS(root), "docs/*.md")
	require.NoError(t, err)
	link := regexp.MustCompile(`(?:^|\s)\[[^]]+\]\(([^)#:]+)(?:#([^)]+))?\)`)
	for _, page := range append(pages, "README.md", "examples/mesh/README.md", "examples/endpoint-slices/README.md") {
		for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := path.Join(path.Dir(page), found[1])
			_, err := fs.Stat(os.DirFS(root), target)
			require.NoError(t, err, page)
			if anchor := found[2]; anchor != "" {
				require.Regexp(t, "(?im)^#+ "+strings.ReplaceAll(anchor, "-", ":? ")+"$", read(t, target), page)
			}
		}
	}
}
