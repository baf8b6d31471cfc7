package codegen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gobuffalo/flect"

	"github.com/skein/skein/codegen/internal/plan"
	"github.com/skein/skein/codegen/internal/source"
)

// TemplateData is what a template is given. Besides text/template's own functions
// it can call lower, upper, lowerCamel, upperCamel, snake, plural and join.
type TemplateData struct {
	// Package is the name of the Go package in the output's folder.
	Package string
	// Imports are the packages of Kinds, but for the output's own.
	Imports []Import
	// Kinds are in the order of the config, or else of their names.
	Kinds []Kind
	// Marker is the sentence by which a file is known to be generated.
	Marker string
}

// Import is an API package.
type Import struct{ Alias, Path string }

// Kind describes a kind to a template.
type Kind struct {
	// Kind, Group and Version are what servers call it.
	Kind, Group, Version string
	// Name and Plural are for Go names. They start with the group where two of the kinds would share them.
	Name, Plural string
	// Type and ListType are as the output writes them, such as corev1.Service.
	Type, ListType string
	// ImportPath is that of the types' package.
	ImportPath string
	// HasStatus is set if the type has a field Status.
	HasStatus bool
	// PointerItems is set if the list holds pointers.
	PointerItems bool
}

// api is a loaded package with the names that the run gives it.
type api struct {
	*source.API
	alias   string
	plurals map[string]string
}

// newAPI picks an alias such as corev1 that is not taken, and takes it.
func newAPI(loaded *source.API, taken map[string]bool) *api {
	label, _, _ := strings.Cut(cmp.Or(loaded.Group, "core"), ".")
	base := plan.Identifier(label + loaded.Version)
	if !strings.ContainsAny(base, "0123456789") {
		base += "api" // With no digit, it might be the name of something that the templates use.
	}
	alias := base
	for n := 2; taken[alias]; n++ {
		alias = base + "x" + strconv.Itoa(n)
	}
	taken[alias] = true
	return &api{API: loaded, alias: alias, plurals: map[string]string{}}
}

func (a *api) setPlurals(plurals map[string]string) error {
	for _, kind := range slices.Sorted(maps.Keys(plurals)) {
		if _, err := a.Select([]string{kind}); err != nil {
			return fmt.Errorf("plurals: %w", err)
		}
		if a.plurals[kind] = plurals[kind]; !isExportedName(plurals[kind]) {
			return fmt.Errorf("plurals: %q, for %s, is not a Go name with a capital", plurals[kind], kind)
		}
	}
	return nil
}

// qualifier returns what names the package's declarations in the Go package in dir.
func (a *api) qualifier(dir string) string {
	if dir == plan.Resolve(a.Dir, ".") {
		return ""
	}
	return a.alias + "."
}

// describe returns the data of a file in dir, whose package has the preferred name unless it has one already.
// Doc is set unless a hand-written file is there to carry the package's comment.
func (r *run) describe(dir, preferred string, selections ...Selection) (data file, err error) {
	name, handWritten := plan.PackageName(dir, preferred)
	data.Package, data.Doc = name, !handWritten
	for _, selection := range selections {
		a := r.apis[selection.Package]
		kinds, err := a.Select(selection.Kinds)
		if err != nil {
			return data, err
		}
		qualifier := a.qualifier(dir)
		if imported := (Import{a.alias, a.PkgPath}); qualifier != "" && !slices.Contains(data.Imports, imported) {
			data.Imports = append(data.Imports, imported)
		}
		for _, k := range kinds {
			described := Kind{
				Kind: k.Name, Group: a.Group, Version: a.Version, Name: k.Name, Plural: cmp.Or(a.plurals[k.Name], plural(k.Name)),
				Type: qualifier + k.Name, ListType: qualifier + k.Name + "List", ImportPath: a.PkgPath,
				HasStatus: k.HasStatus, PointerItems: k.PointerItems,
			}
			if slices.Contains(data.Kinds, described) {
				return data, fmt.Errorf("kind %q of package %s: it is listed twice", k.Name, a.PkgPath)
			}
			data.Kinds = append(data.Kinds, described)
		}
	}
	data.Kinds = disambiguate(data.Kinds)
	return data, nil
}

// disambiguate puts the group before the names of kinds that share one, and the version too if they share the group.
func disambiguate(kinds []Kind) []Kind {
	apart := slices.Clone(kinds)
	for n, k := range kinds {
		prefix := ""
		for _, other := range kinds {
			if other.ImportPath == k.ImportPath || other.Name != k.Name && other.Plural != k.Plural {
				continue
			}
			if prefix = upperCamel(cmp.Or(k.Group, "core")); other.Group == k.Group {
				prefix += upperCamel(k.Version)
				break
			}
		}
		if prefix != "" && !isExportedName(prefix) {
			prefix = "API" + prefix
		}
		apart[n].Name, apart[n].Plural = prefix+k.Name, prefix+k.Plural
	}
	return apart
}

// plural changes the last word alone, since flect would respell the initialisms in the others.
func plural(name string) string {
	last := strings.LastIndexFunc(name, unicode.IsUpper)
	if last < 0 {
		return flect.Pluralize(name)
	}
	if word := name[last:]; word != strings.ToUpper(word) {
		return name[:last] + upperCamel(flect.Pluralize(strings.ToLower(word)))
	}
	if strings.HasSuffix(name, "S") {
		return name + "es"
	}
	return name + "s"
}

func upperCamel(text string) string {
	var name []rune
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	return string(name)
}

// lowerCamel turns HTTPRoute into httpRoute.
func lowerCamel(text string) string {
	name := []rune(upperCamel(text))
	for n := 0; n < len(name) && unicode.IsUpper(name[n]); n++ {
		if n > 0 && n+1 < len(name) && unicode.IsLower(name[n+1]) {
			break
		}
		name[n] = unicode.ToLower(name[n])
	}
	return string(name)
}
