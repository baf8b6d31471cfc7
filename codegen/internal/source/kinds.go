package source

import (
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"sigs.k8s.io/controller-tools/pkg/loader"
)

// Kind is a type of Kubernetes objects, with its list.
type Kind struct {
	Name       string
	Type, List *types.Named
	HasStatus  bool
	// PointerItems is set if the list holds pointers.
	PointerItems bool
}

func kindsIn(pkg *loader.Package) (kinds []Kind) {
	for _, name := range pkg.Types.Scope().Names() {
		if k, err := kindOf(pkg, name); err == nil {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

// checkLists fails if one of the user's types looks meant to be a kind, and would be passed over for its list.
func (a *API) checkLists() error {
	for _, name := range a.Types.Scope().Names() {
		if _, err := kindOf(a.Package, name); IsOwn(a.Package) && errors.Is(err, errNoList) && a.Declares(name+"List") {
			return fmt.Errorf("kind %q of package %s: %w", name, a.PkgPath, err)
		}
	}
	return nil
}

// Select returns the named kinds, or all for none.
func (a *API) Select(names []string) ([]Kind, error) {
	if len(names) == 0 && len(a.Kinds) == 0 {
		return nil, fmt.Errorf("package %s has no kinds: a kind K embeds metav1.TypeMeta and metav1.ObjectMeta, and has a type KList", a.PkgPath)
	}
	if len(names) == 0 {
		return a.Kinds, nil
	}
	var kinds []Kind
	for n, name := range names {
		k, err := kindOf(a.Package, name)
		if errors.Is(err, errNoType) {
			err = fmt.Errorf("%w%s", err, a.suggest(name))
		}
		if slices.Contains(names[:n], name) {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return nil, fmt.Errorf("kind %q of package %s: %w", name, a.PkgPath, err)
		}
		kinds = append(kinds, k)
	}
	return kinds, nil
}

func (a *API) suggest(name string) string {
	var names []string
	for _, k := range a.Kinds {
		if strings.EqualFold(k.Name, name) || strings.EqualFold(k.Name+"s", name) {
			return "; did you mean " + k.Name + "?"
		}
		names = append(names, k.Name)
	}
	if len(names) == 0 {
		return ", and no kinds at all"
	}
	return "; its kinds are " + strings.Join(names, ", ")
}

var (
	errNoType = errors.New("the package has no such type")
	errNoList = errors.New("it cannot be listed")
)

func kindOf(pkg *loader.Package, name string) (Kind, error) {
	declared, ok := pkg.Types.Scope().Lookup(name).(*types.TypeName)
	if !ok || !declared.Exported() {
		return Kind{}, errNoType
	}
	if declared.IsAlias() {
		return Kind{}, fmt.Errorf("it is an alias; name the package of %s", types.Unalias(declared.Type()))
	}
	object, ok := declared.Type().(*types.Named)
	if !ok || object.TypeParams().Len() > 0 || !embeds(object, "TypeMeta") || !embeds(object, "ObjectMeta") {
		return Kind{}, errors.New("it is not a Kubernetes object, which embeds metav1.TypeMeta and metav1.ObjectMeta")
	}

	noList := fmt.Errorf("%w: that takes a type %sList that embeds metav1.TypeMeta and metav1.ListMeta, with Items []%[2]s", errNoList, name)
	found := pkg.Types.Scope().Lookup(name + "List")
	if found == nil {
		return Kind{}, noList
	}
	list, ok := found.Type().(*types.Named)
	if !ok || !embeds(list, "TypeMeta") || !embeds(list, "ListMeta") || field(list, "Items") == nil {
		return Kind{}, noList
	}
	items := field(list, "Items").Type()
	pointers := types.Identical(items, types.NewSlice(types.NewPointer(object)))
	if !pointers && !types.Identical(items, types.NewSlice(object)) {
		return Kind{}, noList
	}
	return Kind{Name: name, Type: object, List: list, HasStatus: field(object, "Status") != nil, PointerItems: pointers}, nil
}

func embeds(t *types.Named, metaType string) bool {
	f := field(t, metaType)
	return f != nil && f.Embedded() && types.Unalias(f.Type()).String() == "k8s.io/apimachinery/pkg/apis/meta/v1."+metaType
}

func field(t *types.Named, name string) *types.Var {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for f := range fields.Fields() {
			if f.Name() == name {
				return f
			}
		}
	}
	return nil
}

// HasMethod reports whether t or its pointer declares a method of that name.
func HasMethod(t *types.Named, name string) bool {
	for method := range t.Methods() {
		if method.Name() == name {
			return true
		}
	}
	return false
}

// HasKinds reports whether pkg, whose types have been checked, has a kind.
func HasKinds(pkg *loader.Package) bool { return len(kindsIn(pkg)) > 0 }
