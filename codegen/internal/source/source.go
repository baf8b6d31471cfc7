// Package source loads Go packages with controller-tools, and finds the Kubernetes kinds in them.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/deepcopy"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/skein/skein/codegen/internal/plan"
)

// Program is some packages and all that they import. Only declarations are checked, and only on demand.
type Program struct {
	Collector *markers.Collector
	Checker   *loader.TypeChecker

	// naming knows only the markers that name an API. Others' packages may have some that this controller-tools cannot read.
	naming *markers.Collector
	roots  []*packages.Package
	byPath map[string]*loader.Package

	positions *token.FileSet
	ownFiles  map[string]bool
}

// Load loads the packages as the module in dir sees them, without the files that earlier runs wrote into the user's own.
func (t Toolchain) Load(ctx context.Context, importPaths []string) (*Program, error) {
	for _, importPath := range importPaths {
		if err := module.CheckImportPath(importPath); err != nil || strings.Contains(importPath, "...") {
			return nil, fmt.Errorf("package %q: name one package, by its import path or by a folder such as ./api/v1", importPath)
		}
	}
	positions := token.NewFileSet()
	roots, err := loader.LoadRootsWithConfig(&packages.Config{Context: ctx, Fset: positions, Dir: t.Dir, BuildFlags: t.Flags, Mode: packages.NeedDeps | packages.NeedModule}, importPaths...)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", strings.Join(importPaths, ", "), cmp.Or(errors.Unwrap(err), err))
	}
	p := &Program{
		Collector: &markers.Collector{Registry: &markers.Registry{}},
		positions: positions, ownFiles: map[string]bool{},
		naming: &markers.Collector{Registry: &markers.Registry{}},
		byPath: map[string]*loader.Package{},
	}
	p.Checker = &loader.TypeChecker{NodeFilters: []loader.NodeFilter{p.matters}}
	for _, root := range roots {
		p.roots = append(p.roots, root.Package)
		p.index(root)
	}
	return p, errors.Join(
		deepcopy.Generator{}.RegisterMarkers(p.Collector.Registry),
		crd.Generator{}.RegisterMarkers(p.Collector.Registry),
		p.Collector.Define(ClusterScopedMarker, markers.DescribesType, struct{}{}),
		p.naming.Register(p.Collector.Lookup("+groupName", markers.DescribesPackage)),
		p.naming.Register(p.Collector.Lookup("+versionName", markers.DescribesPackage)),
	)
}

// ClusterScopedMarker is client-gen's.
const ClusterScopedMarker = "genclient:nonNamespaced"

func (p *Program) index(pkg *loader.Package) {
	if p.byPath[pkg.PkgPath] != nil {
		return
	}
	p.byPath[pkg.PkgPath] = pkg
	if IsOwn(pkg) {
		pkg.CompiledGoFiles = slices.DeleteFunc(pkg.CompiledGoFiles, func(path string) bool {
			generated, _, _ := plan.Inspect(path) // The loader reports a file that it cannot read.
			return generated
		})
		for _, path := range pkg.CompiledGoFiles {
			p.ownFiles[path] = true
		}
	}
	for _, imported := range pkg.Imports() {
		p.index(imported)
	}
}

// matters says which parts of a type's declaration are followed into other packages. Others' private fields
// are not: they are never copied or encoded from here, and they lead to most of the standard library.
func (p *Program) matters(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.InterfaceType, *ast.FuncType:
		return false
	case *ast.Field:
		private := node.Tag == nil && len(node.Names) > 0 && !node.Names[0].IsExported()
		return !private || p.ownFiles[p.positions.File(node.Pos()).Name()]
	default:
		return true
	}
}

// IsOwn reports whether pkg is the user's to change.
func IsOwn(pkg *loader.Package) bool { return pkg.Module != nil && pkg.Module.Main }

// PackageOf returns the package that declares t.
func (p *Program) PackageOf(t *types.Named) *loader.Package {
	if t.Obj().Pkg() == nil {
		return nil
	}
	return p.byPath[t.Obj().Pkg().Path()]
}

// Err returns the first problem that the loader or a generator has found. Type errors do not count, since the check is partial.
func (p *Program) Err() error { return p.firstError(func(*packages.Package) bool { return true }) }

// Findings is Err for the packages that were read. One that cannot be found may be imported by an earlier run's files alone.
func (p *Program) Findings() error {
	return p.firstError(func(pkg *packages.Package) bool { return len(pkg.Syntax) > 0 })
}

func (p *Program) firstError(counts func(*packages.Package) bool) error {
	for pkg := range packages.Postorder(p.roots) {
		if err := firstError(pkg); err != nil && counts(pkg) {
			return fmt.Errorf("package %s: %w", pkg.PkgPath, err)
		}
	}
	return nil
}

func firstError(pkg *packages.Package) error {
	for _, err := range pkg.Errors {
		switch {
		case err.Kind == packages.TypeError:
		case err.Pos == "" || strings.HasSuffix(err.Pos, "-"):
			return errors.New(strings.Join(strings.Fields(err.Msg), " "))
		default:
			return err
		}
	}
	return nil
}

// Declarations yields the nodes of type N at the top of pkg's files, each with its file.
func Declarations[N ast.Node](pkg *loader.Package) func(yield func(*ast.File, N) bool) {
	return func(yield func(*ast.File, N) bool) {
		for _, file := range pkg.Syntax {
			for _, declaration := range file.Decls {
				general, ok := declaration.(*ast.GenDecl)
				if !ok {
					continue
				}
				for _, spec := range general.Specs {
					if node, ok := spec.(N); ok && !yield(file, node) {
						return
					}
				}
			}
		}
	}
}
