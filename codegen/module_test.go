package codegen_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/codegen"
	"github.com/skein/skein/internal/testenv/suite"
)

const skein = "github.com/skein/skein"

// module is a user's module outside the checkout, example.com/outside.
type module struct {
	t   testing.TB
	dir string
	// path is a folder of programs for the go command to find.
	path string
}

func newModule(t testing.TB, files map[string]string) module {
	suite.SkipIfShort(t)
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	repository, m := module{t: t, dir: checkout}, module{t: t, dir: t.TempDir()}
	m.write(map[string]string{
		"go.sum": repository.read("go.sum"),
		"go.mod": strings.Replace(repository.read("go.mod"), skein, "example.com/outside", 1) + "\nrequire " + skein + " v0.0.0\nreplace " + skein + " => " + checkout + "\n",
	})
	m.write(files)
	return m
}

func (m module) write(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(m.dir, name)
		require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(m.t, os.WriteFile(path, []byte(content), 0o600))
	}
}

func (m module) read(name string) string {
	m.t.Helper()
	content, err := os.ReadFile(filepath.Join(m.dir, name))
	require.NoError(m.t, err)
	return string(content)
}

// tree returns the content of every file, and an entry that ends in a slash for every folder.
func (m module) tree() map[string]string {
	tree := map[string]string{}
	require.NoError(m.t, fs.WalkDir(os.DirFS(m.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			tree[path+"/"] = ""
		} else if err == nil {
			tree[path] = m.read(path)
		}
		return err
	}))
	return tree
}

// try runs the generator on a config file.
func (m module) try(config string) (codegen.Result, error) {
	m.write(map[string]string{"skein.yaml": config})
	return m.run("skein.yaml")
}

func (m module) run(file string) (codegen.Result, error) {
	config, err := codegen.ReadConfig(filepath.Join(m.dir, file))
	if err != nil {
		return codegen.Result{}, err
	}
	return codegen.Generate(m.t.Context(), config)
}

func (m module) generate(config string) codegen.Result {
	m.t.Helper()
	result, err := m.try(config)
	require.NoError(m.t, err)
	return result
}

func (m module) goTool(args ...string) string {
	m.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(m.t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = m.dir, &stderr
	if m.path != "" {
		cmd.Env = append(cmd.Environ(), "PATH="+m.path+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	out, err := cmd.Output()
	require.NoError(m.t, err, "go %s\n%s%s", strings.Join(args, " "), out, stderr.String())
	return string(out)
}

// vet also proves that everything compiles.
func (m module) vet() {
	m.t.Helper()
	m.goTool("vet", "./...")
}

// api returns the source of a package of kinds, with no marker but its group.
func api(group, version string, kinds ...string) string {
	source := "// +groupName=" + group + "\npackage " + version + "\n\nimport metav1 \"k8s.io/apimachinery/pkg/apis/meta/v1\"\n"
	for _, kind := range kinds {
		source += strings.NewReplacer("KIND", kind, "'", "`").Replace(`
type KIND struct {
	metav1.TypeMeta   'json:",inline"'
	metav1.ObjectMeta 'json:"metadata,omitempty"'
	Spec   KINDDetail 'json:"spec,omitempty"'
	Status KINDDetail 'json:"status,omitempty"'
}

type KINDDetail struct {
	Names []string 'json:"names,omitempty"'
}

type KINDList struct {
	metav1.TypeMeta 'json:",inline"'
	metav1.ListMeta 'json:"metadata,omitempty"'
	Items []KIND    'json:"items"'
}
`)
	}
	return source
}
