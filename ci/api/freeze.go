package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/tools/txtar"
)

// freeze writes the listing of the commit base, whatever the working tree holds. It returns the number of packages.
func freeze(ctx context.Context, root, base string) (count int, err error) {
	dir, err := os.MkdirTemp("", "api-base-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := export(ctx, root, base, dir); err != nil {
		return 0, err
	}
	then, public, err := load(ctx, dir, nil)
	if err != nil {
		return 0, err
	}
	released, err := versions(dir)
	if err != nil {
		return 0, err
	}
	listing := &txtar.Archive{Comment: []byte(heading(released[len(released)-1], base))}
	for _, path := range public {
		source, err := listWhole(path, then)
		if err != nil {
			return 0, err
		}
		listing.Files = append(listing.Files, txtar.File{Name: path, Data: source})
	}
	return len(public), os.WriteFile(filepath.Join(root, listingFile), txtar.Format(listing), 0o644)
}

func export(ctx context.Context, root, commit, dir string) error {
	var stderr bytes.Buffer
	git := exec.CommandContext(ctx, "git", "archive", "--format=zip", commit)
	git.Dir, git.Stderr = root, &stderr
	data, err := git.Output()
	if err != nil {
		return fmt.Errorf("reading the commit %s, which %s names: %w: %s", commit, baseFile, err, &stderr)
	}
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// listWhole fails unless apidiff finds the listing equal to the package, so that nothing is left unguarded.
func listWhole(path string, from world) ([]byte, error) {
	listing, err := list(from[path])
	if err != nil {
		return nil, err
	}
	files := token.NewFileSet()
	source, err := parser.ParseFile(files, path, listing, 0)
	if err != nil {
		return nil, err
	}
	for _, change := range compare(files, source, from[path], from) {
		err = errors.Join(err, fmt.Errorf("%s: a listing cannot express this: %s", path, change.Message))
	}
	return listing, err
}
