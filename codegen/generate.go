// Package codegen writes typed code for Kubernetes kinds, from their Go types. The command skein gen calls it.
//
// For a [Package] it writes reconcilers and event handlers, clients, sets and providers, all with skv2's names.
// For a [Snapshot] it writes an input or output snapshot over kinds of any packages. For the user's own
// types it also writes deep copies, scheme registration and CRDs, with protobuf messages as specs or without.
//
// It needs the go command. The code that it writes only adds names to the packages under contrib.
package codegen

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/codegen/internal/plan"
	"github.com/skein/skein/codegen/internal/source"
)

// Result lists the files of a run, by their sorted paths from the config's Dir.
type Result struct {
	Written, Removed, Unchanged []string
}

// Generate writes what config asks for, and removes what an earlier run of it wrote and this one does not.
// It never replaces or removes a file that it did not write. Bad input gives one error, and changes nothing.
func Generate(ctx context.Context, config Config) (Result, error) {
	if err := config.validate(); err != nil {
		return Result{}, err
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return Result{}, err
	}
	r := &run{Config: config, dir: plan.Resolve(dir, "."), apis: map[string]*api{}}
	if err := r.prepare(ctx); err != nil {
		return Result{}, err
	}

	changed := r.plan.Changed()
	unchanged := slices.DeleteFunc(slices.Sorted(maps.Keys(r.plan.Files)), func(path string) bool { return slices.Contains(changed, path) })
	result := Result{Written: r.relative(changed), Removed: r.relative(r.plan.Stale), Unchanged: r.relative(unchanged)}
	if config.DryRun {
		return result, nil
	}
	if err := r.plan.Commit(); err != nil {
		return Result{}, fmt.Errorf("writing the generated files: %w", err)
	}
	return result, nil
}

// run is one call of Generate.
type run struct {
	Config
	dir     string
	header  string
	program *source.Program
	apis    map[string]*api // by the name that the config gives
	plan    *plan.Plan
}

func (r *run) prepare(ctx context.Context) error {
	root, _, err := source.Locate(r.dir)
	if err != nil {
		return err
	}
	if r.header, err = r.readHeader(); err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	r.plan = plan.New(r.path(r.owner()))
	for _, step := range []func() error{r.addPackages, r.addSnapshots, r.addTemplates, r.addSupport} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := r.plan.FindStale(root); err != nil {
		return fmt.Errorf("looking for stale files: %w", err)
	}
	if err := r.plan.CheckDeclarations(); err != nil {
		return err
	}
	return r.compile(ctx)
}

func (r *run) owner() string {
	candidates := []string{r.Owner}
	for _, p := range r.Packages {
		candidates = append(candidates, p.Out, r.apis[p.Package].Dir)
	}
	for _, s := range slices.Concat(r.Inputs, r.Outputs) {
		candidates = append(candidates, s.Out)
	}
	return cmp.Or(candidates...)
}

// load reads every package that the config names.
func (r *run) load(ctx context.Context) (err error) {
	named := slices.Clone(r.Packages)
	for _, s := range slices.Concat(r.Inputs, r.Outputs) {
		for _, from := range s.From {
			named = append(named, Package{Package: from.Package})
		}
	}
	importPaths := make([]string, len(named))
	for n, p := range named {
		if importPaths[n] = p.Package; strings.HasPrefix(p.Package, ".") || filepath.IsAbs(p.Package) {
			if _, importPaths[n], err = source.Locate(r.path(p.Package)); err != nil {
				return err
			}
		}
	}
	if r.program, err = source.Load(ctx, r.dir, slices.Compact(slices.Sorted(slices.Values(importPaths)))); err != nil {
		return err
	}

	byImportPath, aliases := map[string]*api{}, map[string]bool{}
	for n, p := range named {
		if byImportPath[importPaths[n]] == nil {
			loaded, err := r.program.API(importPaths[n], schema.GroupVersion{Group: p.Group, Version: p.Version})
			if err != nil {
				return err
			}
			byImportPath[importPaths[n]] = newAPI(loaded, aliases)
		}
		r.apis[p.Package] = byImportPath[importPaths[n]]
		if err := r.apis[p.Package].setPlurals(p.Plurals); err != nil {
			return err
		}
	}
	return nil
}

// compile builds the API packages as the plan would leave them.
func (r *run) compile(ctx context.Context) error {
	var importPaths []string
	for _, a := range r.apis {
		importPaths = append(importPaths, a.PkgPath)
	}
	importPaths = slices.Compact(slices.Sorted(slices.Values(importPaths)))

	// Typed code comes in only if the packages turn out to use it, since the module may not require skein yet.
	without, with := map[string][]byte{}, map[string][]byte{}
	for _, path := range r.plan.Stale {
		without[path], with[path] = nil, nil
	}
	for path, content := range r.plan.Files {
		if with[path], without[path] = content, nil; strings.HasPrefix(filepath.Base(path), supportPrefix) {
			without[path] = content
		}
	}
	err := source.Compile(ctx, r.dir, importPaths, without)
	if err != nil && source.Compile(ctx, r.dir, importPaths, with) == nil {
		return nil
	}
	return err
}

func (r *run) path(configured string) string { return plan.Resolve(r.dir, configured) }

func (r *run) relative(paths []string) (shortened []string) {
	for _, path := range paths {
		if relative, err := filepath.Rel(r.dir, path); err == nil {
			path = relative
		}
		shortened = append(shortened, path)
	}
	return shortened
}
