package plan

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CheckDeclarations fails if a Go package that the plan writes to would declare a name twice, as it would for the kinds Job and JobStatus.
func (p *Plan) CheckDeclarations() error {
	byDir := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(p.Files)) {
		if isSource(path) {
			byDir[filepath.Dir(path)] = append(byDir[filepath.Dir(path)], path)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		kept := slices.DeleteFunc(sourcesIn(dir), func(path string) bool { return p.Files[path] != nil || slices.Contains(p.Stale, path) })
		declared := map[string]string{}
		for _, path := range append(kept, byDir[dir]...) {
			for _, name := range p.declarations(path) {
				if other, twice := declared[name]; twice && p.Files[path] != nil {
					return fmt.Errorf("%s would be declared twice, in %s and %s; generate the kinds that it may be named after into different folders", name, path, filepath.Base(other))
				}
				declared[name] = path
			}
		}
	}
	return nil
}

// declarations returns none for a file that does not parse. That is for the compiler to report.
func (p *Plan) declarations(path string) (names []string) {
	content := p.Files[path]
	if content == nil {
		content, _ = os.ReadFile(path)
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, content, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		case *ast.FuncDecl:
			if node.Recv == nil || len(node.Recv.List) == 0 {
				names = append(names, node.Name.Name)
			} else {
				names = append(names, strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")+"."+node.Name.Name)
			}
		}
		return false
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "_" || name == "init" })
}

// PackageName returns the name that the hand-written Go files in dir give their package, or else preferred as an identifier.
func PackageName(dir, preferred string) (name string, handWritten bool) {
	for _, path := range sourcesIn(dir) {
		generated, _, err := Inspect(path)
		if file, parseErr := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly); cmp.Or(err, parseErr) == nil && !generated {
			return file.Name.Name, true
		}
	}
	return Identifier(preferred), false
}

// Identifier returns the letters and digits of text, in lower case, as a name for a package.
func Identifier(text string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(text))
	if !token.IsIdentifier(name) || name == "main" {
		return "api" + name
	}
	return name
}

// sourcesIn returns the files of the package in dir, which need not exist.
func sourcesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if built, err := build.Default.MatchFile(dir, entry.Name()); err == nil && built && isSource(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func isSource(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
}
