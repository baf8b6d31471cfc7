package kubeconfig_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/kubeconfig"
)

const (
	server = "https://east.example.invalid:6443"
	token  = "hush-hush"
)

// sample is a Secret as the convention's own tool writes it, for the cluster east.
type sample struct {
	convention kubeconfig.Convention
	manifest   string
	key        string // that holds the credentials
}

func samples() []sample {
	return []sample{
		{kubeconfig.Skein, `metadata: {name: east, labels: {skein.dev/cluster: "true"}}`, "kubeconfig"},
		{kubeconfig.SKV2, `{metadata: {name: east}, type: solo.io/kubeconfig}`, "kubeconfig"},
		{kubeconfig.Istio, `metadata: {name: istio-remote-secret-east, labels: {istio/multiCluster: "true"}}`, "east"},
		{kubeconfig.ClusterAPI, `{metadata: {name: east-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: east}}, type: cluster.x-k8s.io/secret}`, "value"},
		{kubeconfig.MulticlusterRuntime, `metadata: {name: east, labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true"}}`, "kubeconfig"},
		{kubeconfig.ArgoCD, `{metadata: {name: any-name, labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {name: east, server: "` + server + `/",
			config: '{"bearerToken": "` + token + `",` + "\n\n" + `"tlsClientConfig": {"serverName": "api.east"}}'}}`, "config"},
	}
}

func cleanKubeconfig(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/kubeconfig.yaml")
	require.NoError(t, err)
	return data
}

func (s sample) secret(t testing.TB) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{Data: map[string][]byte{s.key: cleanKubeconfig(t)}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(s.manifest, "\t", " ")), secret))
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	return secret
}

func (s sample) options() kubeconfig.Options {
	return kubeconfig.Options{Conventions: []kubeconfig.Convention{s.convention}}
}

func readOne(t testing.TB, secret *corev1.Secret, opts kubeconfig.Options) kubeconfig.Cluster {
	t.Helper()
	clusters, err := kubeconfig.Read(secret, opts)
	require.NoError(t, err)
	require.Len(t, clusters, 1)
	return clusters[0]
}

func requireError(t testing.TB, cluster kubeconfig.Cluster, reason, text string) {
	t.Helper()
	require.ErrorContains(t, cluster.Err, text)
	var problem *kubeconfig.Error
	require.ErrorAs(t, cluster.Err, &problem)
	require.Equal(t, reason, problem.Reason, cluster.Err)
	require.Contains(t, cluster.Err.Error(), "; ", "a remedy follows the cause")
	require.NotContains(t, cluster.Err.Error(), token)
	require.Nil(t, cluster.Config)
}

func TestConformance(t *testing.T) {
	require.Len(t, samples(), len(kubeconfig.Conventions()))
	for _, s := range samples() {
		for name, check := range map[string]func(*testing.T){
			"reads":                       s.reads,
			"is selected only by its own": s.isSelected,
			"reads files as saved":        s.readsAsSaved,
			"names each problem":          s.namesProblems,
			"round trips":                 s.roundTrips,
			"refuses programs":            s.refusesPrograms,
			"trims":                       s.trims,
			"takes annotations":           s.takesAnnotations,
		} {
			t.Run(string(s.convention)+"/"+name, check)
		}
	}
}

func (s sample) reads(t *testing.T) {
	cluster := readOne(t, s.secret(t), s.options())
	require.NoError(t, cluster.Err)
	require.Equal(t, "east", cluster.Name)
	require.Equal(t, &rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{ServerName: "api.east"}}, cluster.Config)
}

func (s sample) isSelected(t *testing.T) {
	secret := s.secret(t)
	for _, other := range samples() {
		own := other.convention == s.convention
		clusters, err := kubeconfig.Read(secret, other.options())
		require.NoError(t, err)
		require.Equal(t, own, len(clusters) > 0, other.convention)

		byLabel, byField, err := other.convention.Selectors()
		require.NoError(t, err)
		require.Equal(t, own, byLabel.Matches(labels.Set(secret.Labels)) && byField.Matches(fields.Set{"type": string(secret.Type)}), other.convention)
	}
	byDefault, err := kubeconfig.Read(secret, kubeconfig.Options{})
	require.NoError(t, err)
	require.Equal(t, s.convention == kubeconfig.Skein || s.convention == kubeconfig.SKV2, len(byDefault) > 0)
}

func (s sample) readsAsSaved(t *testing.T) {
	secret := s.secret(t)
	clean, want := secret.Data[s.key], readOne(t, secret, s.options())
	asJSON, err := yaml.YAMLToJSON(clean)
	require.NoError(t, err)
	var tabbed bytes.Buffer
	require.NoError(t, json.Indent(&tabbed, bytes.ReplaceAll(asJSON, []byte("/"), []byte(`\/`)), "", "\t"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	require.NoError(t, err)

	for name, saved := range map[string]string{
		"BOM":                "\uFEFF" + string(clean),
		"UTF-16":             string(utf16),
		"CRLF":               strings.ReplaceAll("---\n"+string(clean), "\n", "\r\n"),
		"JSON":               string(asJSON),
		"JSON with tabs":     "\uFEFF" + tabbed.String(),
		"empty documents":    "---\n# nothing\n---\n" + string(clean) + "\n---\n\n",
		"no last newline":    strings.TrimSpace(string(clean)),
		"no current-context": strings.Replace(string(clean), "current-context: east\n", "", 1),
		"a token in a block": strings.Replace(string(clean), "token: ", "token: |\n        ", 1),
	} {
		secret.Data[s.key] = []byte(saved)
		got := readOne(t, secret, s.options())
		require.NoError(t, got.Err, name)
		require.Equal(t, want.Config, got.Config, name)
		require.True(t, got.SameConfig(want), name)
	}

	secret.Data[s.key] = bytes.ReplaceAll(clean, []byte(token), []byte("another"))
	require.False(t, readOne(t, secret, s.options()).SameConfig(want))
}

func (s sample) namesProblems(t *testing.T) {
	clean := string(s.secret(t).Data[s.key])
	for _, c := range []struct{ data, reason, text string }{
		{"\n", kubeconfig.ReasonEmpty, "empty"},
		{"# " + token + "\n---\n", kubeconfig.ReasonEmpty, "empty"},
		{"a: b\n\tc: " + token, kubeconfig.ReasonMalformed, "line 2"},
		{"a: *" + token, kubeconfig.ReasonMalformed, "not valid YAML"},
		{"{[" + token + "]: 1}", kubeconfig.ReasonMalformed, "not valid YAML"},
		{token, kubeconfig.ReasonMalformed, "not a"},
		{"\x00\xff\xfe" + token, kubeconfig.ReasonMalformed, "not valid YAML"},
		{strings.Repeat("[", 100_000), kubeconfig.ReasonMalformed, "not valid YAML"},
		{clean + "\n---\n" + clean, kubeconfig.ReasonMalformed, "more than one"},
		{"a: &a " + strings.Repeat(token, 11_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]", kubeconfig.ReasonOversized, "aliases that expand"},
		{strings.Repeat(`{"`+token+`":`, 9000) + "1" + strings.Repeat("}", 9000), kubeconfig.ReasonOversized, "levels deep"},
		{clean + strings.Repeat(" ", 512<<10), kubeconfig.ReasonOversized, "limit"},
	} {
		secret := s.secret(t)
		secret.Data[s.key] = []byte(c.data)
		cluster := readOne(t, secret, s.options())
		requireError(t, cluster, c.reason, c.text)
		require.Equal(t, "east", cluster.Name)
	}
	secret := s.secret(t)
	delete(secret.Data, s.key)
	delete(secret.Data, "server") // Argo CD needs only this one.
	requireError(t, readOne(t, secret, s.options()), kubeconfig.ReasonMissingKey, "key")
}

func (s sample) roundTrips(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("east", nil, nil)
	require.NoError(t, err)
	dir := t.TempDir()
	file := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	proxy := &url.URL{Scheme: "socks5", Host: "proxy.example.invalid:1080"}
	written, err := kubeconfig.FromRESTConfig("mine", &rest.Config{
		Host: "east.example.invalid:6443", BearerTokenFile: file("token", []byte(token+"\n")), Proxy: http.ProxyURL(proxy), DisableCompression: true,
		TLSClientConfig: rest.TLSClientConfig{CAFile: file("ca", certificate), CertData: certificate, KeyFile: file("key", key)},
	})
	require.NoError(t, err)
	written.AuthInfos["admin"] = &clientcmdapi.AuthInfo{Username: "somebody-else"}
	before := written.DeepCopy()

	secret, err := kubeconfig.ToSecret(s.convention, "fleet", "east", written)
	require.NoError(t, err)
	require.Equal(t, before, written)
	require.Equal(t, "fleet", secret.Namespace)
	require.Equal(t, s.secret(t).Labels, secret.Labels)
	require.NotContains(t, string(secret.Data[s.key]), "somebody-else")

	cluster := readOne(t, secret, s.options())
	require.NoError(t, cluster.Err)
	require.Equal(t, "east", cluster.Name)
	require.False(t, cluster.Expires.IsZero())
	gotProxy, err := cluster.Config.Proxy(nil)
	require.NoError(t, err)
	require.Equal(t, proxy, gotProxy)
	cluster.Config.Proxy = nil
	require.Equal(t, &rest.Config{
		Host: server, BearerToken: token, DisableCompression: true,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate, CertData: certificate, KeyData: key},
	}, cluster.Config)

	_, err = kubeconfig.ToSecret(s.convention, "fleet", "Not A Name", written)
	require.ErrorContains(t, err, "cannot name a cluster")
}

func (s sample) refusesPrograms(t *testing.T) {
	exec := &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "helper", Args: []string{"a"},
		Env: []clientcmdapi.ExecEnvVar{{Name: "K", Value: token}}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	file, err := kubeconfig.FromRESTConfig("east", &rest.Config{Host: server, ExecProvider: exec})
	require.NoError(t, err)
	secret, err := kubeconfig.ToSecret(s.convention, "fleet", "east", file)
	require.NoError(t, err)

	opts := s.options()
	opts.InsecureAllowFiles, opts.InsecureAllowAuthProvider = true, true
	requireError(t, readOne(t, secret, opts), kubeconfig.ReasonUnsafe, "InsecureAllowExec")
	opts.InsecureAllowExec = true
	require.Equal(t, exec, readOne(t, secret, opts).Config.ExecProvider)
}

func (s sample) trims(t *testing.T) {
	secret := s.secret(t)
	want := secret.DeepCopy()
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: token, kubeconfig.NameAnnotation: "kept"}
	if s.convention != kubeconfig.Istio { // To Istio, every key is a cluster.
		secret.Data["tls.key"] = []byte(token)
	}
	kubeconfig.Trim(secret, s.options())
	want.Annotations = map[string]string{kubeconfig.NameAnnotation: "kept"}
	require.Equal(t, want, secret)
}

func (s sample) takesAnnotations(t *testing.T) {
	secret := s.secret(t)
	secret.Annotations = map[string]string{kubeconfig.NameAnnotation: "renamed", kubeconfig.NamespacesAnnotation: "b, a,,b"}
	cluster := readOne(t, secret, s.options())
	require.Equal(t, "renamed", cluster.Name)
	require.Equal(t, []string{"a", "b"}, cluster.Namespaces)

	secret.Annotations[kubeconfig.NamespacesAnnotation] = "a b"
	requireError(t, readOne(t, secret, s.options()), kubeconfig.ReasonMalformed, `"a b"`)
	for _, name := range []string{"", "East", "a_b", "-a", strings.Repeat("a", 64)} {
		secret.Annotations[kubeconfig.NameAnnotation] = name
		cluster := readOne(t, secret, s.options())
		requireError(t, cluster, kubeconfig.ReasonInvalidName, "cannot name a cluster")
		require.Empty(t, cluster.Name)
	}
}
