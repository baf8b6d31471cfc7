package cli_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/accounts"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

func TestSyncWithConfinedAccounts(t *testing.T) {
	d := newDesk(t)
	hub, ns := d.fleet.Hub, d.fleet.Namespace
	config := func(member, selector string) string {
		return fmt.Sprintf("clusterID: %s\nlocalNamespace: %s\nresources: [{apiVersion: v1, kind: ConfigMap, namespaces: [%[2]s], labelSelector: %q}]\n", member, ns, selector)
	}
	atBroker := d.confine(hub, "configmaps")
	d.confine(d.east, "configmaps")
	d.confine(d.west, "configmaps")
	west := d.startSync(d.west, config("west", "share"), brokerVariables(atBroker, ns))
	east := d.startSync(d.east, config("east", "share")+d.brokerKey(), nil)

	gone := d.share(d.east, ns, "gone", "yes")
	d.share(d.east, ns, "narrowed", "maybe")
	d.share(d.east, ns, "kept", "yes")
	d.share(d.west, ns, "from-west", "yes")
	d.awaitCopies(d.west, ns, "east/gone", "east/kept", "east/narrowed")
	d.awaitCopies(d.east, ns, "west/from-west")
	east.awaitPage(east.health+"/readyz", "^200 ok")
	east.awaitPage(east.metrics+"/metrics", `skein_broker_writes_total\{direction="localToRemote",kind="[^"]*ConfigMap[^"]*",syncer="skein-sync",verb="create"\} 3`)

	east.Interrupt()
	d.must(d.east.Client().Delete(d.ctx, gone))
	d.startSync(d.east, config("east", "share=yes")+d.brokerKey(), nil)
	d.awaitCopies(d.west, ns, "east/kept")

	west.Stop(syscall.SIGTERM)
	require.Empty(t, west.Stdout.String())
	require.NotContains(t, west.Stderr.String(), atBroker.BearerToken)
}

func TestSyncKeepsNamespacesWithUniqueNames(t *testing.T) {
	d := newDesk(t)
	one, two := d.fleet.Namespace, d.fleet.Namespace+"-two"
	var east *syncProcess
	for _, member := range []*fleettest.Cluster{d.west, d.east} {
		d.must(member.Client().Create(d.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: two}}))
		d.share(member, one, "web", "yes")
		d.share(member, two, "web", "yes")
		// It sees the other tests' imports, and would clean them up if it had their syncs' name.
		east = d.startSync(member, fmt.Sprintf(`
clusterID: %s
name: %s
keepNamespaces: true
resources: [{apiVersion: v1, kind: ConfigMap, namespaces: [%[2]s, %s], labelSelector: share, uniqueNames: true}]
`, member.Name, one, two)+d.brokerKey(), nil)
	}
	for _, ns := range []string{one, two} {
		d.awaitCopies(d.east, ns, "west/web-"+ns+"-west-[0-9a-f]{10}")
		d.awaitCopies(d.west, ns, "east/web-"+ns+"-east-[0-9a-f]{10}")
	}
	d.must(d.west.Client().Delete(d.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: two, Name: "web"}}))
	d.awaitCopies(d.east, two)

	stray := &corev1.ConfigMap{ObjectMeta: d.meta("stray")}
	stray.Labels = map[string]string{"share": "yes", broker.ClusterIDLabelKey: "north"}
	d.must(d.fleet.Hub.Client().Create(d.ctx, stray))
	const failing = `skein_broker_failing_objects\{direction="remoteToLocal",[^}]*reason="invalid"[^}]*\} `
	east.awaitPage(east.metrics+"/metrics", failing+"1")
	east.Stderr.Await(t, "the copy has no namespace")
	d.must(d.fleet.Hub.Client().Delete(d.ctx, stray))
	east.awaitPage(east.metrics+"/metrics", failing+"0")
	d.awaitCopies(d.east, one, "west/web-.*")
}

func TestSyncSaysWhyItIsNotReady(t *testing.T) {
	d := newDesk(t)
	hub, ns := d.fleet.Hub, d.fleet.Namespace
	atBroker := d.confine(hub)
	atBroker.BearerToken = "not-a-good-token"
	refused := d.startSync(d.west, d.plainConfig(), brokerVariables(atBroker, ns), "--log-level", "debug")
	refused.awaitPage(refused.health+"/readyz", "^503 .*in the broker: .*(Unauthorized|credentials)")
	refused.awaitPage(refused.health+"/healthz", "^200 ok")
	refused.Interrupt()
	require.NotContains(t, refused.Stderr.String(), atBroker.BearerToken)

	hub.Cut()
	d.share(d.east, ns, "web", "yes")
	sync := d.startSync(d.east, d.plainConfig()+d.brokerKey(), nil)
	const outage = "^503 .*in the broker: .*(EOF|reset|broken pipe|refused|closed)"
	sync.awaitPage(sync.health+"/readyz", outage)
	hub.Heal()
	sync.awaitPage(sync.health+"/readyz", "^503 .*in the broker: .*forbidden")
	d.grant(hub, "configmaps")
	sync.awaitPage(sync.health+"/readyz", "^200 ok")
	d.awaitCopies(hub, ns, "east/web")

	hub.Cut()
	sync.awaitPage(sync.health+"/readyz", outage)
	sync.awaitPage(sync.health+"/healthz", "^200 ok")
	sync.Interrupt()
}

func TestSyncStandsBy(t *testing.T) {
	d := newDesk(t)
	lease := &coordinationv1.Lease{ObjectMeta: d.meta("skein-sync")}
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("another replica"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())}
	d.must(d.east.Client().Create(d.ctx, lease))
	d.confine(d.east, "configmaps")
	d.share(d.east, d.fleet.Namespace, "web", "yes")

	sync := d.startSync(d.east, d.plainConfig()+d.brokerKey(), nil, "--leader-elect", "--cluster-namespace", d.fleet.Namespace)
	sync.awaitPage(sync.health+"/readyz", "^503 waiting for the Lease .*forbidden")
	d.grant(d.east, "leases")
	sync.awaitPage(sync.health+"/readyz", "^200 standby")
	d.awaitCopies(d.fleet.Hub, d.fleet.Namespace)

	d.must(d.east.Client().Delete(d.ctx, lease))
	d.awaitCopies(d.fleet.Hub, d.fleet.Namespace, "east/web")
	sync.awaitPage(sync.health+"/readyz", "^200 ok")
	sync.Interrupt()
	d.must(d.east.Client().Get(d.ctx, client.ObjectKeyFromObject(lease), lease))
	require.Empty(t, *lease.Spec.HolderIdentity)
}

func TestSyncRefusesBadConfigs(t *testing.T) {
	d := newDesk(t)
	good, path := d.plainConfig()+d.brokerKey(), filepath.Join(d.dir, "sync.yaml")
	for content, want := range map[string]string{
		good + "worker: 1": `line 5: unknown key "worker"; the keys here are clusterID,`,
		strings.Replace(good, "labelSelector: share", "labelSelector: a b", 1): "resources[0].labelSelector: ",
		strings.Replace(good, "hub.kubeconfig", "absent", 1):                   "broker.kubeconfig: ",
		d.plainConfig(): "broker.kubeconfig: it is required",
	} {
		d.must(os.WriteFile(path, []byte(content), 0o600))
		d.fails(path+": "+want, "sync", "--config", path)
	}
	d.fails("--config is required", "sync")
}

func (d *desk) plainConfig() string {
	return fmt.Sprintf("clusterID: east\nlocalNamespace: %s\nresources: [{apiVersion: v1, kind: ConfigMap, namespaces: [%[1]s], labelSelector: share}]\n", d.fleet.Namespace)
}

func (d *desk) brokerKey() string {
	return "broker: {kubeconfig: hub.kubeconfig, namespace: " + d.fleet.Namespace + "}\n"
}

func brokerVariables(config *rest.Config, namespace string) []string {
	return []string{
		"BROKER_K8S_APISERVER=" + strings.Trim(strings.TrimPrefix(config.Host, "https://"), "/"), "BROKER_K8S_APISERVERTOKEN=" + config.BearerToken,
		"BROKER_K8S_CA=" + base64.StdEncoding.EncodeToString(config.CAData), "BROKER_K8S_REMOTENAMESPACE=" + namespace,
	}
}

// confine gives the cluster's kubeconfig an account that may use the resources in the test's namespace, and nothing else.
func (d *desk) confine(c *fleettest.Cluster, resources ...string) *rest.Config {
	d.t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: d.meta("sync")}
	d.must(c.Client().Create(d.ctx, account))
	config, err := accounts.Config(d.ctx, c.Client(), c.ProxyConfig(), account.Namespace, account.Name)
	d.must(err)
	for _, resource := range resources {
		d.grant(c, resource)
	}
	d.must(kubefile.Write(d.path(c), c.Name, config))
	return config
}

func (d *desk) grant(c *fleettest.Cluster, resource string) {
	d.t.Helper()
	d.must(c.Client().Create(d.ctx, &rbacv1.Role{ObjectMeta: d.meta(resource), Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"*"}, Resources: []string{resource}, Verbs: []string{"get", "list", "watch", "create", "update", "delete"},
	}}}))
	d.must(c.Client().Create(d.ctx, &rbacv1.RoleBinding{
		ObjectMeta: d.meta(resource), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: resource},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: d.fleet.Namespace, Name: "sync"}},
	}))
}

func (d *desk) share(member *fleettest.Cluster, namespace, name, label string) *corev1.ConfigMap {
	d.t.Helper()
	obj := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"share": label}},
		Data:       map[string]string{"author": member.Name},
	}
	d.must(member.Client().Create(d.ctx, obj))
	return obj
}

// awaitCopies takes a pattern of "<author>/<name>" for each copy in the namespace, in the order of their names.
func (d *desk) awaitCopies(cluster *fleettest.Cluster, namespace string, want ...string) {
	d.t.Helper()
	await.That(d.t, func(c *assert.CollectT) {
		var copies corev1.ConfigMapList
		require.NoError(c, cluster.Client().List(d.ctx, &copies, client.InNamespace(namespace), client.HasLabels{broker.ClusterIDLabelKey}))
		var got []string
		for _, each := range copies.Items {
			got = append(got, each.Data["author"]+"/"+each.Name)
		}
		assert.Regexp(c, "^"+strings.Join(want, " ")+"$", strings.Join(got, " "))
	})
}

type syncProcess struct {
	*process.Process
	t               *testing.T
	health, metrics string
}

func (d *desk) startSync(member *fleettest.Cluster, config string, env []string, flags ...string) *syncProcess {
	d.t.Helper()
	path := filepath.Join(d.dir, member.Name+".yaml")
	d.must(os.WriteFile(path, []byte(config), 0o600))
	p := &syncProcess{t: d.t, health: d.freeAddress(), metrics: d.freeAddress()}
	p.Process = startSkein(d.t, env, append([]string{
		"sync", "--config", path, "--kubeconfig", d.path(member), "--health-probe-bind-address", p.health, "--metrics-bind-address", p.metrics,
	}, flags...)...)
	return p
}

func (d *desk) freeAddress() string {
	d.t.Helper()
	address, err := process.FreeAddress(d.ctx)
	d.must(err)
	return address
}

// awaitPage waits until "<status> <body>" matches pattern.
func (p *syncProcess) awaitPage(address, pattern string) {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) {
		request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+address, nil)
		require.NoError(c, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(c, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(c, response.Body.Close())
		require.NoError(c, err)
		assert.Regexp(c, pattern, fmt.Sprintf("%d %s", response.StatusCode, body))
	})
}
