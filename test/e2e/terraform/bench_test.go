package terraform_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/terraform"
	"github.com/skein/skein/test/internal/process"
	"github.com/skein/skein/test/internal/tofu"
)

// hollow has the provider's schemas, and data sources that neither check nor render.
type hollow struct{ provider.Provider }
type hollowSource struct{ datasource.DataSource }

func (hollowSource) Read(context.Context, datasource.ReadRequest, *datasource.ReadResponse) {}

func (h hollow) DataSources(ctx context.Context) (makers []func() datasource.DataSource) {
	for _, source := range h.Provider.DataSources(ctx) {
		makers = append(makers, func() datasource.DataSource { return hollowSource{source()} })
	}
	return makers
}

func serveHollow() error {
	whole, err := terraform.New()
	if err != nil {
		return err
	}
	return tf6server.Serve("skein/skein", providerserver.NewProtocol6(hollow{whole}))
}

// BenchmarkPlan gives the medians of tofu plan over 100 data sources: skein's, hollow ones, and ones with no attributes.
func BenchmarkPlan(b *testing.B) {
	hollowDir, idleDir := b.TempDir(), b.TempDir()
	self, err := os.ReadFile(os.Args[0])
	require.NoError(b, err)
	require.NoError(b, os.WriteFile(filepath.Join(hollowDir, tofu.Provider), self, 0o700))
	require.NoError(b, process.Build(b.Context(), ".", "./idle", filepath.Join(idleDir, tofu.Provider)))

	var policies, nothings strings.Builder
	for n := range 100 {
		policies.WriteString(manifest("propagation_policy", fmt.Sprint("p", n), fmt.Sprintf(`name = "p%d", namespace = "web"`, n),
			deployments+`, propagate_deps = false, placement = {cluster_affinity = {cluster_names = ["west", "east"]}}`))
		fmt.Fprintf(&nothings, "data \"skein_nothing\" \"p%d\" {}\noutput \"p%[1]d\" { value = data.skein_nothing.p%[1]d }\n", n)
	}
	modules := map[string]module{
		"skein": newModule(b, built, policies.String()), "hollow": newModule(b, hollowDir, policies.String()), "empty": newModule(b, idleDir, nothings.String()),
	}
	times := map[string][]float64{}
	for b.Loop() {
		for name, m := range modules {
			began := time.Now()
			stdout, code := m.run("plan")
			times[name] = append(times[name], time.Since(began).Seconds()*1000)
			require.Zero(b, code, stdout)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, each := range times {
		slices.Sort(each)
		b.ReportMetric(each[len(each)/2], name+"-ms")
	}
}
