package support

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-tools/pkg/crd"
	crdmarkers "sigs.k8s.io/controller-tools/pkg/crd/markers"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/skein/skein/codegen/internal/source"
	"github.com/skein/skein/internal/yaml"
)

// CRD is the manifest of one kind, with all its versions.
type CRD struct {
	// API is the first package that has the kind.
	API      *source.API
	FileName string
	YAML     []byte
}

// CRDs returns the manifests of the kinds of apis. A kind with a field Status has the status subresource.
func (s *TypeSet) CRDs(apis []*source.API) ([]CRD, error) {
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
		s.addMessagesToParser(parser)
	}

	var all []CRD
	for _, api := range apis {
		for _, k := range api.Kinds {
			if _, done := parser.CustomResourceDefinitions[api.WithKind(k.Name).GroupKind()]; done {
				continue
			}
			made, err := s.crdOf(parser, api, k)
			if err != nil {
				return nil, fmt.Errorf("making the CRD of %s: %w", k.Name, err)
			}
			all = append(all, made...)
		}
	}
	return all, nil
}

// crdOf returns none for a kind that a marker says to skip.
func (s *TypeSet) crdOf(parser *crd.Parser, api *source.API, k source.Kind) ([]CRD, error) {
	name := api.WithKind(k.Name).GroupKind()
	parser.NeedCRDFor(name, nil)
	definition, ok := parser.CustomResourceDefinitions[name]
	if err := s.program.Findings(); err != nil || !ok {
		return nil, err
	}
	crd.FixTopLevelMetadata(definition)
	if info := parser.LookupType(api.Package, k.Name); info != nil && info.Markers.Get(source.ClusterScopedMarker) != nil {
		definition.Spec.Scope = apiextensionsv1.ClusterScoped
	}
	if err := checkCRD(&definition); err != nil {
		return nil, fmt.Errorf("a server would refuse it: %w", err)
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&definition)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	manifest, err := yaml.Marshal(fields)
	return []CRD{{api, api.Group + "_" + definition.Spec.Names.Plural + ".yaml", manifest}}, err
}

// checkCRD has those of a server's checks that Go types can fail by themselves.
func checkCRD(definition *apiextensionsv1.CustomResourceDefinition) error {
	if problems := validation.IsDNS1123Subdomain(definition.Name); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid name: %s", definition.Name, problems[0])
	}
	if _, approved := definition.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]; !approved && apihelpers.IsProtectedCommunityGroup(definition.Spec.Group) {
		return fmt.Errorf("the group %s is reserved for Kubernetes, unless the CRD has the annotation %s", definition.Spec.Group, apiextensionsv1.KubeAPIApprovedAnnotation)
	}
	for _, version := range definition.Spec.Versions {
		var internal apiextensions.JSONSchemaProps
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &internal, nil); err != nil {
			return err
		}
		shape, err := structural.NewStructural(&internal)
		if err != nil {
			return err
		}
		if problems := structural.ValidateStructural(field.NewPath(version.Name), shape); len(problems) > 0 {
			return fmt.Errorf("%w; a field whose type contains itself needs the markers +kubebuilder:validation:Schemaless and +kubebuilder:pruning:PreserveUnknownFields", problems[0])
		}
	}
	return nil
}

func (s *TypeSet) addMessagesToParser(parser *crd.Parser) {
	schemas := newMessageSchemas(s.program)
	for _, message := range s.messages {
		pkg := s.program.PackageOf(message)
		parser.Schemata[crd.TypeIdent{Package: pkg, Name: message.Obj().Name()}] = schemas.of(message)
		parser.PackageOverrides[pkg.PkgPath] = func(*crd.Parser, *loader.Package) {}
	}
	// A package of messages goes unread, markers that may not parse and all, unless another of its types is needed.
	for t := range s.seen {
		if pkg := s.program.PackageOf(t); !isMessage(t) && slices.ContainsFunc(s.messages, func(m *types.Named) bool { return m.Obj().Pkg() == pkg.Types }) {
			delete(parser.PackageOverrides, pkg.PkgPath)
		}
	}
}

func (s *TypeSet) addToParser(parser *crd.Parser, api *source.API) error {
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
