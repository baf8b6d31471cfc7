package terraform

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// manifestSource renders one kind.
type manifestSource struct {
	crd   *apiextensionsv1.CustomResourceDefinition
	shape shape
	// rules are compiled at their first use, since most configurations use few kinds.
	rules func() (rules, error)
}

func newManifestSource(crd *apiextensionsv1.CustomResourceDefinition) manifestSource {
	return manifestSource{crd, manifestShape(crd), sync.OnceValues(func() (rules, error) { return newRules(crd) })}
}

func (m manifestSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	spec := m.crd.Spec
	resp.TypeName = strings.Join([]string{req.ProviderTypeName, strings.ReplaceAll(spec.Group, ".", "_"), snakeCase(spec.Names.Kind), spec.Versions[0].Name, "manifest"}, "_")
}

func (m manifestSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: m.shape.description, Attributes: m.shape.attributes()}
	resp.Schema.Attributes["yaml"] = schema.StringAttribute{Computed: true, Description: "The object, ready for kubectl apply."}
}

// ValidateConfig is called again before Read, when every value is known.
func (m manifestSource) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	obj, r := m.read(req.Config.Raw)
	if resp.Diagnostics = r.problems; !r.problems.HasError() {
		resp.Diagnostics = m.check(ctx, obj, r)
	}
}

func (m manifestSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	obj, r := m.read(req.Config.Raw)
	if resp.Diagnostics = r.problems; !r.problems.HasError() {
		text := render(obj, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("yaml"), text)...)
	}
}

func (m manifestSource) read(config tftypes.Value) (*unstructured.Unstructured, *reading) {
	r := &reading{origins: map[string]origin{}}
	fields, err := r.object(m.shape, config, "", path.Empty())
	if err != nil {
		r.problems.AddError("Cannot read the configuration", err.Error())
	}
	fields["apiVersion"], fields["kind"] = m.crd.Spec.Group+"/"+m.crd.Spec.Versions[0].Name, m.crd.Spec.Names.Kind
	for _, name := range []string{"labels", "annotations"} {
		if len(content.Map(fields, "metadata", name)) == 0 {
			unstructured.RemoveNestedField(fields, "metadata", name)
		}
	}
	return &unstructured.Unstructured{Object: fields}, r
}

// check stops at the first set of rules that finds a problem, since the others would say the same in other words.
func (m manifestSource) check(ctx context.Context, obj *unstructured.Unstructured, r *reading) diag.Diagnostics {
	server, err := m.rules()
	var problems field.ErrorList
	if err == nil && !r.waiting {
		problems, err = controllerErrors(obj)
	}
	if err != nil {
		return diag.Diagnostics{diag.NewErrorDiagnostic("Cannot check the "+obj.GetKind(), err.Error())}
	}
	if r.report(obj, problems); !r.problems.HasError() {
		r.report(obj, server.fieldErrors(obj))
	}
	if !r.problems.HasError() && !r.waiting {
		r.report(obj, server.relationErrors(ctx, obj))
	}
	return r.problems
}

func (r *reading) report(obj *unstructured.Unstructured, problems field.ErrorList) {
	selectors, listed := content.Map(obj.Object, "spec")["resourceSelectors"].([]any)
	for _, problem := range slices.DeleteFunc(problems, func(problem *field.Error) bool { return r.originOf(problem.Field).unknown }) {
		if at := r.originOf(problem.Field).attribute; problem.Field == "spec.resourceSelectors" && listed && len(selectors) == 0 {
			// The examples of the provider metio/k8s have this, and must go on working.
			r.problems.AddAttributeWarning(at, "Empty "+at.String(), "An API server will refuse this object until it has a selector.")
		} else {
			r.refuse(at, problem.ErrorBody())
		}
	}
}

func render(obj *unstructured.Unstructured, problems *diag.Diagnostics) string {
	text, err := yaml.Marshal(obj.Object)
	if err != nil {
		problems.AddError("Cannot write the "+obj.GetKind()+" "+obj.GetName(), err.Error())
	}
	return string(text)
}
