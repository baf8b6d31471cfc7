// Package plan collects what a run of the generator is to write and remove, so that a fault found on the way changes nothing.
package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plan is the files of one run. All paths are absolute.
type Plan struct {
	// Owner is the path that stands for the run in its files' markers.
	Owner string
	// Files is the content of each file.
	Files map[string][]byte
	// Stale are the generated files that are no longer wanted. FindStale sets it.
	Stale []string

	packages map[string]bool
}

// New returns an empty plan.
func New(owner string) *Plan {
	return &Plan{Owner: owner, Files: map[string][]byte{}, packages: map[string]bool{}}
}

// Add adds a file. It refuses to replace one that was not generated.
func (p *Plan) Add(path string, content []byte) error {
	if _, taken := p.Files[path]; taken {
		return fmt.Errorf("%s would be written twice; give each package, snapshot and template an output of its own", path)
	}
	switch generated, _, err := Inspect(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !generated:
		return fmt.Errorf("%s exists, and skein gen did not write it; delete it if it is another generator's, or choose another output", path)
	}
	p.Files[path] = content
	return nil
}

// ClaimPackage says that the plan has all the files in dir that have no owner but their package.
func (p *Plan) ClaimPackage(dir string) { p.packages[dir] = true }

// FindStale looks for the owner's other files: in the module at root, and wherever the plan writes.
func (p *Plan) FindStale(root string) error {
	dirs := maps.Clone(p.packages)
	for path := range p.Files {
		dirs[filepath.Dir(path)] = true
	}
	// A folder that cannot be read holds nothing that a run of this user wrote.
	tolerable := func(err error) bool { return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) }
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && !tolerable(err):
			return err
		case err != nil || !entry.IsDir():
		case path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "vendor" || entry.Name() == "node_modules"):
			return fs.SkipDir
		default:
			dirs[path] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		entries, err := os.ReadDir(dir)
		if err != nil && !tolerable(err) {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if _, wanted := p.Files[path]; wanted || !entry.Type().IsRegular() {
				continue
			}
			generated, owner, err := Inspect(path)
			if err != nil && !tolerable(err) {
				return err
			}
			if generated && (owner == p.Owner || owner == "" && p.packages[dir]) {
				p.Stale = append(p.Stale, path)
			}
		}
	}
	return nil
}

// Changed returns the files that are not on disk as planned, sorted. Line endings do not count, since git may change them.
func (p *Plan) Changed() (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(p.Files)) {
		if old, err := os.ReadFile(path); err != nil || !bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), p.Files[path]) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Commit carries the plan out. It replaces no file until all are written beside their places.
func (p *Plan) Commit() error {
	changed := p.Changed()
	draft := func(path string) string { return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft") }
	var made []string
	for _, path := range changed {
		made = append(append(made, missingDirs(filepath.Dir(path))...), draft(path))
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			err = os.WriteFile(draft(path), p.Files[path], 0o666)
		}
		if err != nil {
			for _, path := range slices.Backward(made) {
				_ = os.Remove(path) // Some of them were never made.
			}
			return err
		}
	}
	for _, path := range changed {
		if err := os.Rename(draft(path), path); err != nil {
			return err
		}
	}
	for _, path := range p.Stale {
		if err := os.Remove(path); err != nil {
			return err
		}
		// This ends at the first folder that is not empty.
		for dir := filepath.Dir(path); os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return nil
}

// missingDirs returns dir and those above it that do not exist, outermost first.
func missingDirs(dir string) []string {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return nil
	}
	return append(missingDirs(filepath.Dir(dir)), dir)
}

// Resolve returns path, taken from base, with the links in it followed, so that each file has one name.
func Resolve(base, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path = filepath.Clean(path); path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(Resolve(base, filepath.Dir(path)), filepath.Base(path))
}
