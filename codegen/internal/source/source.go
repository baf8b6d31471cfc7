// Package source loads Go packages with controller-tools, and finds the Kubernetes kinds in them.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// Err returns the first fault that the loader or a generator has found. Type errors do not count, since the check is partial.
func (p *Program) Err() error { return p.firstFault(func(*packages.Package) bool { return true }) }

// Findings is Err for the packages that were read. One that cannot be found may be imported by an earlier run's files alone.
func (p *Program) Findings() error {
	return p.firstFault(func(pkg *packages.Package) bool { return len(pkg.Syntax) > 0 })
}

func (p *Program) firstFault(counts func(*packages.Package) bool) error {
	for pkg := range packages.Postorder(p.roots) {
		if err := firstFault(pkg); err != nil && counts(pkg) {
			return fmt.Errorf("package %s: %w", pkg.PkgPath, err)
		}
	}
	return nil
}

func firstFault(pkg *packages.Package) error {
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

// API is a package of Kubernetes types.
type API struct {
	*loader.Package
	schema.GroupVersion
	// Kinds are all that it has, sorted.
	Kinds []Kind
}

// API returns one of the loaded packages. What given leaves empty comes from the package.
func (p *Program) API(importPath string, given schema.GroupVersion) (*API, error) {
	pkg := p.byPath[importPath]
	if pkg == nil {
		return nil, fmt.Errorf("package %s: there is no such package", importPath)
	}
	if pkg.NeedSyntax(); firstFault(pkg.Package) != nil {
		return nil, fmt.Errorf("package %s: %w", importPath, firstFault(pkg.Package))
	}
	p.Checker.Check(pkg)
	api := &API{Package: pkg, Kinds: kindsIn(pkg)}
	if err := api.checkLists(); err != nil {
		return nil, err
	}
	err := p.identify(api, given)
	if len(api.Kinds) == 0 {
		// The kinds go unseen if apimachinery cannot be loaded.
		return api, p.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("package %s: %w", importPath, err)
	}
	return api, nil
}

func (p *Program) identify(api *API, given schema.GroupVersion) error {
	found, err := markers.PackageMarkers(p.naming, api.Package)
	if err != nil {
		api.AddError(err)
		return firstFault(api.Package.Package)
	}
	group, known := found.Get("groupName").(string)
	if name, ok := api.Types.Scope().Lookup("GroupName").(*types.Const); ok && !known && name.Val().Kind() == constant.String {
		group, known = constant.StringVal(name.Val()), true
	}
	if !known && given.Group == "" {
		return errors.New("its API group is unknown; put the comment // +groupName=example.com above a package clause, or set group")
	}
	version, _ := found.Get("versionName").(string)
	version = cmp.Or(given.Version, version, kubeVersion.FindString(api.Name), kubeVersion.FindString(path.Base(api.PkgPath)))
	if version == "" {
		return errors.New("its API version is unknown; put the comment // +versionName=v1 above a package clause, or set version")
	}
	api.GroupVersion = schema.GroupVersion{Group: cmp.Or(given.Group, group), Version: version}
	return nil
}

var kubeVersion = regexp.MustCompile(`^v\d[a-z\d]*$`)

// Declares reports whether the package has something of that name.
func (a *API) Declares(name string) bool { return a.Types.Scope().Lookup(name) != nil }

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
