package core_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
	"github.com/skein/skein/test/internal/clusterprofile"
)

// clusterSource is one place that clusters come from, as its operator edits it.
type clusterSource struct {
	// use has a watcher take its clusters from this source alone.
	use func(*multicluster.Options)
	// put adds or updates a cluster, with the member's present credentials.
	put    func(name string, member *fleettest.Cluster, labels map[string]string)
	remove func(name string)
	// fail makes the source unreadable until mend is called.
	fail func() (mend func())
	// kind is that of the object which gets a cluster's Events, if there is one. It has the cluster's name.
	kind string
}

var clusterSources = []struct {
	name string
	new  func(testing.TB, *fleettest.Fleet) clusterSource
}{{"secrets", secretSource}, {"custom", customSource}, {"files", fileSource}, {"profiles", profileSource}}

func only(provider multicluster.Provider) func(*multicluster.Options) {
	return func(o *multicluster.Options) { o.Namespaces, o.Providers = nil, []multicluster.Provider{provider} }
}

func cutHub(fleet *fleettest.Fleet) func() func() {
	return func() func() {
		fleet.Hub.Cut()
		return fleet.Hub.Heal
	}
}

func kubeconfigOf(t testing.TB, member *fleettest.Cluster) *clientcmdapi.Config {
	t.Helper()
	file, err := member.Kubeconfig(t.Context())
	require.NoError(t, err)
	return file
}

func configOf(t testing.TB, member *fleettest.Cluster) *rest.Config {
	t.Helper()
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfigOf(t, member), nil).ClientConfig()
	require.NoError(t, err)
	return config
}

func secretSource(t testing.TB, fleet *fleettest.Fleet) clusterSource {
	t.Helper()
	secretOf := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: name}}
	}
	return clusterSource{
		kind: "Secret", fail: cutHub(fleet),
		use: func(o *multicluster.Options) { o.Namespaces, o.Providers = []string{fleet.Namespace}, nil },
		put: func(name string, member *fleettest.Cluster, given map[string]string) {
			secret := secretOf(name)
			_, err := controllerutil.CreateOrPatch(t.Context(), fleet.Hub.Client(), secret, func() error {
				data, err := clientcmd.Write(*kubeconfigOf(t, member))
				secret.Labels, secret.Data = labels.Merge(given, labels.Set{kubeconfig.ClusterLabel: "true"}), map[string][]byte{"kubeconfig": data}
				return err
			})
			require.NoError(t, err)
		},
		remove: func(name string) { require.NoError(t, fleet.Hub.Client().Delete(t.Context(), secretOf(name))) },
	}
}

func customSource(t testing.TB, fleet *fleettest.Fleet) clusterSource {
	t.Helper()
	p := newInventory()
	return clusterSource{
		kind: "ConfigMap", use: only(p), remove: p.remove, fail: p.fail,
		put: func(name string, member *fleettest.Cluster, labels map[string]string) {
			source := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: name}}
			p.set(multicluster.Registration{Name: name, Config: configOf(t, member), Labels: labels, Source: source})
		},
	}
}

func fileSource(t testing.TB, _ *fleettest.Fleet) clusterSource {
	t.Helper()
	dir := t.TempDir()
	return clusterSource{
		use: only(providers.Kubeconfig(dir)),
		put: func(name string, member *fleettest.Cluster, labels map[string]string) {
			file := kubeconfigOf(t, member)
			settings, err := json.Marshal(map[string]map[string]string{"labels": labels})
			require.NoError(t, err)
			entry := file.Contexts[file.CurrentContext]
			entry.Extensions = map[string]runtime.Object{providers.ContextExtension: &runtime.Unknown{Raw: settings}}
			file.CurrentContext, file.Contexts = name, map[string]*clientcmdapi.Context{name: entry}
			require.NoError(t, clientcmd.WriteToFile(*file, filepath.Join(dir, name)))
		},
		remove: func(name string) { require.NoError(t, os.Remove(filepath.Join(dir, name))) },
		fail: func() func() {
			path := filepath.Join(dir, "east")
			whole, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, []byte("clusters: ["), 0o600))
			return func() { require.NoError(t, os.WriteFile(path, whole, 0o600)) }
		},
	}
}

func profileSource(t testing.TB, fleet *fleettest.Fleet) clusterSource {
	t.Helper()
	profiles := clusterprofile.New(t, fleet)
	return clusterSource{
		kind: "ClusterProfile", fail: cutHub(fleet),
		use: only(providers.ClusterProfile(fleet.Hub.ProxyConfig(),
			providers.ClusterProfileOptions{Namespaces: []string{fleet.Namespace}, ProviderFile: profiles.ProviderFile})),
		put: func(name string, member *fleettest.Cluster, labels map[string]string) {
			profiles.Put(t, name, member, labels)
		},
		remove: func(name string) { profiles.Delete(t, name) },
	}
}

// inventory is a provider as a user would write one. Several watchers may run it.
type inventory struct {
	mu       sync.Mutex
	clusters map[string]multicluster.Registration
	runs     map[*multicluster.Registry]context.CancelCauseFunc
	failure  error
}

func newInventory(clusters ...multicluster.Registration) *inventory {
	p := &inventory{clusters: map[string]multicluster.Registration{}, runs: map[*multicluster.Registry]context.CancelCauseFunc{}}
	for _, r := range clusters {
		p.set(r)
	}
	return p
}

func (p *inventory) Run(ctx context.Context, registry multicluster.Registry) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p.mu.Lock()
	if p.runs[&registry] = stop; p.failure != nil {
		stop(p.failure)
	} else {
		for _, r := range p.clusters {
			registry.Set(r)
		}
		registry.Synced()
	}
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.runs, &registry)
	return context.Cause(ctx)
}

func (p *inventory) set(r multicluster.Registration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clusters[r.Name] = r
	for registry := range p.runs {
		(*registry).Set(r)
	}
}

func (p *inventory) remove(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clusters, name)
	for registry := range p.runs {
		(*registry).Remove(name)
	}
}

func (p *inventory) fail() (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = errors.New("the inventory is down")
	for _, stop := range p.runs {
		stop(p.failure)
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.failure = nil
	}
}
