package source

import (
	"cmp"
	"errors"
	"fmt"
	"go/constant"
	"go/types"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"
)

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
	if pkg.NeedSyntax(); firstError(pkg.Package) != nil {
		return nil, fmt.Errorf("package %s: %w", importPath, firstError(pkg.Package))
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
		return firstError(api.Package.Package)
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
