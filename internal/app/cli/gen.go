package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skein/skein/codegen"
)

// genFlags are those of skein gen.
type genFlags struct {
	file      string
	pkg       codegen.Package
	skip      []string
	templates []string
	header    string
	mocks     bool
	check     bool
}

// snapshotsPart is a part for the flag --skip only: a config file lists the snapshots that it wants.
const snapshotsPart = "snapshots"

func newGen() *cobra.Command {
	var f genFlags
	cmd := &cobra.Command{
		Use:   "gen (--package IMPORTPATH --out DIR | --config FILE)",
		Short: "Write typed controllers, clients, sets and snapshots for Go types",
		Long: `Write typed code for the Kubernetes kinds of a Go package: clients in DIR, and under it the packages
controller, sets, providers, input and output. For a package of your own module, also write deep copies and
scheme registration beside the types, and CRDs in DIR/crds.

Run it inside your module. It removes the files that it wrote before and no longer needs, and no others.
A config file covers several packages, and snapshots over kinds of several.`,
		Example: `  skein gen --package k8s.io/api/core/v1 --kinds Service,Secret --out gen
  skein gen --package ./api/v1 --out api/v1 --crds config/crds
  skein gen --config skein.yaml --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "config", "", "a config file, in place of the other flags")
	flags.BoolVar(&f.check, "check", false, "change nothing, and fail if a file is out of date")
	flags.StringVar(&f.pkg.Package, "package", "", "the types' import path, or their folder starting with a dot")
	flags.StringSliceVar(&f.pkg.Kinds, "kinds", nil, "the kinds to write code for (default: all)")
	flags.StringVar(&f.pkg.Out, "out", "", "the folder to write to")
	flags.StringVar(&f.pkg.CRDs, "crds", "", "the folder for the CRDs of your own kinds (default: DIR/crds)")
	flags.StringVar(&f.pkg.Group, "group", "", "the API group (default: the marker +groupName, or the constant GroupName)")
	flags.StringVar(&f.pkg.Version, "api-version", "", "the API version (default: the marker +versionName, or the package's name)")
	flags.StringSliceVar(&f.skip, "skip", nil, "parts to leave out: controller, clients, providers, sets, snapshots, deepcopy, register, crds")
	flags.StringArrayVar(&f.templates, "template", nil, "a template of your own; NAME.tmpl is written to DIR/NAME")
	flags.StringVar(&f.header, "header", "", "a file of text, such as a licence, for the top of each Go file")
	flags.BoolVar(&f.mocks, "mocks", false, "add go:generate lines for mockgen")
	return cmd
}

func (f *genFlags) run(cmd *cobra.Command) error {
	config, err := f.config(cmd)
	if err != nil {
		return err
	}
	config.DryRun = f.check
	result, err := codegen.Generate(cmd.Context(), config)
	if err != nil {
		return err
	}
	if outdated := slices.Concat(result.Written, result.Removed); f.check && len(outdated) > 0 {
		return fmt.Errorf("out of date; run this without --check:\n  %s", strings.Join(outdated, "\n  "))
	}
	say := printerTo(cmd.ErrOrStderr())
	for _, path := range result.Removed {
		say("removed %s", path)
	}
	say("skein gen: %d written, %d removed, %d unchanged", len(result.Written), len(result.Removed), len(result.Unchanged))
	if result.Untidy {
		say("go.mod lacks something that the code needs; run go mod tidy")
	}
	return nil
}

func (f *genFlags) config(cmd *cobra.Command) (codegen.Config, error) {
	if f.file != "" {
		var extra error
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && flag.Name != "config" && flag.Name != "check" {
				extra = fmt.Errorf("--%s does not go with --config; put it into the file", flag.Name)
			}
		})
		if extra != nil {
			return codegen.Config{}, extra
		}
		return codegen.ReadConfig(f.file)
	}
	if f.pkg.Package == "" || f.pkg.Out == "" {
		return codegen.Config{}, errors.New("give --package and --out, or else --config; see skein gen --help")
	}

	p := f.pkg
	for n, kind := range p.Kinds {
		p.Kinds[n] = strings.TrimSpace(kind)
	}
	for _, part := range f.skip {
		if part != snapshotsPart {
			p.Skip = append(p.Skip, codegen.Part(part))
		}
	}
	for _, file := range f.templates {
		name, ok := strings.CutSuffix(filepath.Base(file), ".tmpl")
		if !ok {
			return codegen.Config{}, fmt.Errorf("--template %s: name it after its output, as in names.go.tmpl", file)
		}
		p.Templates = append(p.Templates, codegen.Template{File: file, Out: filepath.Join(p.Out, name)})
	}
	config := codegen.Config{Packages: []codegen.Package{p}, Header: f.header, Mocks: f.mocks}
	if !slices.Contains(f.skip, snapshotsPart) {
		from := []codegen.Selection{{Package: p.Package, Kinds: p.Kinds}}
		config.Inputs = []codegen.Snapshot{{Out: filepath.Join(p.Out, "input"), From: from}}
		config.Outputs = []codegen.Snapshot{{Out: filepath.Join(p.Out, "output"), From: from}}
	}
	return config, nil
}
