package codegen

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
)

const skeinModule = "github.com/skein/skein"

// majorVersion matches a last element that goimports does not take for the package's name.
var majorVersion = regexp.MustCompile(`^v\d+$`)

// tidyImports keeps the imports that code uses, in groups that goimports accepts with or without a local prefix.
// goimports itself would load every package to learn its name, and some are not on disk yet.
func tidyImports(code []byte, ownModule string) ([]byte, error) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, "", code, parser.SkipObjectResolution)
	if err != nil || len(syntax.Decls) == 0 {
		return code, err
	}
	used := map[string]bool{}
	for node := range ast.Preorder(syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[types.ExprString(selector.X)] = true
		}
	}

	var standard, others, skein, own string
	for _, spec := range syntax.Imports {
		importPath, alias := strings.Trim(spec.Path.Value, `"`), ""
		if spec.Name != nil {
			alias = spec.Name.Name
		}
		// controller-tools names an import only if the package does not have it yet, which depends on an earlier run's files.
		if alias == path.Base(importPath) && strings.HasPrefix(importPath, "k8s.io/") {
			alias = ""
		}
		if alias == "" && majorVersion.MatchString(path.Base(importPath)) {
			alias = path.Base(importPath)
		}
		switch line := fmt.Sprintf("\t%s %q\n", alias, importPath); {
		case !used[cmp.Or(alias, path.Base(importPath))]:
		case strings.HasPrefix(importPath+"/", ownModule+"/"):
			own += line
		case strings.HasPrefix(importPath, skeinModule+"/"):
			skein += line
		case strings.Contains(importPath, "."):
			others += line
		default:
			standard += line
		}
	}
	block := strings.Join(slices.DeleteFunc([]string{standard, others, skein, own}, func(group string) bool { return group == "" }), "\n")
	if block != "" {
		block = "import (\n" + block + ")"
	}
	// Both the templates and controller-tools begin with one declaration of imports.
	from, to := positions.Position(syntax.Decls[0].Pos()).Offset, positions.Position(syntax.Decls[0].End()).Offset
	return slices.Concat(code[:from], []byte(block), code[to:]), nil
}
