package codegen

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/codegen/internal/source"
)

// compile builds the API packages as the plan would leave them.
func (r *run) compile(ctx context.Context) error {
	// Typed code comes in only if the packages turn out to use it, since the module may not require skein yet.
	bare, whole := map[string][]byte{}, map[string][]byte{}
	for _, path := range slices.Concat(r.plan.Stale, slices.Collect(maps.Keys(r.plan.Files))) {
		bare[path], whole[path] = r.stubs[path], r.plan.Files[path]
	}
	var importPaths []string
	for _, a := range r.apis {
		if importPaths = append(importPaths, a.PkgPath); source.IsOwn(a.Package) {
			path, check := r.supportPath(a.Package, "check"), "package "+a.Name+"\n"
			for _, k := range a.Kinds {
				check += fmt.Sprintf("var _, _ = (*%s).DeepCopyObject, (*%[1]sList).DeepCopyObject\n", k.Name)
			}
			bare[path], whole[path] = []byte(check), []byte(check)
		}
	}
	importPaths = slices.Compact(slices.Sorted(slices.Values(importPaths)))

	err := r.toolchain.Compile(ctx, importPaths, bare)
	if err == nil || r.toolchain.Compile(ctx, importPaths, whole) == nil {
		return nil
	}
	if found := noDeepCopy.FindStringSubmatch(err.Error()); found != nil {
		return fmt.Errorf("%s: %s is not a Kubernetes object until it has deep copies: list the package under packages and do not skip deepcopy, or run the generator that writes them", found[1], found[2])
	}
	if strings.Contains(err.Error(), supportPrefix+"deepcopy.go") && strings.Contains(err.Error(), "DeepCopyInto undefined") {
		return fmt.Errorf("%w; put // +kubebuilder:object:generate=true on that type's package, or use a Kubernetes type, such as metav1.Time", err)
	}
	return err
}

var noDeepCopy = regexp.MustCompile(`^(package \S+) .*check\.go:.*\(\*(\w+)\)\.DeepCopyObject undefined`)
