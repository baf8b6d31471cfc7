package kubeconfig_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/pkg/kubeconfig"
)

func sampleOf(convention kubeconfig.Convention) sample {
	return samples()[slices.IndexFunc(samples(), func(s sample) bool { return s.convention == convention })]
}

// edited returns a skein Secret whose kubeconfig has these replacements.
func edited(t testing.TB, oldnew ...string) *corev1.Secret {
	t.Helper()
	secret := sampleOf(kubeconfig.Skein).secret(t)
	secret.Data["kubeconfig"] = []byte(strings.NewReplacer(oldnew...).Replace(string(cleanKubeconfig(t))))
	return secret
}

const tokenLine, serverNameLine = "token: " + token, "tls-server-name: api.east"

func TestInvalidKubeconfigs(t *testing.T) {
	const malformed, unsafe = kubeconfig.ReasonMalformed, kubeconfig.ReasonUnsafe
	for _, c := range []struct{ old, new, reason, text string }{
		// The files do not exist. Had they been opened, the error would say so.
		{tokenLine, "tokenFile: /absent", unsafe, "tokenFile would read"},
		{tokenLine, "client-certificate: /absent", unsafe, "client-certificate would read"},
		{tokenLine, "client-key: /absent", unsafe, "client-key would read"},
		{serverNameLine, "certificate-authority: /absent", unsafe, "certificate-authority would read"},
		{tokenLine, "auth-provider: {name: oidc}", unsafe, "InsecureAllowAuthProvider"},

		{"kind: Config", "kind: " + token, malformed, "its kind Config"},
		{token, "REDACTED", malformed, "--raw"},
		{serverNameLine, "certificate-authority-data: DATA+OMITTED", malformed, "blanked out"},
		{"kind: Config", "kind: Config\nkind: Config", malformed, "repeats a key"},
		{"current-context: east", "current-context: west", malformed, `no context "west"`},
		{"cluster: east, user", "cluster: west, user", malformed, `the cluster "west"`},
		{"user: hub}", "user: nobody}", malformed, `the user "nobody"`},
		{server, `""`, malformed, "server is missing"},
		{server, "ftp://east", malformed, "server is missing or unusable"},
		{server, "https://me:" + token + "@east", malformed, "no password"},
		{serverNameLine, "proxy-url: ftp://me:" + token + "@proxy", malformed, "proxy-url"},
		{serverNameLine, "certificate-authority-data: '!" + token + "'", malformed, "base64"},
		{serverNameLine, "certificate-authority-data: bm8=", malformed, "TLS settings"},
		{tokenLine, "token: [" + token + "]", malformed, "wrong type"},
		{tokenLine, "{token: " + token + ", username: me, password: " + token + "}", malformed, "more than one authentication method"},
	} {
		t.Run(c.text, func(t *testing.T) {
			requireError(t, readOne(t, edited(t, c.old, c.new), kubeconfig.Options{}), c.reason, c.text)
		})
	}
}

func TestOnlyTheCurrentContextCounts(t *testing.T) {
	more := []string{"contexts:", "contexts:\n  - {name: other, context: {cluster: east, user: other}}", "users:", "users:\n  - {name: other, user: {tokenFile: /absent}}"}
	cluster := readOne(t, edited(t, more...), kubeconfig.Options{})
	require.NoError(t, cluster.Err)
	require.True(t, cluster.SameConfig(readOne(t, edited(t), kubeconfig.Options{})))

	ambiguous := edited(t, append(more, "current-context: east", "")...)
	requireError(t, readOne(t, ambiguous, kubeconfig.Options{}), kubeconfig.ReasonMalformed, "2 contexts and no current-context")
}

func TestWhatKubectlTakesInOtherContextsIsTaken(t *testing.T) {
	want := readOne(t, edited(t), kubeconfig.Options{})
	for name, oldnew := range map[string][]string{
		"a blanked token":  {"users:", "users:\n  - {name: other, user: {token: REDACTED, client-key-data: DATA+OMITTED}}"},
		"a blanked CA":     {"clusters:", "clusters:\n  - {name: other, cluster: {certificate-authority-data: DATA+OMITTED}}"},
		"a name":           {"contexts:", "contexts:\n  - {name: REDACTED}"},
		"a merge key":      {"contexts:", "contexts:\n  - {name: a, context: &a {cluster: east, user: hub}}\n  - {name: b, context: {<<: *a, user: other}}"},
		"a repeated field": {"users:", "users:\n  - {name: other, user: {token: a, token: b}}"},
		"a merge in use":   {tokenLine, "{<<: {token: old}, " + tokenLine + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			secret := edited(t, oldnew...)
			_, err := clientcmd.Load(secret.Data["kubeconfig"])
			require.NoError(t, err, "kubectl must take it")
			got := readOne(t, secret, kubeconfig.Options{})
			require.NoError(t, got.Err)
			require.True(t, got.SameConfig(want))
		})
	}
}

func TestTokenStatesItsLifetime(t *testing.T) {
	for claims, want := range map[string][2]time.Time{
		`{"iat":100,"exp":200}`: {time.Unix(100, 0), time.Unix(200, 0)},
		`{"exp":200}`:           {{}, time.Unix(200, 0)},
		`{"iat":100}`:           {},
		`no JSON`:               {},
	} {
		cluster := readOne(t, edited(t, token, "e30."+base64.RawURLEncoding.EncodeToString([]byte(claims))+".x"), kubeconfig.Options{})
		require.Equal(t, want, [2]time.Time{cluster.Issued, cluster.Expires}, claims)
	}
}

func TestIstioKeysFailApart(t *testing.T) {
	istio := sampleOf(kubeconfig.Istio)
	secret := istio.secret(t)
	secret.Data["west"], secret.Data["North_1"] = []byte("{"), secret.Data["east"]
	secret.Annotations = map[string]string{kubeconfig.NameAnnotation: "for-one-cluster-only"}
	clusters, err := kubeconfig.Read(secret, istio.options())
	require.NoError(t, err)
	require.Len(t, clusters, 3)
	require.Regexp(t, "^north-1-[0-9a-f]{8}$", clusters[0].Name)
	require.NoError(t, clusters[0].Err)
	require.Equal(t, "east", clusters[1].Name)
	require.NoError(t, clusters[1].Err)
	requireError(t, clusters[2], kubeconfig.ReasonMalformed, "not valid")
}

func TestIstioConfigSecretHasItsRealNameOrNone(t *testing.T) {
	istio := sampleOf(kubeconfig.Istio)
	secret := istio.secret(t)
	secret.Data = map[string][]byte{"config": secret.Data["east"]}
	require.Equal(t, "config", readOne(t, secret, istio.options()).Name, "a remote Secret may be of a cluster with this name")

	secret.Name, secret.Annotations = "istio-kubeconfig", map[string]string{"networking.istio.io/cluster": "north"}
	kubeconfig.Trim(secret, istio.options())
	cluster := readOne(t, secret, istio.options())
	require.NoError(t, cluster.Err)
	require.Equal(t, "north", cluster.Name)

	secret.Annotations = nil
	cluster = readOne(t, secret, istio.options())
	require.Empty(t, cluster.Name)
	requireError(t, cluster, kubeconfig.ReasonInvalidName, kubeconfig.NameAnnotation)
}

// These names end up in labels and Placements, so they must never change.
func TestArgoCDNamesAreDerived(t *testing.T) {
	argo := sampleOf(kubeconfig.ArgoCD)
	for given, want := range map[string]string{
		"arn:aws:eks:eu-west-1:123456789012:cluster/prod":                          "arn-aws-eks-eu-west-1-123456789012-cluster-prod-1818eed8",
		"arn:aws:eks:ap-southeast-2:123456789012:cluster/payments-production-blue": "theast-2-123456789012-cluster-payments-production-blue-07745140",
		"gke_p_z_c":  "gke-p-z-c-daba09dd",
		"gke_p-z_c":  "gke-p-z-c-d0b37a70",
		"My Cluster": "my-cluster-ca155ce4",
		"東京":         "130016b2",
		"gke-p.z":    "gke-p.z",
	} {
		secret := argo.secret(t)
		secret.Data["name"] = []byte(given)
		cluster := readOne(t, secret, argo.options())
		require.NoError(t, cluster.Err, given)
		require.Equal(t, want, cluster.Name)
	}
}

func TestArgoCDNeedsNoConfig(t *testing.T) {
	argo := sampleOf(kubeconfig.ArgoCD)
	secret := argo.secret(t)
	secret.Data["config"] = nil
	require.NoError(t, readOne(t, secret, argo.options()).Err)
	delete(secret.Data, "config")
	cluster := readOne(t, secret, argo.options())
	require.NoError(t, cluster.Err)
	require.Equal(t, server, cluster.Config.Host)
}

func TestClusterAPICertificatesAreNoClusters(t *testing.T) {
	capi := sampleOf(kubeconfig.ClusterAPI)
	secret := capi.secret(t)
	secret.Name = "east-ca"
	clusters, err := kubeconfig.Read(secret, capi.options())
	require.NoError(t, err)
	require.Empty(t, clusters)
	kubeconfig.Trim(secret, capi.options())
	require.Empty(t, secret.Data)
}

func TestArgoCD(t *testing.T) {
	argo := sampleOf(kubeconfig.ArgoCD)
	with := func(opts kubeconfig.Options, pairs ...string) kubeconfig.Cluster {
		secret := argo.secret(t)
		for pair := range slices.Chunk(pairs, 2) {
			secret.Data[pair[0]] = []byte(pair[1])
		}
		kubeconfig.Trim(secret, opts)
		return readOne(t, secret, opts)
	}
	safe, lax := argo.options(), argo.options()
	lax.InsecureAllowExec = true

	require.Equal(t, "any-name", with(safe, "name", "").Name)
	require.Equal(t, "any-name", with(safe, "name", server).Name)
	require.Equal(t, []string{"a", "b"}, with(safe, "namespaces", "b,a").Namespaces)
	require.Equal(t, "me", with(safe, "config", `{"username":"me","password":"x"}`).Config.Username)
	requireError(t, with(safe, "server", ""), kubeconfig.ReasonMissingKey, `"server"`)
	requireError(t, with(safe, "server", "https://kubernetes.default.svc", "config", "{}"), kubeconfig.ReasonUnsafe, "InsecureAllowFiles")

	const everything = `{"bearerToken":"x","execProviderConfig":{"command":"other"},"awsAuthConfig":{"clusterName":"c","roleARN":"r"}}`
	requireError(t, with(safe, "config", everything), kubeconfig.ReasonUnsafe, "InsecureAllowExec")
	aws := with(lax, "config", everything).Config
	require.Empty(t, aws.BearerToken)
	require.Equal(t, "argocd-k8s-auth", aws.ExecProvider.Command)
	require.Equal(t, []string{"aws", "--cluster-name", "c", "--role-arn", "r"}, aws.ExecProvider.Args)
	require.NotNil(t, with(lax, "config", `{"execProviderConfig":{"command":"c","apiVersion":"v","config":{"audience":"a"}}}`).Config.ExecProvider.Config)
}

func FuzzRead(f *testing.F) {
	for n, s := range samples() {
		f.Add(uint8(n), s.secret(f).Data[s.key])
	}
	f.Fuzz(func(t *testing.T, n uint8, data []byte) {
		s := samples()[int(n)%len(samples())]
		secret := s.secret(t)
		secret.Data[s.key] = data
		cluster := readOne(t, secret, s.options())
		require.NotEqual(t, cluster.Err == nil, cluster.Config == nil)
		if config := cluster.Config; config != nil {
			require.Empty(t, config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile)
			require.Nil(t, config.ExecProvider)
			require.Nil(t, config.AuthProvider)
		}
	})
}
