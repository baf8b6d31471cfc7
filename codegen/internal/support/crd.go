package support

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-tools/pkg/crd"
	crdmarkers "sigs.k8s.io/controller-tools/pkg/crd/markers"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/codegen/internal/source"
)

// CRD is the manifest of one kind, with all its versions.
type CRD struct {
	// API is the first package that has the kind.
	API      *source.API
	FileName string
	YAML     []byte
}

// CRDs returns the manifests of the kinds of apis. A kind with a field Status has the status subresource.
func (s *Survey) CRDs(apis []*source.API) ([]CRD, error) {
	parser := &crd.Parser{
		Collector: s.program.Collector, Checker: s.program.Checker,
		AllowDangerousTypes: true, IgnoreUnexportedFields: true, GenerateEmbeddedObjectMeta: true,
	}
	crd.AddKnownTypes(parser)
	for _, api := range apis {
		if err := s.addToParser(parser, api); err != nil {
			return nil, err
		}
	}
	if len(apis) > 0 {
		schemas := newMessageSchemas(s.program)
		for _, message := range s.messages {
			parser.Schemata[crd.TypeIdent{Package: s.program.PackageOf(message), Name: message.Obj().Name()}] = schemas.of(message)
		}
	}

	var all []CRD
	for _, api := range apis {
		for _, k := range api.Kinds {
			name := api.WithKind(k.Name).GroupKind()
			if _, done := parser.CustomResourceDefinitions[name]; done {
				continue
			}
			parser.NeedCRDFor(name, nil)
			if err := s.program.Findings(); err != nil {
				return nil, fmt.Errorf("making the CRD of %s: %w", k.Name, err)
			}
			definition, ok := parser.CustomResourceDefinitions[name]
			if !ok {
				continue // A marker says to skip it.
			}
			crd.FixTopLevelMetadata(definition)
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&definition)
			if err != nil {
				return nil, fmt.Errorf("making the CRD of %s: %w", k.Name, err)
			}
			delete(fields, "status")
			manifest, err := yaml.Marshal(fields)
			if err != nil {
				return nil, fmt.Errorf("making the CRD of %s: %w", k.Name, err)
			}
			if faults := validation.IsDNS1123Subdomain(definition.Name); len(faults) > 0 {
				return nil, fmt.Errorf("making the CRD of %s: %q is not a valid name: %s", k.Name, definition.Name, faults[0])
			}
			all = append(all, CRD{api, api.Group + "_" + definition.Spec.Names.Plural + ".yaml", manifest})
		}
	}
	return all, nil
}

func (s *Survey) addToParser(parser *crd.Parser, api *source.API) error {
	if !strings.Contains(api.Group, ".") || len(validation.IsDNS1123Subdomain(api.Group)) > 0 {
		return fmt.Errorf("package %s: a CRD's group is a domain such as example.com, not %q", api.PkgPath, api.Group)
	}
	if len(validation.IsDNS1035Label(api.Version)) > 0 {
		return fmt.Errorf("package %s: a CRD's version is a name such as v1alpha1, not %q; set version", api.PkgPath, api.Version)
	}
	err := s.mark(api.Package, func(_ *ast.File, t *types.Named, assume func(string, any)) {
		if slices.ContainsFunc(api.Kinds, func(k source.Kind) bool { return k.Type == t && k.HasStatus }) {
			assume("kubebuilder:subresource:status", crdmarkers.SubresourceStatus{})
		}
	})
	parser.NeedPackage(api.Package)
	parser.GroupVersions[api.Package] = api.GroupVersion
	return err
}
