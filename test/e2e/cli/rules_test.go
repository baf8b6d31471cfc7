package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rules writes a role that can list one resource, and returns its file.
func (d *desk) rules(kind, namespace, resource string) string {
	d.t.Helper()
	path := filepath.Join(d.t.TempDir(), "role.yaml")
	d.must(os.WriteFile(path, []byte("apiVersion: rbac.authorization.k8s.io/v1\nkind: "+kind+"\nmetadata: {name: view, namespace: '"+namespace+"'}\n"+
		"rules: [{apiGroups: [''], resources: ["+resource+"], verbs: [list, watch]}]\n"), 0o600))
	return path
}

func (d *desk) awaitMayList(allowed bool, list client.ObjectList, namespace string) {
	d.t.Helper()
	account := d.clientFor(d.stored().Config)
	d.awaitAllowed(allowed, func() error { return account.List(d.ctx, list, client.InNamespace(namespace)) })
}

func TestJoinWithAFileOfRules(t *testing.T) {
	d := newDesk(t)
	own, configMaps := d.fleet.Namespace, d.rules("ClusterRole", "", "configmaps")
	d.join(d.east, "-f", configMaps, "-f", d.rules("Role", own, "secrets"))
	d.awaitMayList(true, &corev1.ConfigMapList{}, "")
	d.awaitMayList(true, &corev1.SecretList{}, own)
	d.awaitMayList(false, &corev1.SecretList{}, "")
	require.Empty(t, d.stored().Namespaces)
	d.requireReady()

	d.join(d.east)
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}, d.traces(d.east))

	d.join(d.east, "-f", configMaps, "--namespace", own, "--role", "default/view")
	require.Equal(t, []string{"default", own}, d.stored().Namespaces)
	d.awaitMayList(false, &corev1.ConfigMapList{}, "")
	d.awaitMayList(false, &corev1.SecretList{}, own)
	d.awaitMayList(true, &corev1.ConfigMapList{}, own)
	require.ElementsMatch(t, []string{"ServiceAccount", "Role", "RoleBinding", "RoleBinding"}, d.traces(d.east))

	// Another hub's roles for the same name are its own.
	other := deskAt(t, servers.Fork(t))
	other.name, other.east = d.name, other.fleet.Member("east")
	d.must(d.fleet.Hub.Client().Delete(d.ctx, named(d.name)))
	other.join(other.east, "-f", d.rules("Role", own, "pods"))
	d.ok("cluster", "leave", d.name)
	require.Empty(t, d.traces(d.east))
	other.awaitMayList(true, &corev1.PodList{}, own)
}

func TestJoinRefusesBadRulesWithoutLeavingATrace(t *testing.T) {
	d := newDesk(t)
	d.fails(`role.yaml: document 1 (line 1): is a "RoleBinding"`, d.joinArgs(d.east, "-f", d.rules("RoleBinding", "", "pods"))...)
	d.fails(`namespaces "absent" not found`, d.joinArgs(d.east, "-f", d.rules("Role", "absent", "pods"))...)
	d.fails("needs a --role", d.joinArgs(d.east, "-f", d.rules("Role", "default", "pods"), "-n", d.fleet.Namespace)...)
	d.fails("read-only", d.joinArgs(d.east, "-f", d.rules("ClusterRole", "", "pods"), "--read-only")...)
	require.Empty(t, d.traces(d.east))
	d.awaitGone(d.fleet.Hub, &corev1.Secret{ObjectMeta: d.meta(d.name)})
}
