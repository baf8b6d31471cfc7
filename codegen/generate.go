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
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/skein/skein/codegen/internal/plan"
	"github.com/skein/skein/codegen/internal/source"
	"github.com/skein/skein/internal/util/goroutine"
)

// Result lists the files of a run, by their sorted paths from the config's Dir.
type Result struct {
	Written, Removed, Unchanged []string
	// Untidy is set if go.mod lacks something that the packages need. Generate does not change it; go mod tidy now will.
	Untidy bool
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
	dir = plan.Resolve(dir, ".")
	root, _, err := source.Locate(dir)
	if err != nil {
		return Result{}, err
	}
	var r *run
	prepare := func(toolchain source.Toolchain) error {
		r = &run{Config: config, dir: dir, toolchain: toolchain, apis: map[string]*api{}, stubs: map[string][]byte{}}
		// controller-tools panics at some types that it cannot handle.
		return goroutine.Recover(func() error { return r.prepare(ctx, root) })
	}
	toolchain := source.Toolchain{Dir: dir}
	err = prepare(toolchain)
	untidy := source.Untidy(err)
	if untidy {
		// The first error has the remedy, unless the second attempt got further.
		if again := toolchain.WithScratchModule(root, prepare); again == nil || r.plan != nil {
			err = again
		}
	}
	if err != nil {
		return Result{}, err
	}

	changed := r.plan.Changed()
	unchanged := slices.DeleteFunc(slices.Sorted(maps.Keys(r.plan.Files)), func(path string) bool { return slices.Contains(changed, path) })
	result := Result{Written: r.relative(changed), Removed: r.relative(r.plan.Stale), Unchanged: r.relative(unchanged), Untidy: untidy}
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
	dir       string
	module    string // the path of the user's
	header    string
	toolchain source.Toolchain
	program   *source.Program
	apis      map[string]*api // by the name that the config gives
	plan      *plan.Plan
	// messagePackages are those of the config that have protobuf messages and no kinds. They are not in Packages.
	messagePackages []*loader.Package
	// stubs are what the API packages are checked with, in place of the files beside the user's types.
	stubs map[string][]byte
}

func (r *run) prepare(ctx context.Context, root string) (err error) {
	if _, r.module, err = source.Locate(root); err != nil {
		return err
	}
	if r.header, err = r.readHeader(); err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	r.plan = plan.New(r.path(r.owner()))
	r.separateMessagePackages()
	for _, step := range []func() error{r.addPackages, r.addSnapshots, r.addTemplates, r.addSupport, r.plan.CheckReplacements} {
		if err := step(); err != nil {
			return err
		}
	}
	if len(r.plan.Files) == 0 && !slices.ContainsFunc(r.Packages, func(p Package) bool { return source.IsOwn(r.apis[p.Package].Package) }) {
		return errors.New("there is nothing to generate: set out for a package")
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
	candidates := []string{r.file}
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
		if importPaths[n], err = r.importPath(p.Package); err != nil {
			return err
		}
	}
	if r.program, err = r.toolchain.Load(ctx, slices.Compact(slices.Sorted(slices.Values(importPaths)))); err != nil {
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

// importPath returns that of the package that the config calls name.
func (r *run) importPath(name string) (string, error) {
	_, absent := os.Stat(r.path(name))
	switch isFolder := strings.HasPrefix(name, ".") || filepath.IsAbs(name); {
	case isFolder && absent != nil && !strings.Contains(name, "..."):
		return "", fmt.Errorf("package %s: there is no such folder", name)
	case isFolder:
		_, importPath, err := source.Locate(r.path(name))
		return importPath, err
	case absent == nil && !strings.HasPrefix(name+"/", r.module+"/"):
		return "", fmt.Errorf("package %s: a folder starts with a dot, as in ./%[1]s", name)
	default:
		return name, nil
	}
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
