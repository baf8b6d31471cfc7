package codegen

import (
	"errors"
	"fmt"
	"go/token"
	"slices"
	"text/template"
)

// Config says what to generate. A config file has the same fields, starting in lower case.
//
// The files of a run name its config file, or else its first output. That is how the next run knows them.
type Config struct {
	// Packages are the API packages to write typed code for.
	Packages []Package `yaml:"packages"`
	// Inputs and Outputs are the snapshots to write. Their packages need not be among Packages.
	Inputs  []Snapshot `yaml:"inputs"`
	Outputs []Snapshot `yaml:"outputs"`
	// Templates are run once, over all of Packages.
	Templates []Template `yaml:"templates"`

	// Header is a file whose text, such as a licence, is put at the top of each Go file.
	Header string `yaml:"header"`
	// Mocks adds a go:generate line for mockgen to each file of interfaces.
	Mocks bool `yaml:"mocks"`

	// Dir is the folder that relative paths start from. It must be in the user's module. The default is the current one.
	Dir string `yaml:"-"`
	// Funcs are added to the functions that templates can call.
	Funcs template.FuncMap `yaml:"-"`
	// DryRun changes nothing, and only reports what would change.
	DryRun bool `yaml:"-"`

	// file is where ReadConfig read it from.
	file string
}

// Package is one package of Kubernetes types: the user's own, or any that the module can import.
//
// For one of the user's own, the deep copies, the scheme registration and the methods of protobuf messages are written
// beside the types, unless they are there already. Those and the CRDs cover all its kinds.
// A package that has protobuf messages and no kinds gets only their methods.
type Package struct {
	// Package is an import path, or a folder that starts with a dot.
	Package string `yaml:"package"`
	// Kinds are those to write typed code for. The default is all.
	Kinds []string `yaml:"kinds"`
	// Out is the folder for the clients, and under it controller, sets and providers. It may be the package's own.
	// Without it, no typed code is written.
	Out string `yaml:"out"`
	// CRDs is the folder for the CRDs of the user's own kinds. The default is crds in Out, or else in the package.
	CRDs string `yaml:"crds"`
	// Skip are the parts to leave out.
	Skip []Part `yaml:"skip"`

	// Group defaults to the marker +groupName or the constant GroupName, and Version to the marker +versionName or the package's name, if that is such as v1.
	Group   string `yaml:"group"`
	Version string `yaml:"version"`
	// Plurals gives the plural to use in a kind's method names, where English would not do.
	Plurals map[string]string `yaml:"plurals"`

	// Templates are run over this package alone.
	Templates []Template `yaml:"templates"`
}

// Part is something that is written for a [Package].
type Part string

// The parts of a package. Providers need the clients, and are left out with them.
const (
	PartController Part = "controller"
	PartClients    Part = "clients"
	PartProviders  Part = "providers"
	PartSets       Part = "sets"
	PartDeepCopy   Part = "deepcopy"
	PartRegister   Part = "register"
	PartCRDs       Part = "crds"
)

// Snapshot is an input or an output snapshot.
type Snapshot struct {
	// Out is the folder of its package.
	Out string `yaml:"out"`
	// Name, such as Remote, goes into the names of its types, so that several can share a package.
	Name string `yaml:"name"`
	// From selects its kinds. Outputs are written in this order.
	From []Selection `yaml:"from"`
}

// Selection is some kinds of one package.
type Selection struct {
	// Package is as in [Package].
	Package string `yaml:"package"`
	// Kinds defaults to all.
	Kinds []string `yaml:"kinds"`
}

// Template is a text/template that is given a [TemplateData].
type Template struct {
	// File holds the template, unless Text does.
	File string `yaml:"file"`
	Text string `yaml:"text"`
	// Out is the file to write. Go is formatted. It, YAML, TOML and Markdown get a first line that marks
	// them as generated. A template for any other format must put {{.Marker}} into one of its first three lines.
	Out string `yaml:"out"`
}

func (p Package) wants(part Part) bool {
	return !slices.Contains(p.Skip, part) && (part != PartProviders || p.wants(PartClients))
}

func (c Config) validate() error {
	if len(c.Packages)+len(c.Inputs)+len(c.Outputs) == 0 {
		return errors.New("there is nothing to generate: set packages, inputs or outputs")
	}
	for n, p := range c.Packages {
		if err := p.validate(); err != nil {
			return fmt.Errorf("packages[%d]: %w", n, err)
		}
	}
	for n, s := range c.Inputs {
		if err := s.validate(); err != nil {
			return fmt.Errorf("inputs[%d]: %w", n, err)
		}
	}
	for n, s := range c.Outputs {
		if err := s.validate(); err != nil {
			return fmt.Errorf("outputs[%d]: %w", n, err)
		}
	}
	return validateTemplates(c.Templates)
}

func (p Package) validate() error {
	if p.Package == "" {
		return errors.New("package is required")
	}
	parts := []Part{PartController, PartClients, PartProviders, PartSets, PartDeepCopy, PartRegister, PartCRDs}
	for _, part := range p.Skip {
		if !slices.Contains(parts, part) {
			return fmt.Errorf("cannot skip %q; the parts are %s", part, parts)
		}
	}
	return validateTemplates(p.Templates)
}

func (s Snapshot) validate() error {
	switch {
	case s.Out == "":
		return errors.New("out is required")
	case s.Name != "" && !isExportedName(s.Name):
		return fmt.Errorf("the name %q is not a Go name with a capital, such as Remote", s.Name)
	case len(s.From) == 0 || slices.ContainsFunc(s.From, func(from Selection) bool { return from.Package == "" }):
		return errors.New("from is required, with a package in each entry")
	}
	return nil
}

func validateTemplates(templates []Template) error {
	for n, t := range templates {
		if t.Out == "" || (t.File == "") == (t.Text == "") {
			return fmt.Errorf("templates[%d] needs out, and either file or text", n)
		}
	}
	return nil
}

func isExportedName(name string) bool { return token.IsIdentifier(name) && token.IsExported(name) }
