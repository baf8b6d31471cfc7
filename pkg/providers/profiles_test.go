package providers

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

const twoPlugins = `{"providers": [
	{"name": "first", "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "one", "provideClusterInfo": true,
		"args": ["own"], "env": [{"name": "B", "value": "own"}]}},
	{"name": "second", "execConfig": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "two", "args": null}}
]}`

func startProfiles(t *testing.T, file string) (*profiles, *recorder) {
	t.Helper()
	plugins, err := readProviderFile(write(t, filepath.Join(t.TempDir(), "providers.json"), file))
	require.NoError(t, err)
	r := newRecorder()
	ps := newProfiles(r, plugins)
	ps.start()
	return ps, r
}

// newProfile returns one that was created at the second born.
func newProfile(t *testing.T, key string, born int64, status string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("apiVersion: multicluster.x-k8s.io/v1alpha1\nkind: ClusterProfile\nstatus: "+status), obj))
	namespace, name, _ := strings.Cut(key, "/")
	obj.SetNamespace(namespace)
	obj.SetName(name)
	obj.SetUID(types.UID(key))
	obj.SetCreationTimestamp(metav1.NewTime(time.Unix(born, 0)))
	return obj
}

func at(host string) string {
	return fmt.Sprintf("{accessProviders: [{name: first, cluster: {server: 'https://%s.invalid'}}]}", host)
}

func ofMember(id string, obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj.SetLabels(map[string]string{memberLabel: id})
	return obj
}

func TestProfileNamesNoProgramFileArgumentOrVariableUnasked(t *testing.T) {
	const status = `{accessProviders: [{name: first, cluster: {server: "https://east.invalid", tls-server-name: api, extensions: [
		{name: client.authentication.k8s.io/exec, extension: {command: other}},
		{name: clusterprofiles.multicluster.x-k8s.io/exec/additional-args, extension: [hub]},
		{name: clusterprofiles.multicluster.x-k8s.io/exec/additional-envs, extension: {A: hub, B: hub}}]}}]}`
	type env = []clientcmdapi.ExecEnvVar
	for policies, want := range map[string]clientcmdapi.ExecConfig{
		``: {Args: []string{"own"}, Env: env{{Name: "B", Value: "own"}}},
		`"profileSourcedCLIArgsPolicy": "Ignore", "profileSourcedEnvVarsPolicy": "Ignore",`: {Args: []string{"own"}, Env: env{{Name: "B", Value: "own"}}},
		`"profileSourcedCLIArgsPolicy": "Append",`:                                          {Args: []string{"own", "hub"}, Env: env{{Name: "B", Value: "own"}}},
		`"profileSourcedEnvVarsPolicy": "AppendIfNotExists",`:                               {Args: []string{"own"}, Env: env{{Name: "A", Value: "hub"}, {Name: "B", Value: "own"}}},
		`"profileSourcedEnvVarsPolicy": "Replace",`:                                         {Args: []string{"own"}, Env: env{{Name: "A", Value: "hub"}, {Name: "B", Value: "hub"}}},
	} {
		ps, r := startProfiles(t, strings.Replace(twoPlugins, `"execConfig"`, policies+`"execConfig"`, 1))
		want.APIVersion, want.Command, want.ProvideClusterInfo, want.InteractiveMode = "client.authentication.k8s.io/v1", "one", true, "Never"
		want.Config = &runtime.Unknown{Raw: []byte(`{"command":"other"}`), ContentType: runtime.ContentTypeJSON}
		// The second cluster must not get the arguments of the first too.
		for _, name := range []string{"east", "west"} {
			ps.put(newProfile(t, "fleet/"+name, 1, status))
			require.Equal(t, &rest.Config{Host: "https://east.invalid", TLSClientConfig: rest.TLSClientConfig{ServerName: "api"}, ExecProvider: &want}, r.cluster(name).Config, policies)
		}
	}

	ps, r := startProfiles(t, twoPlugins)
	ps.put(newProfile(t, "fleet/east", 1, `{accessProviders: [{name: first, cluster: {server: "https://east.invalid", certificate-authority: ca.crt}}]}`))
	requireReason(t, r.cluster("east").Err, kubeconfig.ReasonUnsafe, "ClusterProfile fleet/east", "local file")
}

func TestProviderFilesFirstPluginThatIsOfferedWins(t *testing.T) {
	ps, r := startProfiles(t, twoPlugins)
	ps.put(newProfile(t, "fleet/east", 1, `{accessProviders: [{name: second, cluster: {server: "https://second.invalid"}}],
		credentialProviders: [{name: first, cluster: {server: "https://first.invalid"}}]}`))
	require.Equal(t, "https://first.invalid", r.cluster("east").Config.Host)
	ps.put(newProfile(t, "fleet/east", 1, `{accessProviders: [{name: second, cluster: {server: "https://new.invalid"}}],
		credentialProviders: [{name: second, cluster: {server: "https://old.invalid"}}]}`))
	require.Equal(t, []string{"https://new.invalid", "two"}, []string{r.cluster("east").Config.Host, r.cluster("east").Config.ExecProvider.Command})
}

func TestProfileWithNoUsableAccessProviderStays(t *testing.T) {
	ps, r := startProfiles(t, twoPlugins)
	for status, says := range map[string]string{"null": "has no access provider", "{accessProviders: [{name: other}]}": `["other"], and the provider file has ["first" "second"]`} {
		ps.put(newProfile(t, "fleet/east", 1, status))
		require.Equal(t, []string{"set east"}, r.take())
		requireReason(t, r.cluster("east").Err, ReasonNoAccessProvider, says)
	}
}

func TestProfileIsSetOnlyWhenItsClusterChanges(t *testing.T) {
	ps, r := startProfiles(t, twoPlugins)
	east := newProfile(t, "fleet/east", 1, at("east"))
	ps.put(east)
	ps.put(newProfile(t, "fleet/west", 1, at("west")))
	r.take()
	require.NoError(t, unstructured.SetNestedField(east.Object, "1.37", "status", "version", "kubernetes"))
	ps.put(east)
	require.Empty(t, r.take())
	east.SetLabels(map[string]string{"tier": "gold"})
	ps.put(east)
	require.Equal(t, []string{"set east"}, r.take())
	require.Equal(t, east.GetLabels(), r.cluster("east").Labels)
	require.Equal(t, east.GetUID(), r.cluster("east").Source.GetUID())

	long := strings.Repeat("a", 64)
	ps.put(newProfile(t, "fleet/"+long, 1, at("long")))
	require.Equal(t, []string{"set " + kubeconfig.DeriveName(long)}, r.take())
}

func TestOlderProfileKeepsTheName(t *testing.T) {
	ps, r := startProfiles(t, twoPlugins)
	older, newer := newProfile(t, "b/east", 1, "{}"), newProfile(t, "a/east", 2, at("newer"))
	ps.put(newer)
	ps.put(older)
	require.Equal(t, older.GetUID(), r.cluster("east").Source.GetUID(), "also while it cannot be used")
	requireReason(t, r.problem(), multicluster.ReasonNameConflict, "a/east", "older ClusterProfile b/east")
	r.take()

	ps.replace(client.ObjectKeyFromObject(newer), nil)
	require.Empty(t, r.take())
	require.NoError(t, r.problem())

	ps.put(newer)
	renamed := newer.DeepCopy()
	renamed.SetAnnotations(map[string]string{kubeconfig.NameAnnotation: "other"})
	ps.put(renamed)
	require.Equal(t, []string{"set other"}, r.take())
	require.NoError(t, r.problem())

	ps.put(newer)
	ps.replace(client.ObjectKeyFromObject(older), nil)
	require.Equal(t, []string{"remove other", "set east"}, r.take())
	require.Equal(t, "https://newer.invalid", r.cluster("east").Config.Host)
	require.NoError(t, r.problem())
}

func TestProfilesOfOneMemberAreOneCluster(t *testing.T) {
	ps, r := startProfiles(t, twoPlugins)
	ps.put(ofMember("1", newProfile(t, "a/east", 1, "{}")))
	ps.put(ofMember("1", newProfile(t, "b/east", 2, at("usable"))))
	require.Equal(t, "https://usable.invalid", r.cluster("east").Config.Host)
	require.NoError(t, r.problem())

	west := newProfile(t, "a/west", 3, at("west"))
	ps.put(west)
	r.take()
	ps.put(ofMember("1", west))
	require.Equal(t, []string{"set west"}, r.take(), "a mistyped label removes nothing")
	requireReason(t, r.cluster("west").Err, ReasonDuplicateProfile, `b/east, which is the cluster "east"`)

	ps.replace(types.NamespacedName{Namespace: "b", Name: "east"}, nil)
	require.NoError(t, r.cluster("west").Err)
}

func TestProviderFileErrorsNameTheFileAndTheCause(t *testing.T) {
	for _, c := range []struct{ from, to, says string }{
		{twoPlugins, "", "providers is missing"},
		{"\n]}", "", "line "},
		{`"second"`, `"first"`, `providers[1]: the name "first" is given twice`},
		{`"name": "second",`, "", "providers[1]: name is missing"},
		{`"command": "one",`, "", "providers[0]: execConfig.command is missing"},
		{`"command"`, `"comand"`, `unknown key "comand"`},
		{"k8s.io/v1beta1", "k8s.io/v1alpha1", "providers[1]: execConfig.apiVersion"},
		{`"execConfig"`, `"profileSourcedCLIArgsPolicy": "append", "execConfig"`, "must be Ignore or Append"},
		{`"execConfig"`, `"profileSourcedEnvVarsPolicy": "Append", "execConfig"`, "AppendIfNotExists or Replace"},
	} {
		path := write(t, filepath.Join(t.TempDir(), "providers.json"), strings.Replace(twoPlugins, c.from, c.to, 1))
		err := ClusterProfile(&rest.Config{}, ClusterProfileOptions{Namespaces: []string{"fleet"}, ProviderFile: path}).Run(t.Context(), newRecorder())
		require.ErrorContains(t, err, path+": ")
		require.ErrorContains(t, err, c.says)
	}
}

func TestClusterProfileChecksItsOptions(t *testing.T) {
	for says, opts := range map[string]ClusterProfileOptions{
		"Namespaces is required":   {ProviderFile: "absent"},
		"ProviderFile is required": {Namespaces: []string{""}},
		"not a namespace's name":   {Namespaces: []string{"a,b"}, ProviderFile: "absent"},
		"absent: no such file":     {Namespaces: []string{"a", ""}, ProviderFile: "absent"},
	} {
		require.ErrorContains(t, ClusterProfile(&rest.Config{}, opts).Run(t.Context(), newRecorder()), says)
	}
}
