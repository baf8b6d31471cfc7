package codegen

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gobuffalo/flect"
	"golang.org/x/mod/module"

	"github.com/skein/skein/codegen/internal/plan"
	"github.com/skein/skein/codegen/internal/source"
)

// addPackages adds the typed code of each package.
func (r *run) addPackages() error {
	for _, p := range r.Packages {
		a := r.apis[p.Package]
		if _, err := a.Select(p.Kinds); err != nil {
			return err
		}
		switch {
		case p.CRDs != "" && !source.IsOwn(a.Package):
			return fmt.Errorf("package %s: crds is set, but CRDs are written for the module's own kinds only", a.PkgPath)
		case p.Out != "":
			if err := r.addPackage(p, a, r.path(p.Out)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) addPackage(p Package, a *api, out string) error {
	_, clients, err := source.Locate(out)
	if err != nil {
		return err
	}
	if err := module.CheckImportPath(clients); err != nil {
		return fmt.Errorf("nothing could import the output %s: %w", p.Out, errors.Unwrap(err))
	}
	if name, _ := plan.PackageName(out, ""); name == "main" && p.wants(PartProviders) {
		return fmt.Errorf("%s is a main package, whose clients nothing could import; choose a folder under it", out)
	}
	for _, each := range []struct {
		part         Part
		dir, name    string
		templateName string
		doc          bool
	}{
		{PartClients, "", filepath.Base(out), "clients", true},
		{PartController, "controller", "controller", "reconcilers", true},
		{PartController, "controller", "controller", "multicluster_reconcilers", false},
		{PartController, "controller", "controller", "event_handlers", false},
		{PartSets, "sets", a.Version + "sets", "sets", true},
		{PartProviders, "providers", "providers", "client_providers", true},
	} {
		if !p.wants(each.part) {
			continue
		}
		dir := filepath.Join(out, each.dir)
		f, err := r.describe(dir, each.name, Selection{p.Package, p.Kinds})
		if err != nil {
			return err
		}
		f.Doc, f.Clients = f.Doc && each.doc, clients
		if function := r.schemeFunction(p, a); function != "" {
			f.AddToScheme = a.qualifier(dir) + function
			if each.part == PartProviders && a.qualifier(out) == "" {
				f.AddToScheme = "clients." + function // One import serves for both.
			}
		}
		if err := r.addTyped(filepath.Join(dir, each.templateName+".go"), each.templateName+".tmpl", f); err != nil {
			return err
		}
	}
	return nil
}

// schemeFunction returns the function that registers a's kinds, by the names that generators give it, or nothing.
func (r *run) schemeFunction(p Package, a *api) string {
	switch {
	case a.Declares("Install") && !source.IsOwn(a.Package):
		return "Install" // Where there are both, the other is deprecated.
	case a.Declares("AddToScheme"), source.IsOwn(a.Package) && p.wants(PartRegister):
		return "AddToScheme"
	default:
		return ""
	}
}

// snapshotMethods returns those that a plural could be.
func snapshotMethods() []string {
	return []string{"ClusterNames", "MissingClusters", "StaleClusters", "UnreadClusters", "SyncStatuses"}
}

func (r *run) addSnapshots() error {
	visited := map[string]bool{}
	for _, side := range []struct {
		name      string
		snapshots []Snapshot
	}{{"input", r.Inputs}, {"output", r.Outputs}} {
		for _, s := range side.snapshots {
			dir := r.path(s.Out)
			f, err := r.describe(dir, filepath.Base(dir), s.From...)
			if err != nil {
				return err
			}
			if n := slices.IndexFunc(f.Kinds, func(k Kind) bool { return slices.Contains(snapshotMethods(), k.Plural) }); n >= 0 {
				return fmt.Errorf("kind %q: every snapshot has a method %s; give the kind another plural", f.Kinds[n].Kind, f.Kinds[n].Plural)
			}
			first := !visited[dir]
			visited[dir] = true

			prefix := ""
			if s.Name != "" {
				prefix = flect.Underscore(s.Name) + "_"
			}
			f.Name, f.Doc = s.Name, f.Doc && first
			if err := r.addTyped(filepath.Join(dir, prefix+"snapshot.go"), side.name+"_snapshot.tmpl", f); err != nil {
				return err
			}
			if side.name == "output" {
				continue
			}
			if err := r.addTyped(filepath.Join(dir, prefix+"snapshot_manual_builder.go"), "input_manual_builder.tmpl", f); err != nil {
				return err
			}
			if first {
				if err := r.addTyped(filepath.Join(dir, "reconciler.go"), "input_reconciler.tmpl", f); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
