package support

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/skein/skein/codegen/internal/source"
)

// protoIndex finds, in the code that protoc wrote, what a message's Go type does not say.
type protoIndex struct {
	packages map[*loader.Package]*protoPackage
}

type protoPackage struct {
	// enums are each enum's values as JSON: their names, and their numbers.
	enums map[string][]string
	// choices are the structs that wrap each field of a oneof, by the oneof's interface.
	choices map[string][]*types.Struct
	// comments are those on fields, by the position of their names.
	comments map[token.Pos]string
}

func newProtoIndex() *protoIndex { return &protoIndex{map[*loader.Package]*protoPackage{}} }

func (i *protoIndex) of(pkg *loader.Package) *protoPackage {
	if i.packages[pkg] == nil {
		p := &protoPackage{enums: map[string][]string{}, choices: map[string][]*types.Struct{}, comments: map[token.Pos]string{}}
		for _, spec := range source.Declarations[*ast.ValueSpec](pkg) {
			p.addEnum(spec)
		}
		for _, spec := range source.Declarations[*ast.TypeSpec](pkg) {
			p.addStruct(spec, pkg.TypesInfo.TypeOf(spec.Name))
		}
		i.packages[pkg] = p
	}
	return i.packages[pkg]
}

// addEnum reads a variable such as Color_value = map[string]int32{"RED": 0}.
func (p *protoPackage) addEnum(spec *ast.ValueSpec) {
	enum, isValues := strings.CutSuffix(spec.Names[0].Name, "_value")
	if !isValues || len(spec.Values) != 1 {
		return
	}
	for node := range ast.Preorder(spec.Values[0]) {
		if entry, ok := node.(*ast.KeyValueExpr); ok {
			p.enums[enum] = append(p.enums[enum], types.ExprString(entry.Key))
			// Two names may share a number.
			if number := types.ExprString(entry.Value); !slices.Contains(p.enums[enum], number) {
				p.enums[enum] = append(p.enums[enum], number)
			}
		}
	}
}

func (p *protoPackage) addStruct(spec *ast.TypeSpec, t types.Type) {
	syntax, isStruct := spec.Type.(*ast.StructType)
	named, isNamed := t.(*types.Named)
	if !isStruct || !isNamed {
		return
	}
	for _, field := range syntax.Fields.List {
		p.comments[field.Pos()] = strings.TrimSpace(field.Doc.Text())
	}
	// A wrapper has a method with the name of the oneof's interface.
	if fields, ok := named.Underlying().(*types.Struct); ok && fields.NumFields() == 1 {
		for method := range named.Methods() {
			p.choices[method.Name()] = append(p.choices[method.Name()], fields)
		}
	}
}
