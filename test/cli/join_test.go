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
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
)

// traces returns the kinds of the objects that join has made on member.
func (d *desk) traces(member *fleettest.Cluster) (kinds []string) {
	d.t.Helper()
	const rbac = "rbac.authorization.k8s.io/v1"
	for kind, version := range map[string]string{"ServiceAccount": "v1", "Secret": "v1", "ClusterRole": rbac, "ClusterRoleBinding": rbac, "RoleBinding": rbac} {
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
	write := func() error {
		return account.Create(d.ctx, &corev1.ConfigMap{ObjectMeta: d.meta("a")}, client.DryRunAll)
	}
	d.awaitAllowed(true, func() error { return account.List(d.ctx, &corev1.ServiceList{}) })
	d.awaitAllowed(false, func() error { return account.List(d.ctx, &corev1.SecretList{}) })
	d.awaitAllowed(false, write)

	before := d.secret()
	d.join(d.east)
	require.Equal(t, before, d.secret())

	require.Contains(t, d.join(d.east, "--cluster-role", "cluster-admin", "--label", "tier=1"), "Granted ClusterRole cluster-admin")
	d.awaitAllowed(true, write)
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding"}, d.traces(d.east))
	require.Contains(t, d.join(d.east), "keeps the ones it has")
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding"}, d.traces(d.east))
	d.join(d.east, "--read-only")
	d.awaitAllowed(false, write)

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
	require.Contains(t, d.join(d.east, "--server", d.west.Config().Host), "--server does not work")
	require.NotContains(t, d.join(d.east, "--server", d.east.Config().Host), "Warning")
	require.Equal(t, strings.TrimSuffix(d.east.Config().Host, "/"), d.stored().Config.Host)
}

func TestJoinWhereTokensAreShort(t *testing.T) {
	t.Parallel()
	fleet, err := startFleet(fleettest.Options{Members: []string{"east"}, APIServerFlags: map[string]string{"service-account-max-token-expiration": "1h"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Stop()) })
	d, east := deskAt(t, fleet), fleet.Member("east")

	said := d.join(east)
	require.Contains(t, said, "Warning: it expires at")
	require.Contains(t, said, "Installed the CRD")

	// A token controller would do this.
	filled := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "skein-system", Name: "skein-" + d.name + "-token"}}
	d.must(east.Client().Get(d.ctx, client.ObjectKeyFromObject(filled), filled))
	require.Equal(t, "skein-"+d.name, filled.Annotations[corev1.ServiceAccountNameKey])
	filled.Data = map[string][]byte{corev1.ServiceAccountTokenKey: []byte("everlasting")}
	d.must(east.Client().Update(d.ctx, filled))
	require.Contains(t, d.join(east), "It does not expire")
	require.Equal(t, "everlasting", d.stored().Config.BearerToken)

	d.ok("cluster", "leave", d.name)
	require.Empty(t, d.traces(east))
}
