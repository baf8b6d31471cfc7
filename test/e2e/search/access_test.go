package search_test

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
)

// account returns the configuration of a ServiceAccount on the hub that has the rules in the test's namespace.
func (r *fixture) account(rules string) *rest.Config {
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: $ns, name: caller}}"
	r.hub.apply(account,
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $ns, name: caller}, rules: ["+rules+"]}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: $ns, name: caller},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: caller}, subjects: [{kind: ServiceAccount, namespace: $ns, name: caller}]}`)
	request := r.read("{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, metadata: {name: caller}}")
	require.NoError(r, r.hub.Client().SubResource("token").Create(r.Context(), r.read(account), request))
	issued, err := json.Marshal(request)
	require.NoError(r, err)
	var token authenticationv1.TokenRequest
	require.NoError(r, json.Unmarshal(issued, &token))
	config := rest.AnonymousClientConfig(r.hub.Config())
	config.BearerToken = token.Status.Token
	return config
}

func TestCallersNeedTheHubsPermissionForEachResourceAndNamespace(t *testing.T) {
	r := newParallelFixture(t)
	r.populate()
	r.east.apply(namespace("$ns-b"), configMap("$ns", "open"), configMap("$ns", "closed"), configMap("$ns-b", "open"))
	r.register("more", "$ours", kinds("v1 ConfigMap $ns", "v1 ConfigMap $ns-b", "v1 Namespace")).ready()
	caller := r.account("{apiGroups: [apps], resources: [deployments], verbs: [list]}, {apiGroups: [''], resources: [configmaps], resourceNames: [open], verbs: [get, list]}, {apiGroups: [''], resources: [namespaces], verbs: [get, list]}")

	for path, want := range map[string][]string{
		deployments + "?labelSelector=app%3Dweb":                               {"east/web", "west/web"},
		"/api/v1/namespaces/$ns/configmaps/open":                               {"east/open"},
		"/api/v1/namespaces/$ns/configmaps?fieldSelector=metadata.name%3Dopen": {"east/open"},
		"/api/v1/namespaces/$ns?cluster=$east":                                 {"east/$ns"},
		deployments + "?fieldSelector=metadata.namespace%3D$ns-b":              {},
	} {
		await.That(t, func(c *assert.CollectT) {
			page, err := r.get(c, caller, path)
			require.NoError(c, err, path)
			assert.Equal(c, want, r.names(c, page), path)
		})
	}
	for _, path := range []string{
		deployments + "?watch=true", deployments + "/web", "/apis/apps/v1/deployments", "/apis/apps/v1/deployments?fieldSelector=metadata.namespace%3D$ns",
		"/api/v1/namespaces/$ns/configmaps", "/api/v1/namespaces/$ns/configmaps/closed", "/api/v1/namespaces/$ns/configmaps/open?watch=true",
		"/api/v1/namespaces/$ns-b/configmaps/open", "/api/v1/namespaces", "/api/v1/namespaces/$ns/limitranges",
	} {
		_, err := r.get(t, caller, path)
		assert.True(t, apierrors.IsForbidden(err), "%s: %v", path, err)
	}

	for _, path := range []string{"/api/v1/namespaces/$ns/namespaces", "/api/v1/namespaces/$ns/namespaces/$ns-b"} {
		_, err := r.get(t, caller, path)
		assert.ErrorContains(t, err, "namespaces have no namespace", "a grant in one namespace opens no other Namespace")
	}

	anonymous, forged, foreign, posing := rest.AnonymousClientConfig(caller), rest.CopyConfig(caller), r.east.Config(), r.hub.Config()
	forged.BearerToken += "x"
	posing.Impersonate.UserName = "someone"
	for want, configs := range map[metav1.StatusReason][]*rest.Config{metav1.StatusReasonUnauthorized: {anonymous, forged, foreign}, metav1.StatusReasonBadRequest: {posing}} {
		for n, config := range configs {
			for _, path := range []string{deployments, "/apis"} {
				_, err := r.get(t, config, path)
				assert.Equal(t, want, apierrors.ReasonForError(err), "%d: %s: %v", n, path, err)
			}
		}
	}

	file, err := hub.WriteKubeconfig(t.TempDir(), caller)
	require.NoError(t, err)
	p := r.start(file, "deploy", "-n", "$ns")
	require.Zero(t, p.Wait(), "anyone who is authenticated can find the API")
	assert.Contains(t, p.Stdout.String(), "odd")
	p = r.start(file, "deploy")
	assert.Equal(t, 1, p.Wait())
	assert.Regexp(t, `does not let user "system:serviceaccount:\S+:caller" list it at the cluster scope; to search one namespace, pass -n`, p.Stderr.String())
}

func TestSlowASecretsValuesReachNeitherAResultNorTheIndex(t *testing.T) {
	r := newParallelFixture(t)
	const value = "correct-horse-battery"
	r.east.apply(`{apiVersion: v1, kind: Secret, stringData: {password: ` + value + `}, metadata: {namespace: $ns, name: login, annotations: {
		kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"an-earlier-horse"}}', note: "it is ` + value + `", team: payments}}}`)
	r.register("secrets", "$ours", kinds("v1 Secret $ns"), r.plainStore()).ready()
	r.awaitIndexed("kubernetes-secret", "east/login")

	result, _ := r.skein(0, "secrets", "-n", "$ns", "-o", "json")
	document, err := json.Marshal(r.documents(t, "kubernetes-secret"))
	require.NoError(t, err)
	for _, text := range []string{result, string(document)} {
		assert.Contains(t, text, `"team":"payments"`)
		assert.NotContains(t, text, "horse")
		assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	r.awaitFound("/api/v1/namespaces/$ns/secrets?text=horse")
	r.awaitFound("/api/v1/namespaces/$ns/secrets?text=payments", "east/login")
}
