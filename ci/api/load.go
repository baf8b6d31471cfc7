package main

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// world holds compiled packages by import path.
type world map[string]*types.Package

func (w world) Import(path string) (*types.Package, error) {
	if w[path] == nil {
		return nil, errors.New("the package is gone")
	}
	return w[path], nil
}

// load reads the public packages of the module at root, and those of the others that exist.
func load(ctx context.Context, root string, others []string) (all world, public []string, err error) {
	found, err := packages.Load(&packages.Config{Context: ctx, Dir: root, Mode: packages.NeedName | packages.NeedModule | packages.NeedFiles}, "./...")
	if err != nil {
		return nil, nil, err
	}
	for _, p := range found {
		if isPublic(p) {
			public = append(public, p.PkgPath)
		}
	}
	if len(public) == 0 {
		return nil, nil, fmt.Errorf("%s has no public package", root)
	}
	slices.Sort(public)

	compiled, err := packages.Load(&packages.Config{Context: ctx, Dir: root, Mode: packages.NeedName | packages.NeedTypes}, slices.Concat(public, others)...)
	all = world{}
	for _, p := range compiled {
		switch {
		case len(p.Errors) == 0:
			all[p.PkgPath] = p.Types
		case slices.Contains(public, p.PkgPath):
			err = errors.Join(err, p.Errors[0])
		}
	}
	if err != nil {
		return nil, nil, err
	}
	// These have only what the public packages mention, which is enough to read their listings.
	for _, path := range public {
		for _, imported := range all[path].Imports() {
			imported.MarkComplete()
			all[imported.Path()] = imported
		}
	}
	return all, public, nil
}

func isPublic(p *packages.Package) bool {
	if p.Module == nil || p.Name == "main" || len(p.GoFiles) == 0 || isInternal(p.PkgPath) {
		return false
	}
	folder, _, _ := strings.Cut(strings.TrimPrefix(p.PkgPath, p.Module.Path+"/"), "/")
	return folder != "examples" && folder != "test"
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }
