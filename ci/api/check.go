package main

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// check fails on each change that could break a program written against the listing. It returns the number of packages there.
func check(ctx context.Context, root, base string) (int, error) {
	listing, err := txtar.ParseFile(filepath.Join(root, listingFile))
	if err != nil {
		return 0, fmt.Errorf("%w; run make api-base", err)
	}
	if string(listing.Comment) != heading(base) || len(listing.Files) == 0 {
		return 0, fmt.Errorf("%s is not that of %s; run make api-base", listingFile, base)
	}
	files := token.NewFileSet()
	sources := make([]*ast.File, len(listing.Files))
	var imported []string
	for n, file := range listing.Files {
		if sources[n], err = parser.ParseFile(files, file.Name, file.Data, 0); err != nil {
			return 0, err
		}
		for _, spec := range sources[n].Imports {
			imported = append(imported, strings.Trim(spec.Path.Value, `"`))
		}
	}
	today, public, err := load(ctx, root, imported)
	if err != nil {
		return 0, err
	}

	var faults []error
	for n, file := range listing.Files {
		changes, err := compare(files, sources[n], file.Name, today)
		faults = append(faults, err)
		for _, change := range changes {
			if !change.Compatible {
				faults = append(faults, fmt.Errorf("%s: %s", file.Name, change.Message))
			}
		}
	}
	// What could not be frozen should fail now, and not at the next release.
	for _, path := range public {
		_, err := listWhole(path, today)
		faults = append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return 0, fmt.Errorf("the API breaks the promise of %s (see docs/compatibility.md):\n%w", base, err)
	}
	return len(listing.Files), nil
}

// compare reads one package's listing, whose imports it takes from today, and compares it with today's package.
func compare(files *token.FileSet, source *ast.File, path string, today world) ([]apidiff.Change, error) {
	if today[path] == nil {
		return nil, fmt.Errorf("%s: the package was removed", path)
	}
	config := types.Config{Importer: today, IgnoreFuncBodies: true}
	listed, err := config.Check(path, files, []*ast.File{source}, nil)
	if err != nil {
		return nil, err
	}
	return apidiff.Changes(listed, today[path]).Changes, nil
}
