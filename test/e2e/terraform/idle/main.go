// Command idle is the least that a provider can be: one data source, skein_nothing, with no attributes.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

func main() {
	if err := tf6server.Serve("skein/skein", providerserver.NewProtocol6(idle{})); err != nil {
		log.Fatal(err)
	}
}

type idle struct{}

func (idle) Metadata(context.Context, provider.MetadataRequest, *provider.MetadataResponse)    {}
func (idle) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (idle) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (idle) Resources(context.Context) []func() resource.Resource                              { return nil }
func (idle) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return nothing{} }}
}

type nothing struct{}

func (nothing) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "skein_nothing"
}
func (nothing) Schema(context.Context, datasource.SchemaRequest, *datasource.SchemaResponse) {}
func (nothing) Read(context.Context, datasource.ReadRequest, *datasource.ReadResponse)       {}
