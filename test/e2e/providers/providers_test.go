// Package providers_test runs package providers under a watcher, on real API servers.
package providers_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/clusterprofile"
)

// servers is forked by every test.
var servers *fleettest.Fleet

func TestMain(m *testing.M) {
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east"}, Unjoined: true}); err != nil {
		log.Fatal(err)
	}
	if code := m.Run(); code != 0 {
		err = fmt.Errorf("the tests ended with code %d", code)
	}
	if err := errors.Join(err, servers.Stop(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

type watcher struct {
	*multicluster.Watcher
	t *testing.T
}

func watch(t *testing.T, provider multicluster.Provider) watcher {
	t.Helper()
	w, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{provider}})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, w.Start(t.Context())) })
	t.Cleanup(running.Wait)
	return watcher{w, t}
}

// await waits for the state of each cluster, as "name State", and then for the reason of each rejection.
func (w watcher) await(want ...string) {
	w.t.Helper()
	await.That(w.t, func(c *assert.CollectT) {
		status := w.Status()
		var got []string
		for _, cluster := range status.Clusters {
			got = append(got, cluster.Name+" "+string(cluster.State))
		}
		for _, rejection := range status.Rejected {
			got = append(got, rejection.Reason)
		}
		assert.Equal(c, want, got, "%+v", status)
	})
}

// connection returns what stays the same for as long as the cluster's connection lasts.
func (w watcher) connection(name string) ctrl.Manager {
	w.t.Helper()
	mgr, err := w.Cluster(name)
	require.NoError(w.t, err)
	require.NoError(w.t, mgr.GetAPIReader().List(w.t.Context(), &corev1.NamespaceList{}))
	return mgr
}

func TestKubeconfigFolder(t *testing.T) {
	member := servers.Fork(t).Member("east")
	dir := t.TempDir()
	write := func(name string, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	file, err := member.Kubeconfig(t.Context())
	require.NoError(t, err)
	config, err := kubeconfig.ToRESTConfig(file)
	require.NoError(t, err)
	write("ca", config.CAData)
	write("token", []byte(config.BearerToken))
	file, err = kubeconfig.FromRESTConfig("gke_p_z_c", &rest.Config{Host: config.Host, BearerTokenFile: "token", TLSClientConfig: rest.TLSClientConfig{CAFile: "ca"}})
	require.NoError(t, err)
	text, err := clientcmd.Write(*file)
	require.NoError(t, err)
	write("config", text)

	const name = "gke-p-z-c-daba09dd"
	w := watch(t, providers.Kubeconfig(dir))
	w.await(name + " Ready")
	first := w.connection(name)

	write("token", []byte("wrong"))
	w.await(name + " Degraded")
	write("token", []byte(config.BearerToken))
	w.await(name + " Ready")
	write("config", text[:len(text)-2])
	w.await(name+" Ready", providers.ReasonTruncated)
	require.Same(t, first, w.connection(name))

	require.NoError(t, errors.Join(os.Remove(filepath.Join(dir, "config")), os.Remove(filepath.Join(dir, "ca")), os.Remove(filepath.Join(dir, "token"))))
	w.await()
}

// The steps share one CRD and one build of the plugin, so they run in order.
func TestClusterProfile(t *testing.T) {
	fleet := servers.Fork(t)
	ctx, hub, member := t.Context(), fleet.Hub.Client(), fleet.Member("east")
	inventory := clusterprofile.New(t, fleet)
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "clusterprofiles.multicluster.x-k8s.io"}}
	deleteCRD := func() {
		require.NoError(t, hub.Delete(ctx, crd))
		await.That(t, func(c *assert.CollectT) {
			assert.True(c, apierrors.IsNotFound(hub.Get(ctx, client.ObjectKeyFromObject(crd), crd.DeepCopy())))
		})
	}
	patchStatus := func(name, version, status string) {
		profile := inventory.Profile(name)
		profile.SetAPIVersion("multicluster.x-k8s.io/" + version)
		require.NoError(t, hub.Status().Patch(ctx, profile, client.RawPatch(types.JSONPatchType, []byte(status))))
	}
	// This account may list and watch the profiles, once it is bound, and may not see the CRD.
	limited := fleet.Hub.ProxyConfig()
	limited.Impersonate.UserName = "reader"
	opts := providers.ClusterProfileOptions{Namespaces: []string{fleet.Namespace}, ProviderFile: inventory.ProviderFile}

	t.Log("The CRD is missing, and then the permission")
	deleteCRD()
	w := watch(t, providers.ClusterProfile(limited, opts))
	w.await(multicluster.ReasonKindNotServed)
	require.NoError(t, fleet.Hub.InstallCRDs(inventory.CRDs))
	w.await(multicluster.ReasonForbidden)
	inventory.Put(t, "east", member, map[string]string{"tier": "gold"})
	inventory.Put(t, "spare", member, nil)
	reader := metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "reader"}
	require.NoError(t, hub.Create(ctx, &rbacv1.Role{ObjectMeta: reader, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"multicluster.x-k8s.io"}, Resources: []string{"clusterprofiles"}, Verbs: []string{"list", "watch"}},
	}}))
	require.NoError(t, hub.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: reader, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "reader"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}},
	}))
	w.await("east Ready", "spare Ready")
	first := w.connection("east")

	t.Log("Only v1alpha1's older field is set, and then nothing")
	patchStatus("east", "v1alpha1", `[{"op": "move", "from": "/status/accessProviders", "path": "/status/credentialProviders"}]`)
	patchStatus("spare", "v1alpha2", `[{"op": "remove", "path": "/status/accessProviders"}]`)
	w.await("east Ready", "spare Degraded")
	misspelt := opts
	misspelt.Namespaces = []string{fleet.Namespace, "misspelt"}
	watch(t, providers.ClusterProfile(fleet.Hub.Config(), misspelt)).await("east Ready", "spare Invalid", providers.ReasonUnreadable)
	inventory.Put(t, "east", member, nil)

	// Once the label has arrived, so has the status before it, and the outage cannot come between them.
	t.Log("A label changes")
	inventory.Put(t, "east", member, map[string]string{"tier": "tin"})
	await.That(t, func(c *assert.CollectT) {
		status, err := w.ClusterStatus("east")
		require.NoError(c, err)
		assert.Equal(c, map[string]string{"tier": "tin"}, status.Labels)
		assert.Equal(c, "ClusterProfile "+fleet.Namespace+"/east", status.Source)
	})

	t.Log("A profile is deleted during an outage of the hub")
	fleet.Hub.Cut()
	inventory.Delete(t, "spare")
	w.await("east Ready", "spare Degraded", multicluster.ReasonWatchFailed)
	fleet.Hub.Heal()
	w.await("east Ready")

	t.Log("The hub stops serving v1alpha1")
	require.NoError(t, hub.Patch(ctx, crd.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`))))
	await.That(t, func(c *assert.CollectT) {
		old := inventory.Profile("east")
		old.SetAPIVersion("multicluster.x-k8s.io/v1alpha1")
		assert.Error(c, hub.Get(ctx, client.ObjectKeyFromObject(old), old))
	})
	inventory.Put(t, "spare", member, nil)
	w.await("east Ready", "spare Ready")
	inventory.Delete(t, "spare")
	w.await("east Ready")

	t.Log("The CRD is deleted, and installed again with no profile")
	deleteCRD()
	w.await("east Ready", multicluster.ReasonKindNotServed, multicluster.ReasonKindNotServed)
	require.NoError(t, fleet.Hub.InstallCRDs(inventory.CRDs))
	// Once this one has come and gone, a removal of east would have been carried out too.
	inventory.Put(t, "spare", member, nil)
	w.await("east Ready", "spare Ready", multicluster.ReasonKindNotServed)
	inventory.Delete(t, "spare")
	w.await("east Ready", multicluster.ReasonKindNotServed)
	require.Same(t, first, w.connection("east"))

	inventory.Put(t, "east", member, nil)
	w.await("east Ready")
	inventory.Delete(t, "east")
	w.await()
}
