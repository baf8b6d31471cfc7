// Package manual_test keeps the manual true: it compiles its code, checks its command lines, follows its tutorials and writes its references.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../../.."

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(data)
}

func find(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func pages(t *testing.T) []string {
	return find(t, "*.md", "docs/*.md", "docs/reference/*.md", "examples/*/README.md")
}

// block is fenced code. CONTRIBUTING.md says what its option may be.
type block struct{ language, option, value, text string }

func blocksOf(page string) (blocks []block) {
	for _, found := range regexp.MustCompile("(?ms)^```(\\w*) ?(\\w*)=?([^\n]*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{found[1], found[2], found[3], found[4]})
	}
	return blocks
}

func blocksIn(t *testing.T, page, language string) []block {
	return slices.DeleteFunc(blocksOf(read(t, page)), func(b block) bool { return b.language != language })
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`(?:^|[\s(!])\[[^]]+\]\(([^)#:]*)(?:#([^)]+))?\)`)
	for _, page := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := path.Join(path.Dir(page), found[1])
			if found[1] == "" {
				target = page
			}
			_, err := fs.Stat(os.DirFS(root), target)
			require.NoError(t, err, page)
			if anchor := found[2]; anchor != "" {
				heading := regexp.MustCompile("(?im)^#+ " + strings.ReplaceAll(anchor, "-", ":?[ -]") + "$")
				require.True(t, heading.MatchString(strings.ReplaceAll(read(t, target), "'", "")), "%s: %s#%s", page, target, anchor)
			}
		}
	}
}

func TestReadmeLeadsToEveryPage(t *testing.T) {
	for _, page := range find(t, "docs/*.md", "docs/reference/*.md") {
		require.True(t, strings.Contains(read(t, "README.md"), "("+page+")"), page)
	}
}

func TestGuaranteesNameTestsThatExist(t *testing.T) {
	var source strings.Builder
	for _, file := range find(t, "test/*/*_test.go", "test/*/*/*_test.go", "codegen/generate_test.go") {
		source.WriteString(read(t, file))
	}
	names := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(read(t, "docs/guarantees.md"), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.True(t, strings.Contains(source.String(), "func "+name[1]+"("), name[1])
	}
}
