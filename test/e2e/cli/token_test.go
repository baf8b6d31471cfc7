package cli_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/certificates"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

func (d *desk) account(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "skein-system", Name: "skein-" + name}}
}

func TestJoinWithALifetimeRevokesLongerTokens(t *testing.T) {
	d := newDesk(t)
	// The server's cache of accounts lags, and it remembers for 10 s a token that it has accepted.
	requireRevoked := func(c kubeconfig.Cluster) {
		await.That(t, func(check *assert.CollectT) {
			review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: c.Config.BearerToken}}
			require.NoError(check, d.east.Client().Create(d.ctx, review))
			assert.Contains(check, review.Status.Error, "UID")
		})
	}
	requireLifetime := func(want time.Duration) kubeconfig.Cluster {
		stored := d.stored()
		require.Equal(t, want, stored.Expires.Sub(stored.Issued))
		return stored
	}
	d.fails("--token-lifetime: 9m0s is not between 10m", d.joinArgs(d.east, "--token-lifetime", "9m")...)
	require.Empty(t, d.traces(d.east))

	d.join(d.east, "--role", d.fleet.Namespace+"/view")
	long, account := d.stored(), d.account(d.name)
	d.must(d.east.Client().Get(d.ctx, client.ObjectKeyFromObject(account), account))
	account.Annotations["example.com/team"] = "shop"
	d.must(d.east.Client().Update(d.ctx, account))
	d.must(d.east.Client().Create(d.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name + "-token", Labels: account.Labels}}))

	require.Contains(t, d.join(d.east, "--token-lifetime", "24h"), "revokes its earlier tokens")
	requireRevoked(long)
	day := requireLifetime(24 * time.Hour)
	require.Equal(t, long.Namespaces, day.Namespaces)
	require.ElementsMatch(t, []string{"ServiceAccount", "RoleBinding", "Role", "RoleBinding"}, d.traces(d.east))
	d.must(d.east.Client().Get(d.ctx, client.ObjectKeyFromObject(account), account))
	require.Equal(t, "shop", account.Annotations["example.com/team"])

	d.join(d.east, "--token-lifetime", "10m")
	requireRevoked(day)
	require.NotContains(t, d.join(d.east, "--read-only"), "revokes")
	short := d.clientFor(requireLifetime(10 * time.Minute).Config)
	renew := func(name string) func() error {
		return func() error {
			return short.SubResource("token").Create(d.ctx, d.account(name), &authenticationv1.TokenRequest{})
		}
	}
	d.awaitAllowed(true, renew(d.name))
	d.awaitAllowed(false, renew("other"))

	d.join(d.east, "--token-lifetime", "0")
	long = requireLifetime(10 * 365 * 24 * time.Hour)
	d.awaitAllowed(false, renew(d.name))
	require.NotContains(t, d.secret().Annotations, "skein.dev/token-lifetime")

	// The account shows that it has had a long token, also when the hub has lost the Secret.
	d.must(d.fleet.Hub.Client().Delete(d.ctx, d.secret()))
	d.join(d.east, "--token-lifetime", "10m")
	requireRevoked(long)
	d.ok("cluster", "leave", d.name)
	require.Empty(t, d.traces(d.east))
}

func TestJoinWithALifetimeTakesAnotherHubsAccountOnlyAfterARestore(t *testing.T) {
	first := newDesk(t)
	first.join(first.east, "--token-lifetime", "1h", "--cluster-role", "cluster-admin")
	first.must(first.fleet.Hub.Client().Delete(first.ctx, named(first.name)))
	d := deskAt(t, servers.Fork(t))
	d.name, d.east = first.name, d.fleet.Member("east")
	d.join(d.east, "--token-lifetime", "1h")
	copyAnnotation := func(key string) {
		secret := d.secret()
		secret.Annotations[key] = first.secret().Annotations[key]
		d.must(d.fleet.Hub.Client().Update(d.ctx, secret))
	}

	copyAnnotation("skein.dev/joined-by")
	d.fails("Unless another hub uses that account", d.joinArgs(d.east, "--token-lifetime", "1h")...)
	d.awaitAllowed(false, d.write)

	// A restored Secret has the proof too, and needs no token that works.
	copyAnnotation("skein.dev/account-proof")
	d.join(d.east, "--token-lifetime", "1h")
	d.awaitAllowed(true, d.write)
}

// tokenDesk is a desk whose member grants an hour at most, and signs tokens with a key of the test's.
type tokenDesk struct {
	*desk
	key *ecdsa.PrivateKey
}

// age replaces the stored token by the one that the member would have issued that long ago, and returns it.
func (d tokenDesk) age(by time.Duration) string {
	return d.editToken(d.key, func(claims map[string]any) {
		issued := time.Now().Add(-by)
		claims["iat"], claims["nbf"], claims["exp"] = issued.Unix(), issued.Unix(), issued.Add(time.Hour).Unix()
	})
}

func (d tokenDesk) editToken(key *ecdsa.PrivateKey, edit func(claims map[string]any)) string {
	old := d.stored().Config.BearerToken
	parts, encoding := strings.Split(old, "."), base64.RawURLEncoding
	payload, err := encoding.DecodeString(parts[1])
	d.must(err)
	var claims map[string]any
	d.must(json.Unmarshal(payload, &claims))
	edit(claims)
	payload, err = json.Marshal(claims)
	d.must(err)
	signed := parts[0] + "." + encoding.EncodeToString(payload)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
	d.must(err)
	token := signed + "." + encoding.EncodeToString(slices.Concat(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))))

	secret := d.secret()
	secret.Data["kubeconfig"] = bytes.Replace(secret.Data["kubeconfig"], []byte(old), []byte(token), 1)
	d.must(d.fleet.Hub.Client().Update(d.ctx, secret))
	return token
}

func (d tokenDesk) awaitRenewal(old string) {
	d.t.Helper()
	await.That(d.t, func(c *assert.CollectT) { assert.NotEqual(c, old, d.stored().Config.BearerToken) })
	require.Greater(d.t, time.Until(d.stored().Expires), 50*time.Minute)
	d.awaitCondition(d.name, v1alpha1.ConditionReady, "True Connected")
}

func (d tokenDesk) awaitEvent(reason, text string) {
	d.t.Helper()
	await.That(d.t, func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, d.fleet.Hub.Client().List(d.ctx, &events, client.InNamespace(d.fleet.Namespace), client.MatchingFields{"reason": reason}))
		assert.True(c, slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }), "%v", events.Items)
	})
}

func (d tokenDesk) awaitMessage(condition string) string {
	d.t.Helper()
	return meta.FindStatusCondition(d.awaitCondition(d.name, v1alpha1.ConditionReady, condition).Status.Conditions, v1alpha1.ConditionReady).Message
}

func TestSlowTokenRenewal(t *testing.T) {
	t.Parallel()
	_, keyFile, err := certificates.Write(t.TempDir(), "accounts")
	require.NoError(t, err)
	parsed, err := keyutil.PrivateKeyFromFile(keyFile)
	require.NoError(t, err)
	key, ok := parsed.(*ecdsa.PrivateKey)
	require.True(t, ok)
	fleet, err := startFleet(fleettest.Options{Members: []string{"east"}, APIServerFlags: map[string]string{
		"service-account-max-token-expiration": "1h", "service-account-key-file": keyFile, "service-account-signing-key-file": keyFile,
	}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Stop()) })

	for name, test := range map[string]func(tokenDesk){
		"is a rotation":                      renewsAsARotation,
		"shows a failure":                    showsAFailedRenewal,
		"uses the Secret's own token":        renewsWithTheSecretsToken,
		"gives the command that joins again": givesTheCommandToJoinAgain,
	} {
		t.Run(name, func(t *testing.T) {
			d := deskAt(t, fleet.Fork(t))
			d.east = d.fleet.Member("east")
			test(tokenDesk{d, key})
		})
	}
}

func renewsAsARotation(d tokenDesk) {
	t := d.t
	// Join keeps the type of a Secret that it finds.
	d.register(d.name, d.east)
	said := d.join(d.east, "--token-lifetime", "24h", "-f", d.rules("Role", d.fleet.Namespace, "configmaps"))
	require.Contains(t, said, "grants only about 1h0m0s")
	d.must(d.east.Client().Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("before")}))
	watch := d.start("watch", "configmaps")
	watch.Stdout.Await(t, "before")

	// One is overdue when the hub starts, and the next falls due while it runs.
	before, old := d.secret(), d.age(40*time.Minute)
	running := d.start("hub", "--secret-conventions", "skv2")
	d.awaitRenewal(old)
	d.awaitRenewal(d.age(20*time.Minute - 3*time.Second))
	d.awaitEvent("CredentialsRotated", d.name)
	require.Equal(t, before.Annotations, d.secret().Annotations)

	d.must(d.east.Client().Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("after")}))
	watch.Stdout.Await(t, "after")
	watch.Interrupt()
	require.Equal(t, 1, strings.Count(watch.Stdout.String(), "before"))
	running.Interrupt()
	require.NotContains(t, running.Stderr.String(), "RenewalFailed")
	require.NotContains(t, running.Stderr.String(), old)
}

func showsAFailedRenewal(d tokenDesk) {
	d.join(d.east, "--token-lifetime", "1h")
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{"*"}, Resources: []string{"events", "kubernetesclusters", "kubernetesclusters/status"}, Verbs: []string{"*"}},
	}
	running := d.start("hub", "--kubeconfig", d.restricted(d.fleet.Hub, rules...))
	d.awaitMessage("True Connected")

	old := d.age(30 * time.Minute)
	require.Contains(d.t, d.awaitMessage("True RenewalFailed"), `cannot patch resource "secrets"`)
	d.awaitEvent("RenewalFailed", "storing the new token")
	d.must(d.fleet.Hub.Restrict(d.ctx, append(rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{d.name}, Verbs: []string{"patch"}})...))
	d.awaitRenewal(old)
	running.Interrupt()
}

// The hub's connection keeps the earlier token, which may request any account's.
func renewsWithTheSecretsToken(d tokenDesk) {
	d.join(d.east, "--token-lifetime", "1h", "--cluster-role", "cluster-admin")
	other := d.account(d.name + "-other")
	d.must(d.east.Client().Create(d.ctx, other))
	running := d.start("hub", "--survey-interval", "1s")
	d.awaitMessage("True Connected")

	wrongKey, err := ecdsa.GenerateKey(d.key.Curve, rand.Reader)
	d.must(err)
	refused := d.editToken(wrongKey, func(claims map[string]any) {
		claims["sub"], claims["iat"] = "system:serviceaccount:"+other.Namespace+":"+other.Name, time.Now().Add(-time.Hour).Unix()
	})
	// The hub looks at the token again after an outage.
	d.awaitMessage("True RotationFailed")
	d.east.Cut()
	d.awaitMessage("Unknown Unreachable")
	d.east.Heal()
	d.awaitEvent("RenewalFailed", "asking the member for a token")
	require.Equal(d.t, refused, d.stored().Config.BearerToken)
	running.Interrupt()
}

func givesTheCommandToJoinAgain(d tokenDesk) {
	t := d.t
	file := filepath.Join(d.dir, "Ann's $HOME; east")
	d.must(os.Rename(d.path(d.east), file))
	d.ok("cluster", "join", d.name, "--member-kubeconfig", file, "--token-lifetime", "1h", "--label", "env=prod",
		"--member-namespace", d.fleet.Namespace, "-f", d.rules("Role", d.fleet.Namespace, "secrets"))
	before, made := d.secret(), d.traces(d.east)
	d.age(2 * time.Hour)
	running := d.start("hub")

	_, command, found := strings.Cut(d.awaitMessage("False Unauthorized"), "labels: ")
	require.True(t, found)
	d.awaitEvent("Unauthorized", command)
	_, said := d.ok("cluster", "list")
	require.Contains(t, said, command+"\n")

	shell := process.Start(t, append(hub.Env(), "KUBECONFIG="+d.path(d.fleet.Hub)), "sh", "-c", "skein() { "+shellescape.Quote(os.Args[0])+` "$@"; }; `+command)
	require.Zero(t, shell.Wait(), shell.Stderr.String())
	require.Equal(t, "prod", d.awaitCondition(d.name, v1alpha1.ConditionReady, "True Connected").Labels["env"])
	require.Equal(t, before.Annotations, d.secret().Annotations)
	require.ElementsMatch(t, made, d.traces(d.east))
	d.awaitMayList(true, &corev1.SecretList{}, d.fleet.Namespace)
	d.awaitMayList(false, &corev1.ServiceList{}, "")
	running.Interrupt()
}
