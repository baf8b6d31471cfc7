package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// Toolchain says how to run the go command.
type Toolchain struct {
	Dir   string
	Flags []string
}

var untidy = regexp.MustCompile(`missing go\.sum entry|no required module provides|updates to go\.mod needed|cannot find module providing`)

// Untidy reports whether err says that go.mod or go.sum lacks something.
func Untidy(err error) bool { return err != nil && untidy.MatchString(err.Error()) }

// WithScratchModule calls use with a toolchain that may add what it needs to copies of the go.mod and go.sum in root.
// A package often enters a module with the code that is about to be generated, and go mod tidy cannot add it before.
func (t Toolchain) WithScratchModule(root string, use func(Toolchain) error) (err error) {
	scratch, err := os.MkdirTemp("", "skein-gen-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(filepath.Join(scratch, name), content, 0o600); err != nil {
			return err
		}
	}
	return use(Toolchain{Dir: t.Dir, Flags: []string{"-mod=mod", "-modfile=" + filepath.Join(scratch, "go.mod")}})
}
