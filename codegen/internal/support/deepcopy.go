package support

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/types"
	"io"
	"slices"

	"sigs.k8s.io/controller-tools/pkg/deepcopy"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/skein/skein/codegen/internal/source"
)

// DeepCopies returns the file of deep copies for pkg from its package clause on, or nil if there is nothing to copy.
// A package with kinds needs no markers for this. Another is left alone unless its markers ask for it.
func (s *TypeSet) DeepCopies(pkg *loader.Package) ([]byte, error) {
	if err := s.markForCopying(pkg); err != nil {
		return nil, err
	}
	for _, t := range s.plain[pkg] {
		if err := checkCopyable(pkg, t); err != nil {
			return nil, err
		}
	}
	var out capture
	if err := (deepcopy.Generator{}).Generate(&genall.GenerationContext{
		Collector: s.program.Collector, Checker: s.program.Checker, Roots: []*loader.Package{pkg}, OutputRule: &out,
	}); err != nil {
		return nil, err
	}
	_, code, found := bytes.Cut(out.Bytes(), []byte("\npackage "))
	if err := s.program.Findings(); err != nil || !found {
		return nil, err
	}
	for _, t := range namedTypes(pkg) {
		code = copyByField(code, t)
	}
	return append([]byte("package "), code...), nil
}

func (s *TypeSet) markForCopying(pkg *loader.Package) error {
	const generate, root = "kubebuilder:object:generate", "kubebuilder:object:root"
	// protoc's files are full of types that only protobuf can copy.
	var protoFiles []*ast.File
	for file, spec := range source.Declarations[*ast.TypeSpec](pkg) {
		if t, ok := pkg.TypesInfo.TypeOf(spec.Name).(*types.Named); ok && isMessage(t) {
			protoFiles = append(protoFiles, file)
		}
	}
	var kinds []source.Kind
	if n := slices.IndexFunc(s.apis, func(api *source.API) bool { return api.Package == pkg }); n >= 0 {
		kinds = s.apis[n].Kinds
	}
	return s.mark(pkg, func(file *ast.File, t *types.Named, assume func(string, any)) {
		switch {
		case slices.Contains(protoFiles, file):
			assume(generate, false)
		case slices.ContainsFunc(kinds, func(k source.Kind) bool { return t == k.Type || t == k.List }):
			assume(root, true)
		case len(kinds) > 0 && slices.Contains(s.plain[pkg], t):
			assume(generate, true)
		}
	})
}

// mark shows each type of pkg to choose, which may assume markers that the source does not have.
func (s *TypeSet) mark(pkg *loader.Package, choose func(file *ast.File, t *types.Named, assume func(marker string, value any))) error {
	// The collector hands out the map that it keeps, and the generators read that.
	byNode, err := s.program.Collector.MarkersInPackage(pkg)
	if err != nil {
		pkg.AddError(err)
		return s.program.Findings()
	}
	for file, spec := range source.Declarations[*ast.TypeSpec](pkg) {
		t, ok := pkg.TypesInfo.TypeOf(spec.Name).(*types.Named)
		if !ok {
			continue
		}
		choose(file, t, func(marker string, value any) {
			if byNode[spec] == nil {
				byNode[spec] = markers.MarkerValues{}
			}
			if byNode[spec].Get(marker) == nil {
				byNode[spec][marker] = []any{value}
			}
		})
	}
	return nil
}

// checkCopyable names a field that holds an interface, at which controller-tools would panic.
func checkCopyable(pkg *loader.Package, t *types.Named) error {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok || source.HasMethod(t, "DeepCopyInto") {
		return nil
	}
	for field := range fields.Fields() {
		held := types.Unalias(field.Type())
		for container, ok := held.(interface{ Elem() types.Type }); ok; container, ok = held.(interface{ Elem() types.Type }) {
			held = types.Unalias(container.Elem())
		}
		if types.IsInterface(held) {
			return fmt.Errorf("%s: field %s holds an interface, which cannot be copied; use runtime.RawExtension for any JSON", pkg.Fset.Position(field.Pos()), field.Name())
		}
	}
	return nil
}

// copyByField replaces the plain assignment with which t's deep copy begins, if t holds a message by value.
// Assigning a message is a data race with its readers, and go vet refuses it.
func copyByField(code []byte, t *types.Named) []byte {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok || !holdsMessage(t) {
		return code
	}
	opening := fmt.Appendf(nil, "func (in *%s) DeepCopyInto(out *%[1]s) {\n", t.Obj().Name())
	replacement := slices.Clone(opening)
	for field := range fields.Fields() {
		if field.Name() != "_" && !holdsMessage(field.Type()) {
			replacement = fmt.Appendf(replacement, "\tout.%s = in.%[1]s\n", field.Name())
		}
	}
	code = bytes.Replace(code, append(opening, "\t*out = *in\n"...), replacement, 1)
	// controller-tools assigns this again.
	return bytes.Replace(code, append(replacement, "\tout.TypeMeta = in.TypeMeta\n"...), replacement, 1)
}

func holdsMessage(t types.Type) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok && isMessage(named) {
		return true
	}
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(field *types.Var) bool { return holdsMessage(field.Type()) })
}

// capture is the genall.OutputRule that keeps the one file in memory.
type capture struct{ bytes.Buffer }

func (c *capture) Open(*loader.Package, string) (io.WriteCloser, error) { return c, nil }
func (*capture) Close() error                                           { return nil }
