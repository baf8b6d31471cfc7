package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/fleettest"
)

func TestListShowsEveryClusterAndWritesNothing(t *testing.T) {
	d := newDesk(t)
	out, said := d.ok("cluster", "list")
	require.Empty(t, out)
	require.Contains(t, said, "No clusters")
	out, _ = d.ok("cluster", "list", "-o", "json")
	require.JSONEq(t, `{"items": []}`, out)

	d.register("up", d.east)
	d.register("down", d.west)
	d.west.Cut()
	d.must(d.fleet.Hub.Client().Create(d.ctx, &corev1.Secret{ObjectMeta: d.meta("keyless"), Type: "solo.io/kubeconfig"}))
	d.must(d.fleet.Hub.Client().Create(d.ctx, &corev1.Secret{ObjectMeta: d.meta(strings.Repeat("x", 64)), Type: "solo.io/kubeconfig"}))
	out, _ = d.ok("cluster", "list")
	require.Regexp(t, `^NAME +STATE +REASON +VERSION +AGE
down +Disconnected +Unreachable +- +\w+
keyless +Invalid +MissingKey +- +\w+
up +Ready +Connected +v1\.\d+\S* +\w+
x+ +Rejected +InvalidClusterName +- +-
$`, out)

	out, _ = d.ok("cluster", "list", "-o", "wide")
	require.Contains(t, out, `has no key "kubeconfig"`)
	var listing struct {
		Items []struct{ Name, Server string }
	}
	out, _ = d.ok("cluster", "list", "-o", "yaml")
	d.must(yaml.Unmarshal([]byte(out), &listing))
	require.Equal(t, d.west.ProxyConfig().Host, listing.Items[0].Server)

	var events corev1.EventList
	d.must(d.fleet.Hub.Client().List(d.ctx, &events, client.InNamespace(d.fleet.Namespace)))
	require.Empty(t, events.Items)

	d.fleet.Hub.Cut()
	d.fails("leads to "+d.fleet.Hub.ProxyConfig().Host, "cluster", "list")
}

func TestWatchFollowsTheFleetThroughAnOutage(t *testing.T) {
	d := newDesk(t)
	d.register("east", d.east)
	first, second := &corev1.ConfigMap{ObjectMeta: d.meta("first")}, &corev1.ConfigMap{ObjectMeta: d.meta("second")}
	d.must(d.east.Client().Create(d.ctx, first))
	table := d.start("watch", "cm", "-n", d.fleet.Namespace)
	lines := d.start("watch", "ConfigMap", "-n", d.fleet.Namespace, "-l", "shown", "--clusters", "east", "-o", "json")
	table.Stdout.Await(t, `^CLUSTER +EVENT +NAMESPACE +NAME\neast +ADDED +\S+ +first\n$`)

	first.Labels, second.Labels = map[string]string{"shown": "yes"}, map[string]string{"shown": "yes"}
	d.must(d.east.Client().Update(d.ctx, first))
	table.Stdout.Await(t, `east +MODIFIED +\S+ +first`)
	lines.Stdout.Await(t, "ADDED")

	d.east.Cut()
	table.Stderr.Await(t, "east is Disconnected")
	d.must(d.east.Client().Delete(d.ctx, first))
	d.register("west", d.west)
	d.must(d.west.Client().Create(d.ctx, second))
	table.Stdout.Await(t, `west +ADDED +\S+ +second`)
	d.east.Heal()
	table.Stdout.Await(t, `east +DELETED +\S+ +first`)
	table.Stderr.Await(t, "east is Ready")
	lines.Stdout.Await(t, "DELETED")
	table.Interrupt()
	lines.Interrupt()

	var got []string
	for line := range strings.Lines(lines.Stdout.String()) {
		var event struct {
			Cluster, Type string
			Object        corev1.ConfigMap
		}
		d.must(json.Unmarshal([]byte(line), &event))
		got = append(got, event.Cluster+" "+event.Type+" "+event.Object.Kind+" "+event.Object.Name)
	}
	require.Equal(t, []string{"east ADDED ConfigMap first", "east DELETED ConfigMap first"}, got)
}

func TestWatchFindsAKindThatOnlyAMemberServes(t *testing.T) {
	d := newDesk(t)
	group := d.name + ".example.com"
	d.must(d.west.InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: "gadgets." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "gadgets", Kind: "Gadget"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
	}}}))
	d.must(d.west.Client().Create(d.ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": group + "/v1", "kind": "Gadget", "metadata": map[string]any{"name": "one"},
	}}))
	d.register("east", d.east)
	d.register("west", d.west)

	watch := d.start("watch", "gadgets."+group)
	watch.Stdout.Await(t, `west +ADDED +- +one`)
	watch.Stderr.Await(t, "east is Degraded.*does not serve")
	watch.Interrupt()
	d.fails(`a resource called "gizmos"`, "watch", "gizmos")
	d.fails(`"deplomyent"; did you mean deployment?`, "watch", "deplomyent")
	d.fails(`"gadgts"; did you mean gadgets`, "watch", "gadgts")
	d.fails(`cluster "north"`, "watch", "services", "--clusters", "north")
	d.fails("did you mean east", "watch", "services", "--clusters", "esat")
}

func TestUsageErrorsNameTheCause(t *testing.T) {
	d := newDesk(t)
	d.fails("did you mean skein cluster join?", "cluster", "joim")
	d.fails("offers no watch", "watch", "componentstatuses")
	d.fails("usage: skein cluster join NAME", "cluster", "join")
	d.fails("--member-kubeconfig is required", "cluster", "join", "east")
	d.fails("absent: open", "cluster", "list", "--kubeconfig", "absent")
	d.fails(`"absent"`, "cluster", "list", "--context", "absent")
	d.fails("one of json, yaml, wide", "cluster", "list", "-o", "xml")
	d.fails(`unknown Secret convention "flux"`, "cluster", "list", "--secret-conventions", "flux")
	d.fails("--selector", "watch", "pods", "-l", "a b")
	d.fails(`no controller "mesh"`, "hub", "--controllers", "cluster,mesh")
	d.fails("no effect without --controllers search", "hub", "--search-url", "https://search.example.com")
	d.fails("say where callers reach it with --search-url", "hub", "--controllers", "search", "--search-bind-address", ":8443")
	d.fails("--search-url: it must be an https URL", "hub", "--controllers", "search", "--search-url", "http://search.example.com")
	d.fails("needs a --search-bind-address with a fixed port", "hub", "--controllers", "search", "--search-advertise-address", "::1")
	d.fails("--search-cert-dir: open", "hub", "--controllers", "search", "--search-cert-dir", t.TempDir())
	d.fails("--members", "dev", "up", "--members", "../east", "--dir", d.dir)
	d.fails("was not written by skein dev up", "dev", "up", "--dir", d.dir)
	require.FileExists(t, d.path(d.fleet.Hub))

	content, err := os.ReadFile(d.path(d.east))
	d.must(err)
	withPassword := filepath.Join(d.dir, "password")
	d.must(os.WriteFile(withPassword, []byte(strings.Replace(string(content), "https://", "https://me:client-key@", 1)), 0o600))
	for _, slip := range []string{string(content), withPassword} {
		p := d.start("cluster", "join", "east", "--member-kubeconfig", slip)
		require.Equal(t, 1, p.Wait())
		require.NotContains(t, p.Stderr.String(), "client-key")
	}

	homeless := startSkein(t, nil, "cluster", "list")
	require.Equal(t, 1, homeless.Wait())
	require.Contains(t, homeless.Stderr.String(), "no hub is configured")
}

func TestCRDsPrintsWhatIsDeployed(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../../deploy/crds/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	var want []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		want = append(want, data...)
	}
	p := startSkein(t, nil, "crds")
	require.Zero(t, p.Wait())
	require.Equal(t, string(want), p.Stdout.String())
}
