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

// check fails on each change that could break a program written against the listing, unless a later BREAKING_CHANGE names it.
// It returns the number of packages there.
func check(ctx context.Context, root, base string) (int, error) {
	listing, err := txtar.ParseFile(filepath.Join(root, listingFile))
	if err != nil {
		return 0, fmt.Errorf("%w; run make api-base", err)
	}
	release, ok := releaseOf(string(listing.Comment), base)
	if !ok || len(listing.Files) == 0 {
		return 0, fmt.Errorf("%s is not that of %s; run make api-base", listingFile, base)
	}
	named, err := announcedAfter(root, release)
	if err != nil {
		return 0, err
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
		if today[file.Name] == nil {
			if !named.has(file.Name, "") {
				faults = append(faults, fmt.Errorf("%s: the package was removed", file.Name))
			}
			continue
		}
		for _, change := range compare(files, sources[n], today[file.Name], today) {
			if name, ok := named.covers(file.Name, change.Message); !change.Compatible && !ok {
				faults = append(faults, fmt.Errorf("%s: %s (%s)", file.Name, change.Message, name))
			}
		}
	}
	// What could not be frozen should fail now, and not at the next release.
	for _, path := range public {
		_, err := listWhole(path, today)
		faults = append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return 0, fmt.Errorf("the API breaks programs written against %s; undo each change, or name it in a BREAKING_CHANGE of a later version (see docs/compatibility.md):\n%w", release, err)
	}
	return len(listing.Files), nil
}

// compare reads one package's listing, whose imports it takes from today, and compares it with today's package.
func compare(files *token.FileSet, source *ast.File, pkg *types.Package, today world) []apidiff.Change {
	// A type that is gone from another package is an error here. The check goes on, and apidiff reports each declaration that used it.
	config := types.Config{Importer: today, IgnoreFuncBodies: true, Error: func(error) {}}
	listed, _ := config.Check(pkg.Path(), files, []*ast.File{source}, nil)
	return apidiff.Changes(listed, pkg).Changes
}
