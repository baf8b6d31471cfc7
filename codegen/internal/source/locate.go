package source

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// Locate returns the root of the module that holds dir, and the import path that dir has or would have.
func Locate(dir string) (root, importPath string, err error) {
	for root = dir; ; root = filepath.Dir(root) {
		if content, err := os.ReadFile(filepath.Join(root, "go.mod")); err == nil {
			relative, err := filepath.Rel(root, dir)
			return root, path.Join(modfile.ModulePath(content), filepath.ToSlash(relative)), err
		}
		if root == filepath.Dir(root) {
			return "", "", fmt.Errorf("%s is not in a Go module; run this inside one", dir)
		}
	}
}
