package broker_test

import (
	"encoding/base64"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/accounts"
	"github.com/skein/skein/test/internal/await"
)

// The permissions in docs/broker.md.
var (
	reading = []string{"list", "watch"}
	writing = []string{"get", "list", "watch", "create", "update", "delete"}
)

// account returns the configuration of a new account that may do nothing yet.
func (r *fixture) account(cluster *fleettest.Cluster) *rest.Config {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "syncer"}}
	require.NoError(r, cluster.Client().Create(r.Context(), account))
	config, err := accounts.Config(r.Context(), cluster.Client(), cluster.ProxyConfig(), account.Namespace, account.Name)
	require.NoError(r, err)
	return config
}

func (r *fixture) grant(where collection, verbs []string) {
	named := metav1.ObjectMeta{Namespace: where.namespace, Name: "syncer"}
	rules := []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{"widgets"}, Verbs: verbs}}
	if len(verbs) == len(writing) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{"widgets/status"}, Verbs: []string{"update"}})
	}
	for _, obj := range []client.Object{
		&rbacv1.Role{ObjectMeta: named, Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "syncer"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: r.Namespace, Name: "syncer"}},
		},
	} {
		require.NoError(r, where.client.Create(r.Context(), obj))
	}
}

func (m *member) awaitNotReady(because func(error) bool) {
	m.r.Helper()
	await.That(m.r, func(c *assert.CollectT) { assert.True(c, because(m.Ready()), m.Ready()) })
}

func TestCredentialsThatAreConfinedToTheirNamespacesSuffice(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east, west := r.member("east"), r.member("west").start()
	east.config.BrokerRestConfig, east.config.LocalRestConfig = r.account(r.Hub), r.account(r.Member("east"))
	r.grant(east.sources, reading)
	r.grant(east.imports, writing)
	for _, m := range []*member{east, west} {
		m.sources.create(m.name, `{}`)
		m.sources.create(m.name+"-gone", `{}`)
		m.sources.patch(m.name, `{"status":{"value":1}}`)
	}
	east.start().awaitNotReady(apierrors.IsForbidden)
	r.grant(r.hub, writing)
	east.awaitIdle(4)

	east.stop()
	east.sources.remove("east-gone")
	west.sources.remove("west-gone")
	r.hub.awaitField("spec", values{"east": "null", "west": "null", "east-gone": "null"})
	east.start()
	east.imports.awaitField("status.value", values{"west": "1"})
	west.imports.awaitField("status.value", values{"east": "1"})
}

func TestAnOutageLosesNothing(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*fleettest.Cluster){"cut": (*fleettest.Cluster).Cut, "hung": (*fleettest.Cluster).Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newFixture(t, custom("Widget"))
			east, west := r.member("east"), r.member("west")
			east.config.BrokerRestConfig.Timeout = time.Second
			for _, name := range []string{"changed", "deleted", "replaced"} {
				east.sources.create(name, `{"spec":1}`)
			}
			east.start().awaitIdle(3)
			west.start().awaitIdle(3)
			replaced := west.imports.list(t)["replaced"].GetUID()

			fail(r.Hub)
			west.start()
			east.sources.patch("changed", `{"spec":2}`)
			east.sources.remove("deleted")
			east.sources.remove("replaced")
			east.sources.create("replaced", `{"spec":2}`)
			east.sources.create("created", `{"spec":2}`)
			await.That(t, func(c *assert.CollectT) { assert.Len(c, east.Failures(), 4) })
			require.Error(t, west.Ready())
			west.imports.awaitField("spec", values{"changed": "1", "deleted": "1", "replaced": "1"})

			west.stop()
			r.Hub.Heal()
			r.hub.awaitField("spec", values{"changed": "2", "replaced": "2", "created": "2"})
			west.start()
			west.imports.awaitField("spec", values{"changed": "2", "replaced": "2", "created": "2"})
			assert.Equal(t, replaced, west.imports.list(t)["replaced"].GetUID(), "what was replaced unseen is updated in place")
		})
	}
}

func TestAStoppedSyncerLeavesNoConnectionAndUsableClients(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east := r.member("east").start()
	east.awaitIdle(0)
	require.Positive(t, r.Hub.Connections())
	east.stop()
	await.That(t, func(c *assert.CollectT) { assert.Zero(c, r.Hub.Connections()+r.Member("east").Connections()) })
	require.NoError(t, east.GetBrokerFederator().Distribute(t.Context(), east.sources.named("last-word")))
	assert.Contains(t, r.hub.list(t), "last-word")
}

// It is not parallel, since it sets the environment.
func TestTheBrokerFromTheEnvironment(t *testing.T) {
	r := newFixture(t, custom("Widget"))
	account, east := r.account(r.Hub), r.member("east")
	r.grant(r.hub, writing)
	east.config.BrokerRestConfig, east.config.BrokerNamespace = nil, ""
	otherCA, _, err := cert.GenerateSelfSignedCertKey("other", nil, nil)
	require.NoError(t, err)
	inBase64 := base64.StdEncoding.EncodeToString
	mount := func(token string) string {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "token"), []byte(token+"\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "ca.crt"), account.CAData, 0o600))
		secret, err := filepath.Rel(broker.SecretPath(""), folder)
		require.NoError(t, err)
		return secret
	}

	for name, c := range map[string]struct {
		settings values
		outage   bool
		refused  bool
		want     string
	}{
		"token and CA":              {},
		"a start during an outage":  {outage: true},
		"insecure":                  {settings: values{"Insecure": "true", "CA": "ignored"}},
		"a Secret":                  {settings: values{"Secret": mount(account.BearerToken), "APIServerToken": "", "CA": ""}},
		"a Secret during an outage": {settings: values{"Secret": mount(account.BearerToken), "APIServerToken": "wrong-token"}, outage: true},
		"a Secret that is missing":  {settings: values{"Secret": "missing"}},
		"a Secret that is refused":  {settings: values{"Secret": mount("wrong-token")}},
		"a wrong token":             {settings: values{"APIServerToken": "wrong-token"}, refused: true},
		"no CA":                     {settings: values{"CA": ""}, want: "certificate is not trusted"},
		"another CA":                {settings: values{"CA": inBase64(otherCA)}, want: "certificate is not trusted"},
		"a CA in plain PEM":         {settings: values{"CA": string(account.CAData)}, want: "$BROKER_K8S_CA is not in base64"},
		"a CA that is no PEM":       {settings: values{"CA": inBase64([]byte("text"))}, want: "$BROKER_K8S_CA: it holds no certificate"},
		"a bad boolean":             {settings: values{"Insecure": "maybe"}, want: `$BROKER_K8S_INSECURE is "maybe"`},
		"a scheme":                  {settings: values{"APIServer": "http://" + strings.TrimPrefix(account.Host, "https://")}, want: "host[:port]"},
		"a token with a line break": {settings: values{"APIServerToken": account.BearerToken + "\n"}, want: "has a line break"},
		"only a missing Secret":     {settings: values{"Secret": "missing", "APIServerToken": ""}, want: "$BROKER_K8S_SECRET: "},
	} {
		t.Run(name, func(t *testing.T) {
			settings := values{
				"APIServer": strings.TrimPrefix(account.Host, "https://"), "APIServerToken": account.BearerToken,
				"CA": inBase64(account.CAData), "RemoteNamespace": r.Namespace, "Insecure": "", "Secret": "",
			}
			maps.Copy(settings, c.settings)
			for setting, value := range settings {
				t.Setenv(broker.EnvironmentVariable(setting), value)
			}
			if c.want != "" {
				_, err := broker.NewSyncer(east.config)
				require.ErrorContains(t, err, c.want)
				assert.NotContains(t, err.Error(), account.BearerToken)
				return
			}
			if c.outage {
				r.Hub.Cut()
			}
			defer east.start().stop()
			if r.Hub.Heal(); c.refused {
				east.awaitNotReady(apierrors.IsUnauthorized)
				return
			}
			east.awaitIdle(0)
			assert.Equal(t, r.Namespace, east.GetBrokerNamespace())
		})
	}
	assert.NotContains(t, east.log.String(), account.BearerToken)
	assert.NotContains(t, east.log.String(), "wrong-token")
}
