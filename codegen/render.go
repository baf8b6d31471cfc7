package codegen

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/gobuffalo/flect"

	"github.com/skein/skein/codegen/internal/plan"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/yaml"
)

//go:embed templates
var builtIn embed.FS

func newTemplate(name string) *template.Template {
	return template.New(name).Option("missingkey=error").Funcs(template.FuncMap{
		"lower": strings.ToLower, "upper": strings.ToUpper, "lowerCamel": lowerCamel, "upperCamel": upperCamel,
		"snake": flect.Underscore, "plural": plural, "join": strings.Join,
	})
}

// file is the data of a built-in template.
type file struct {
	TemplateData
	// Doc is set for the file that is to carry its package's comment.
	Doc bool
	// Name is a snapshot's.
	Name string
	// AddToScheme is the function that registers the kinds, if their package has one.
	AddToScheme string
	// Clients is the import path of the clients.
	Clients string
}

// execute runs a built-in template.
func execute[D any](name string, data D) ([]byte, error) {
	t, err := newTemplate(name).ParseFS(builtIn, "templates/"+name, "templates/imports.tmpl")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, data)
	return out.Bytes(), err
}

// addTyped adds the output of a built-in template, which mockgen can read if it has interfaces.
func (r *run) addTyped(path, templateName string, data file) error {
	code, err := execute(templateName, data)
	if err != nil {
		return fmt.Errorf("generating %s: %w", path, err)
	}
	if name := filepath.Base(path); r.Mocks && bytes.Contains(code, []byte(" interface {\n")) {
		code = fmt.Appendf(nil, "//go:generate mockgen -source ./%s -destination mocks/%[1]s\n\n%s", name, code)
	}
	return r.addBuiltIn(path, r.plan.Owner, code)
}

// addBuiltIn adds Go code that is skein's or controller-tools', and so may have its imports tidied.
func (r *run) addBuiltIn(path, owner string, code []byte) error {
	code, err := tidyImports(code, r.module)
	if err != nil {
		return fmt.Errorf("generating %s: it is not valid Go: %w", path, err)
	}
	return r.addGo(path, owner, code)
}

func (r *run) addGo(path, owner string, code []byte) error {
	formatted, err := format.Source(fmt.Appendf(nil, "// %s\n\n%s%s", plan.Marker(path, owner), r.header, code))
	if err == nil {
		// The formatter accepts a fragment too.
		_, err = parser.ParseFile(token.NewFileSet(), "", formatted, parser.PackageClauseOnly)
	}
	if err != nil {
		return fmt.Errorf("generating %s: it is not valid Go: %w", path, err)
	}
	return r.plan.Add(path, formatted)
}

// readHeader returns the header as a comment and an empty line.
func (r *run) readHeader() (string, error) {
	if r.Header == "" {
		return "", nil
	}
	text, err := yaml.ReadText(r.path(r.Header))
	if err != nil {
		return "", fmt.Errorf("header: %w", err)
	}
	text = strings.Trim(text, "\n")
	if _, err := parser.ParseFile(token.NewFileSet(), "", text+"\npackage p", 0); err != nil {
		text = "// " + strings.ReplaceAll(text, "\n", "\n// ")
	}
	return text + "\n\n", nil
}

// addTemplates adds the output of the user's own templates.
func (r *run) addTemplates() error {
	var all []Selection
	for _, p := range r.Packages {
		own := Selection{p.Package, p.Kinds}
		all = append(all, own)
		for _, t := range p.Templates {
			if err := r.addTemplate(t, own); err != nil {
				return fmt.Errorf("template for %s: %w", t.Out, err)
			}
		}
	}
	for _, t := range r.Templates {
		if err := r.addTemplate(t, all...); err != nil {
			return fmt.Errorf("template for %s: %w", t.Out, err)
		}
	}
	return nil
}

func (r *run) addTemplate(t Template, selections ...Selection) (err error) {
	if t.File != "" {
		if t.Text, err = yaml.ReadText(r.path(t.File)); err != nil {
			return err
		}
	}
	path := r.path(t.Out)
	data, err := r.describe(filepath.Dir(path), filepath.Base(filepath.Dir(path)), selections...)
	if err != nil {
		return err
	}
	data.Marker = plan.Marker(path, r.plan.Owner)
	var out bytes.Buffer
	if err := goroutine.Recover(func() error { // Funcs panics at what is not a function.
		parsed, err := newTemplate(cmp.Or(t.File, "text")).Funcs(r.Funcs).Parse(t.Text)
		if err != nil {
			return err
		}
		return parsed.Execute(&out, data.TemplateData)
	}); err != nil {
		return err
	}

	switch extension := filepath.Ext(path); {
	case extension == ".go":
		return r.addGo(path, r.plan.Owner, out.Bytes())
	case plan.Marked(out.Bytes()):
		return r.plan.Add(path, out.Bytes())
	case extension == ".md":
		return r.plan.Add(path, fmt.Appendf(nil, "<!-- %s -->\n%s", data.Marker, out.Bytes()))
	case slices.Contains([]string{".yaml", ".yml", ".toml"}, extension):
		return r.plan.Add(path, fmt.Appendf(nil, "# %s\n%s", data.Marker, out.Bytes()))
	default:
		return errors.New("put {{.Marker}} into one of its first three lines, so that the file can be told from a hand-written one")
	}
}
