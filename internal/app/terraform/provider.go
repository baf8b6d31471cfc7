// Package terraform is the provider: data sources that render skein's kinds as YAML, and one that plans them. It contacts no cluster.
package terraform

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
)

// Serve answers the OpenTofu or Terraform that has started this process, until that is done with it.
func Serve() error {
	p, err := New()
	if err != nil {
		return err
	}
	return tf6server.Serve("skein/skein", providerserver.NewProtocol6(p))
}

type skein struct {
	sources []datasource.DataSource
}

// New derives a data source from each CRD that users write.
func New() (provider.Provider, error) {
	definitions, err := crds.Of(policy.SchemeGroupVersion.Group, search.SchemeGroupVersion.Group)
	p := &skein{sources: []datasource.DataSource{planSource{}}}
	for _, crd := range definitions {
		p.sources = append(p.sources, newManifestSource(crd))
	}
	return p, err
}

func (*skein) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "skein"
}

func (*skein) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "Renders and plans skein's policies, with no cluster.",
		Attributes: map[string]schema.Attribute{
			"offline": schema.BoolAttribute{Optional: true, Description: "Has no effect. It is accepted for those who come from the provider metio/k8s."},
		},
	}
}

func (*skein) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}

func (*skein) Resources(context.Context) []func() resource.Resource { return nil }

func (p *skein) DataSources(context.Context) (makers []func() datasource.DataSource) {
	for _, source := range p.sources {
		makers = append(makers, func() datasource.DataSource { return source })
	}
	return makers
}
