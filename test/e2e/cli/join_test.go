package cli_test

import (
	"bytes"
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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/certificates"
	"github.com/skein/skein/test/internal/controllermanager"
	"github.com/skein/skein/test/internal/process"
)

// traces returns the kinds of the objects that join has made on member.
func (d *desk) traces(member *fleettest.Cluster) (kinds []string) {
	d.t.Helper()
	const rbac = "rbac.authorization.k8s.io/v1"
	for kind, version := range map[string]string{"ServiceAccount": "v1", "Secret": "v1", "ClusterRole": rbac, "ClusterRoleBinding": rbac, "Role": rbac, "RoleBinding": rbac} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": kind + "List"}}
		d.must(member.Client().List(d.ctx, list, client.MatchingLabels{"skein.dev/joined-as": d.name}))
		for range list.Items {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// awaitAllowed waits because the server's authorizer learns of a binding a moment after it is written.
func (d *desk) awaitAllowed(allowed bool, request func() error) {
	d.t.Helper()
	await.That(d.t, func(c *assert.CollectT) {
		if err := request(); allowed {
			assert.NoError(c, err)
		} else {
			assert.True(c, apierrors.IsForbidden(err), "%v", err)
		}
	})
}

// write tries a write with the stored credentials.
func (d *desk) write() error {
	return d.clientFor(d.stored().Config).Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("a")}, client.DryRunAll)
}

func (d *desk) requireReady() {
	d.t.Helper()
	out, _ := d.ok("cluster", "list", "-o", "wide")
	require.Regexp(d.t, d.name+` +Ready`, out)
}

func TestJoinStoresAReadOnlyAccountAndCanRunAgain(t *testing.T) {
	d := newDesk(t)
	clean, err := os.ReadFile(d.path(d.east))
	d.must(err)
	asSaved := bytes.ReplaceAll(bytes.Replace(clean, []byte("current-context: east"), nil, 1), []byte("\n"), []byte("\r\n"))
	d.must(os.WriteFile(d.path(d.east), append([]byte("\uFEFF---\r\n---\r\n"), asSaved...), 0o600))

	said := d.join(d.east, "--label", "env=prod", "--provider", "aws", "--region", "eu", "--zone", "b", "--zone", "a")
	stored := d.stored()
	require.Contains(t, said, "read-only")
	require.Contains(t, said, "valid until")
	require.NotContains(t, said, stored.Config.BearerToken)
	require.Empty(t, stored.Config.KeyData, "that is the administrator's")
	require.Greater(t, time.Until(stored.Expires), 9*365*24*time.Hour)

	account := d.clientFor(stored.Config)
	d.awaitAllowed(true, func() error { return account.List(d.ctx, &corev1.ServiceList{}) })
	d.awaitAllowed(false, func() error { return account.List(d.ctx, &corev1.SecretList{}) })
	d.awaitAllowed(false, d.write)

	before := d.secret()
	d.join(d.east)
	require.Equal(t, before, d.secret())

	require.Contains(t, d.join(d.east, "--cluster-role", "cluster-admin", "--label", "tier=1"), "Granted ClusterRole cluster-admin")
	d.awaitAllowed(true, d.write)
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding"}, d.traces(d.east))
	require.Contains(t, d.join(d.east), "keeps the ones it has")
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding"}, d.traces(d.east))
	d.join(d.east, "--read-only")
	d.awaitAllowed(false, d.write)

	d.awaitRecord(d.name, func(c *assert.CollectT, record *v1alpha1.KubernetesCluster) {
		assert.Equal(c, map[string]string{"env": "prod", "tier": "1"}, record.Labels)
		assert.Equal(c, v1alpha1.KubernetesClusterSpec{Provider: "aws", Region: "eu", Zones: []string{"a", "b"}}, record.Spec)
	})
}

func TestJoinWithARoleConfinesTheCluster(t *testing.T) {
	d := newDesk(t)
	rules := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}}}
	d.must(d.east.Client().Create(d.ctx, &rbacv1.Role{ObjectMeta: d.meta("maps"), Rules: rules}))
	d.must(d.east.Client().Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("inside")}))
	require.Contains(t, d.join(d.east, "--role", "maps", "-n", d.fleet.Namespace), "Granted Role maps in namespace "+d.fleet.Namespace)

	d.join(d.east) // This must not widen the access, or what is cached.

	account := d.clientFor(d.stored().Config)
	d.awaitAllowed(false, func() error { return account.List(d.ctx, &corev1.ConfigMapList{}) })
	watch := d.start("watch", "configmaps")
	watch.Stdout.Await(t, "inside")
	watch.Interrupt()
}

func TestJoinRefusesWithoutLeavingATrace(t *testing.T) {
	d := newDesk(t)
	d.fails(`"absent" not found`, d.joinArgs(d.east, "--cluster-role", "absent")...)
	d.fails(`"absent" not found`, d.joinArgs(d.east, "--role", "default/absent")...)
	d.fails("needs --namespace", d.joinArgs(d.east, "--role", "edit")...)
	d.fails("needs a --role", d.joinArgs(d.east, "-n", "default")...)
	d.fails("--label", d.joinArgs(d.east, "--label", "a=not valid")...)
	d.fails("spec.region", d.joinArgs(d.east, "--region", string(bytes.Repeat([]byte("r"), 64)))...)
	d.fails("TLS only", d.joinArgs(d.east, "--server", "http://127.0.0.1")...)
	d.fails("cannot name a cluster", "cluster", "join", "East", "--member-kubeconfig", d.path(d.east))
	d.east.Cut()
	d.fails("cannot use "+d.east.ProxyConfig().Host, d.joinArgs(d.east)...)
	d.east.Heal()
	d.must(d.fleet.Hub.Restrict(d.ctx, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}))
	reader, err := d.fleet.Hub.Kubeconfig(d.ctx)
	d.must(err)
	readerFile := filepath.Join(d.dir, "reader")
	d.must(clientcmd.WriteToFile(*reader, readerFile))
	d.fails(`cannot create resource "secrets"`, d.joinArgs(d.east, "--kubeconfig", readerFile)...)
	unrelated := &corev1.Secret{ObjectMeta: d.meta(d.name)}
	d.must(d.fleet.Hub.Client().Create(d.ctx, unrelated))
	d.fails("serves another purpose", d.joinArgs(d.east)...)
	require.Empty(t, d.traces(d.east))
	d.awaitGone(d.fleet.Hub, named(d.name))

	d.must(d.fleet.Hub.Client().Delete(d.ctx, unrelated))
	alias := d.register("alias", d.west)
	alias.Annotations = map[string]string{kubeconfig.NameAnnotation: d.name}
	d.must(d.fleet.Hub.Client().Update(d.ctx, alias))
	d.fails("the name belongs to Secret", d.joinArgs(d.east)...)
	alias.Annotations[kubeconfig.NameAnnotation] = "A Slip"
	d.must(d.fleet.Hub.Client().Update(d.ctx, alias))
	d.fails("must be corrected or deleted first", "cluster", "leave", "alias")

	d.join(d.east)
	d.fails("the name belongs to the cluster at", d.joinArgs(d.west)...)
	require.Empty(t, d.traces(d.west))

	// The same cluster may move to another address.
	before := d.secret()
	d.fails("check --server", d.joinArgs(d.east, "--server", d.west.Config().Host, "--cluster-role", "cluster-admin")...)
	require.Equal(t, before, d.secret())
	require.Contains(t, d.traces(d.east), "ClusterRole", "the roles must stay too")
	require.NotContains(t, d.join(d.east, "--server", d.east.Config().Host), "Warning")
	require.Equal(t, strings.TrimSuffix(d.east.Config().Host, "/"), d.stored().Config.Host)
}

func TestSlowJoinWhereTokensAreShort(t *testing.T) {
	t.Parallel()
	keys := t.TempDir()
	_, key, err := certificates.Write(keys, "accounts")
	require.NoError(t, err)
	fleet, err := startFleet(fleettest.Options{Members: []string{"east"}, APIServerFlags: map[string]string{
		"service-account-max-token-expiration": "1h", "service-account-key-file": key, "service-account-signing-key-file": key,
	}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Stop()) })
	d, east := deskAt(t, fleet), fleet.Member("east")
	startTokenController := func() *process.Process {
		p := controllermanager.StartWithFlags(t, east.Config(), []string{"--service-account-private-key-file", key}, "serviceaccount-token-controller")
		p.Stderr.Await(t, `Caches are synced.*tokens`)
		return p
	}

	said := d.join(east)
	require.Contains(t, said, "Warning: it expires at")
	require.Contains(t, said, "Installed the CRD")

	controllers := startTokenController()
	await.That(t, func(c *assert.CollectT) {
		filled := &corev1.Secret{}
		require.NoError(c, east.Client().Get(d.ctx, client.ObjectKey{Namespace: "skein-system", Name: "skein-" + d.name + "-token"}, filled))
		assert.NotEmpty(c, filled.Data[corev1.ServiceAccountTokenKey])
	})
	require.Contains(t, d.join(east), "It does not expire")
	d.requireReady()

	// A new signing key kills the token in that Secret, and the controller does not replace it.
	controllers.Kill()
	_, _, err = certificates.Write(keys, "accounts")
	d.must(err)
	d.must(east.Restart(d.ctx))
	startTokenController()
	require.Contains(t, d.join(east), "It does not expire")
	d.requireReady()

	d.ok("cluster", "leave", d.name)
	require.Empty(t, d.traces(east))
}

func TestJoiningAgainKeepsTheAddressAndTheNamespaces(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--server", d.east.Config().Host, "--cluster-role", "view")
	before := d.secret()
	before.Annotations[kubeconfig.NamespacesAnnotation] = "shop"
	d.must(d.fleet.Hub.Client().Update(d.ctx, before))
	d.join(d.east, "--cluster-role", "view")
	require.Equal(t, before, d.secret())

	// The hub may reach an address that this machine does not.
	hubOnly := servers.Fork(t, "east").Member("east")
	hubOnly.Cut()
	require.Contains(t, d.join(d.east, "--server", hubOnly.ProxyConfig().Host), "does not answer from this machine")
	d.join(d.east)
	require.Equal(t, hubOnly.ProxyConfig().Host, d.stored().Config.Host)
}

func TestJoiningAgainNeedsNoTokenReview(t *testing.T) {
	d := newDesk(t)
	d.must(d.east.Restrict(d.ctx, rbacv1.PolicyRule{APIGroups: []string{"", rbacv1.GroupName}, Resources: []string{"*"}, Verbs: []string{"*"}}))
	admin, err := d.east.Kubeconfig(d.ctx)
	d.must(err)
	d.must(clientcmd.WriteToFile(*admin, d.path(d.east)))
	d.join(d.east)
	before := d.secret()
	d.join(d.east)
	require.Equal(t, before, d.secret())
}

func TestJoiningAgainFollowsAClusterThatHasMoved(t *testing.T) {
	d := newDesk(t)
	d.join(d.east)
	d.east.Cut()
	d.must(kubefile.Write(d.path(d.east), "east", d.east.Config()))
	require.NotContains(t, d.join(d.east), "Warning")
	d.requireReady()
}

func TestJoiningAgainDoesNotWidenALostAccount(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--role", d.fleet.Namespace+"/view")
	d.must(d.east.Client().Delete(d.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "skein-system", Name: "skein-" + d.name}}))
	d.fails("pass its roles again", d.joinArgs(d.east)...)
	require.NotContains(t, d.traces(d.east), "ClusterRoleBinding")

	d.join(d.east, "--read-only")
	require.Empty(t, d.stored().Namespaces)
}

// A policy that says "env NotIn (prod)" would select a cluster that has no labels yet.
func TestJoinLabelsTheClusterBeforeItIsRegistered(t *testing.T) {
	d := newDesk(t)
	d.ok("cluster", "join", "first-"+d.name, "--member-kubeconfig", d.path(d.west)) // This installs the CRD.
	records, err := d.fleet.Hub.Client().Watch(d.ctx, &v1alpha1.KubernetesClusterList{}, client.MatchingFields{"metadata.name": d.name})
	d.must(err)
	defer records.Stop()
	d.join(d.east, "--label", "env=prod")

	first, ok := await.Value(t, records.ResultChan()).Object.(*v1alpha1.KubernetesCluster)
	require.True(t, ok)
	require.Equal(t, "prod", first.Labels["env"])
	require.Negative(t, content.CompareVersions(first.ResourceVersion, d.secret().ResourceVersion))
}

func TestJoinNamesAClusterThatHasJoinedUnderAnotherName(t *testing.T) {
	d := newDesk(t)
	d.register("other", d.east)
	require.Contains(t, d.join(d.east), `cluster "other" is the same server`)
}

func TestEachHubHasItsOwnAccount(t *testing.T) {
	first := newDesk(t)
	// The two hubs share an API server, which has room for one KubernetesCluster of the name.
	second := deskAt(t, servers.Fork(t))
	second.name, second.east = first.name, second.fleet.Member("east")
	dropRecord := func() { first.must(first.fleet.Hub.Client().Delete(first.ctx, named(first.name))) }

	first.join(first.east, "--cluster-role", "cluster-admin")
	dropRecord()
	second.fails("another hub", "cluster", "leave", first.name, "--member-kubeconfig", second.path(second.east))
	require.Contains(t, second.join(second.east), "belongs to another hub")
	before := second.secret()
	second.join(second.east)
	require.Equal(t, before, second.secret())
	second.awaitAllowed(false, second.write)
	first.awaitAllowed(true, first.write)

	_, said := second.ok("cluster", "leave", first.name)
	require.Equal(t, 3, strings.Count(said, "on the member."), said)
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding"}, first.traces(first.east))
	first.awaitAllowed(true, first.write)

	second.join(second.east)
	first.ok("cluster", "leave", first.name)
	require.Empty(t, first.traces(first.east))
	second.requireReady()
	require.NotContains(t, second.join(second.east), "another hub")
	require.Empty(t, first.traces(first.east), "the second hub keeps the account that it has")
}

func TestARestoredHubKeepsItsAccount(t *testing.T) {
	lost := newDesk(t)
	lost.join(lost.east)
	lost.must(lost.fleet.Hub.Client().Delete(lost.ctx, named(lost.name)))

	d := deskAt(t, servers.Fork(t))
	d.name, d.east = lost.name, lost.east
	d.must(kubefile.Write(d.path(d.east), "east", d.east.ProxyConfig()))
	restored := lost.secret()
	restored.Namespace, restored.UID, restored.ResourceVersion = d.fleet.Namespace, "", ""
	d.must(d.fleet.Hub.Client().Create(d.ctx, restored))
	d.join(d.east)
	require.Equal(t, restored.Data, d.secret().Data)

	d.east.Cut()
	_, said := d.ok("cluster", "leave", d.name)
	d.east.Heal()
	_, finish, found := strings.Cut(said, "run: skein ")
	require.True(t, found, said)
	d.ok(strings.Fields(strings.Replace(finish, "FILE", d.path(d.east), 1))...)
	require.Empty(t, d.traces(d.east))
}
