package main

import (
	"bytes"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// lister writes a package's exported declarations as Go with no bodies, which people can review and go/types can read back.
type lister struct {
	pkg     *types.Package
	imports map[string]string // paths, by the name that they go by
}

func list(pkg *types.Package) ([]byte, error) {
	l := lister{pkg, map[string]string{}}
	var body, file bytes.Buffer
	for _, name := range pkg.Scope().Names() {
		if obj := pkg.Scope().Lookup(name); obj.Exported() {
			fmt.Fprintln(&body, l.declaration(obj))
		}
	}
	fmt.Fprintln(&file, "package", pkg.Name())
	for _, name := range slices.Sorted(maps.Keys(l.imports)) {
		if isInternal(l.imports[name]) {
			return nil, fmt.Errorf("%s: its API shows a type of %s, whose changes nothing would check", pkg.Path(), l.imports[name])
		}
		fmt.Fprintf(&file, "import %s %q\n", name, l.imports[name])
	}
	source, err := format.Source(append(file.Bytes(), body.Bytes()...))
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", pkg.Path(), err)
	}
	return source, nil
}

var apiVersion = regexp.MustCompile(`^v\d`)

func (l lister) qualify(other *types.Package) string {
	if other == l.pkg {
		return ""
	}
	name := other.Name()
	if apiVersion.MatchString(name) {
		name = strings.NewReplacer(".", "", "-", "").Replace(path.Base(path.Dir(other.Path()))) + name
	}
	for l.imports[name] != "" && l.imports[name] != other.Path() {
		name += "_"
	}
	l.imports[name] = other.Path()
	return name
}

// madeUpName is what the compiler calls an unnamed result of a function that ranges over an iterator.
var madeUpName = regexp.MustCompile(`#rv\d+ `)

func (l lister) typeOf(t types.Type) string {
	return madeUpName.ReplaceAllString(types.TypeString(t, l.qualify), "")
}

func (l lister) function(f *types.Func) string {
	return f.Name() + strings.TrimPrefix(l.typeOf(f.Type()), "func")
}

func (l lister) declaration(obj types.Object) string {
	switch obj := obj.(type) {
	case *types.Const:
		typed := l.typeOf(obj.Type())
		if strings.HasPrefix(typed, "untyped ") {
			typed = ""
		}
		return fmt.Sprintf("const %s %s = %s", obj.Name(), typed, obj.Val().ExactString())
	case *types.Func:
		if obj.Signature().TypeParams().Len() > 0 {
			return "func " + l.function(obj) + " {}" // go/types insists on a body here.
		}
		return "func " + l.function(obj)
	case *types.TypeName:
		if named, ok := obj.Type().(*types.Named); ok {
			return "type " + l.typeOf(named) + " " + l.underlying(named.Underlying()) + l.methods(named)
		}
	}
	return types.ObjectString(obj, l.qualify)
}

// underlying keeps of the unexported members only their effects: that a struct cannot be compared, or an interface implemented.
func (l lister) underlying(t types.Type) string {
	var members []string
	switch t := t.(type) {
	case *types.Struct:
		for field := range t.Fields() {
			switch {
			case field.Exported() && field.Embedded():
				members = append(members, l.typeOf(field.Type()))
			case field.Exported():
				members = append(members, field.Name()+" "+l.typeOf(field.Type()))
			case !types.Comparable(field.Type()):
				members = append(members, "_ [0]func()")
			}
		}
		return block("struct", members)
	case *types.Interface:
		for method := range t.Methods() {
			if method.Exported() {
				members = append(members, l.function(method))
			} else {
				members = append(members, "sealed()")
			}
		}
		return block("interface", members)
	default:
		return l.typeOf(t)
	}
}

func block(keyword string, members []string) string {
	return keyword + " {\n" + strings.Join(slices.Compact(members), "\n") + "\n}"
}

func (l lister) methods(named *types.Named) string {
	var lines []string
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, "\nfunc ("+l.typeOf(method.Signature().Recv().Type())+") "+l.function(method))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
