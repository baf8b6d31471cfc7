package terraform

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/yaml"
)

// planSource is "skein plan".
type planSource struct{}

type planModel struct {
	Manifests           []types.String    `tfsdk:"manifests"`
	Namespace           types.String      `tfsdk:"namespace"`
	ClusterNamespace    types.String      `tfsdk:"cluster_namespace"`
	PropagateNamespaces types.Bool        `tfsdk:"propagate_namespaces"`
	Placements          []placementModel  `tfsdk:"placements"`
	Secrets             map[string]string `tfsdk:"secrets"`
}

type placementModel struct {
	Cluster    string  `tfsdk:"cluster"`
	APIVersion string  `tfsdk:"api_version"`
	Kind       string  `tfsdk:"kind"`
	Namespace  string  `tfsdk:"namespace"`
	Name       string  `tfsdk:"name"`
	Replicas   *int64  `tfsdk:"replicas"`
	YAML       *string `tfsdk:"yaml"`
}

func (planSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_plan"
}

func (planSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, Description: description}
	}
	resp.Schema = schema.Schema{
		Description: "What the policies would put on each cluster. It fails if a policy is invalid or cannot be met.",
		Attributes: map[string]schema.Attribute{
			"manifests":            schema.ListAttribute{Required: true, Sensitive: true, ElementType: types.StringType, Description: "Clusters, policies and templates, as texts of YAML or JSON. Each may hold many documents."},
			"namespace":            schema.StringAttribute{Optional: true, Description: "The namespace of the documents that name none; by default, default."},
			"cluster_namespace":    schema.StringAttribute{Optional: true, Description: "The hub's namespace for cluster Secrets, which is never propagated; by default, skein-system."},
			"propagate_namespaces": schema.BoolAttribute{Optional: true, Description: "Send every Namespace to every cluster, with no policy."},
			"placements": schema.ListNestedAttribute{
				Computed: true, Description: "Each object on each cluster, by namespace, kind, name and cluster.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"cluster": text("The cluster's name."), "api_version": text("The object's group and version."), "kind": text("The object's kind."),
					"namespace": text("The object's namespace, or empty."), "name": text("The object's name."),
					"replicas": schema.Int64Attribute{Computed: true, Description: "Its spec.replicas, if it has that."},
					"yaml":     text("The object as the cluster gets it. It is null for a Secret."),
				}},
			},
			"secrets": schema.MapAttribute{Computed: true, Sensitive: true, ElementType: types.StringType, Description: "The YAML of each Secret, by CLUSTER/NAMESPACE/NAME."},
		},
	}
}

func (planSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model planModel
	if resp.Diagnostics = req.Config.Get(ctx, &model); resp.Diagnostics.HasError() {
		return
	}
	documents, options := model.input(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	result, err := plan.Make(documents, options)
	if err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("manifests"), "Invalid manifests", err.Error())
		return
	}
	for _, warning := range result.Warnings {
		resp.Diagnostics.AddWarning(warning, "")
	}
	for _, failure := range result.Failures {
		resp.Diagnostics.AddError("A policy cannot be met", failure.Error())
	}
	model.output(result.Placements, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

func (m *planModel) input(problems *diag.Diagnostics) (documents []yaml.Document, options plan.Options) {
	namespace := func(attribute string, value types.String, fallback string) string {
		name := cmp.Or(value.ValueString(), fallback)
		if why := validation.IsDNS1123Label(name); len(why) > 0 {
			problems.AddAttributeError(path.Root(attribute), "Invalid "+attribute, why[0])
		}
		return name
	}
	options.Namespace = namespace("namespace", m.Namespace, corev1.NamespaceDefault)
	options.ClusterNamespace = namespace("cluster_namespace", m.ClusterNamespace, enroll.DefaultClusterNamespace)
	options.AllNamespaces = m.PropagateNamespaces.ValueBool()
	for n, text := range m.Manifests {
		at := path.Root("manifests").AtListIndex(n)
		read, err := yaml.ParseManifests(at.String(), strings.NewReader(text.ValueString()))
		if text.IsNull() {
			err = errors.New("a list cannot hold null")
		}
		if documents = append(documents, read...); err != nil {
			problems.AddAttributeError(at, "Invalid "+at.String(), err.Error())
		}
	}
	return documents, options
}

func (m *planModel) output(placements []plan.Placement, problems *diag.Diagnostics) {
	m.Placements, m.Secrets = make([]placementModel, len(placements)), map[string]string{}
	rendered := map[*unstructured.Unstructured]string{} // Many placements share an object.
	for n, placed := range placements {
		obj := placed.Object
		text, found := rendered[obj]
		if !found {
			text = render(obj, problems)
			rendered[obj] = text
		}
		p := placementModel{Cluster: placed.Cluster, APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), YAML: &text}
		if replicas, found, err := unstructured.NestedInt64(obj.Object, "spec", "replicas"); found && err == nil {
			p.Replicas = &replicas
		}
		if obj.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Secret") {
			p.YAML, m.Secrets[p.Cluster+"/"+p.Namespace+"/"+p.Name] = nil, text
		}
		m.Placements[n] = p
	}
}
