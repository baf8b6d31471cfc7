// Package support makes what the user's own types need to be Kubernetes objects: deep copies and CRDs, through controller-tools.
//
// controller-tools knows nothing of protobuf, so messages get their methods and their schemas here.
package support

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/skein/skein/codegen/internal/source"
)

// TypeSet is the types that some kinds are made of.
type TypeSet struct {
	program *source.Program
	apis    []*source.API
	// plain are the user's Go types, by package.
	plain map[*loader.Package][]*types.Named
	// messages are the protobuf messages that a Go type has as a field.
	messages []*types.Named
	seen     map[*types.Named]bool
}

// NewTypeSet follows the fields of every kind of apis.
func NewTypeSet(program *source.Program, apis []*source.API) (*TypeSet, error) {
	s := &TypeSet{program: program, apis: apis, plain: map[*loader.Package][]*types.Named{}, seen: map[*types.Named]bool{}}
	for _, api := range apis {
		for _, k := range api.Kinds {
			if err := s.visit(k.List, api.Package, k.List.Obj()); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// visit follows t, which is all or part of the type of at, in pkg.
func (s *TypeSet) visit(t types.Type, pkg *loader.Package, at types.Object) error {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		if t.Kind() == types.Invalid {
			return s.brokenAt(pkg, at)
		}
	case *types.Named:
		return s.visitNamed(t, pkg, at)
	case *types.Struct:
		for field := range t.Fields() {
			if err := s.visit(field.Type(), pkg, field); err != nil {
				return err
			}
		}
	case interface{ Elem() types.Type }:
		return s.visit(t.Elem(), pkg, at)
	}
	return nil
}

func (s *TypeSet) visitNamed(t *types.Named, user *loader.Package, at types.Object) error {
	pkg := s.program.PackageOf(t)
	if s.seen[t] || pkg == nil {
		return nil
	}
	s.seen[t] = true
	switch {
	case isMessage(t) && !source.IsOwn(pkg) && !source.HasMethod(t, "UnmarshalJSON"):
		return fmt.Errorf("%s: field %s is the protobuf message %s, which has no JSON methods and cannot be given any from here; make it a field of a message of your own",
			user.Fset.Position(at.Pos()), at.Name(), t)
	case isMessage(t):
		s.messages = append(s.messages, t)
	case source.IsOwn(pkg):
		s.plain[pkg] = append(s.plain[pkg], t)
		return s.visit(t.Underlying(), pkg, t.Obj())
	}
	return nil
}

// brokenAt returns why the type of at is not known.
func (s *TypeSet) brokenAt(pkg *loader.Package, at types.Object) error {
	if err := s.program.Err(); err != nil {
		return err
	}
	position := pkg.Fset.Position(at.Pos())
	line := fmt.Sprintf("%s:%d:", position.Filename, position.Line)
	problem := packages.Error{Pos: position.String(), Msg: "the type of " + at.Name() + " is not valid"}
	if n := slices.IndexFunc(pkg.Errors, func(err packages.Error) bool { return strings.HasPrefix(err.Pos, line) }); n >= 0 {
		problem = pkg.Errors[n]
	}
	return fmt.Errorf("package %s does not compile: %w", pkg.PkgPath, problem)
}

// Packages returns the user's packages that the kinds are made of, sorted.
func (s *TypeSet) Packages() []*loader.Package {
	all := slices.Collect(maps.Keys(s.plain))
	for _, message := range s.messages {
		if pkg := s.program.PackageOf(message); source.IsOwn(pkg) {
			all = append(all, pkg)
		}
	}
	slices.SortFunc(all, func(a, b *loader.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	return slices.Compact(all)
}

// Message is a protobuf message, and the methods that it lacks.
type Message struct {
	Name                                               string
	DeepCopyInto, DeepCopy, MarshalJSON, UnmarshalJSON bool
}

// Messages returns the messages of pkg that lack a method. It has all of them, so that
// the result does not depend on which kinds a run happens to look at.
func Messages(pkg *loader.Package) (messages []Message) {
	for _, t := range namedTypes(pkg) {
		lacks := func(method string) bool { return !source.HasMethod(t, method) }
		m := Message{t.Obj().Name(), lacks("DeepCopyInto"), lacks("DeepCopy"), lacks("MarshalJSON"), lacks("UnmarshalJSON")}
		if isMessage(t) && m != (Message{Name: m.Name}) {
			messages = append(messages, m)
		}
	}
	return messages
}

func namedTypes(pkg *loader.Package) (all []*types.Named) {
	scope := pkg.Types.Scope()
	for _, name := range scope.Names() {
		if declared, ok := scope.Lookup(name).(*types.TypeName); ok {
			if t, ok := declared.Type().(*types.Named); ok {
				all = append(all, t)
			}
		}
	}
	return all
}

func isMessage(t *types.Named) bool { return source.HasMethod(t, "ProtoReflect") }
