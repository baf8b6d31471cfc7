package conformance_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	probeInterval = 2 * time.Second
	probeTimeout  = 5 * time.Second
	watchTimeout  = 8 * time.Second
	pollInterval  = 500 * time.Millisecond
)

// The bound is below the default WatchTimeout, so a way that does not heed the option fails.
var bound = flag.Duration("conformance.bound", 110*time.Second, "how long a way may take to show a fault, or to converge")

func startServers(t *testing.T, opts fleettest.Options) *fleettest.Fleet {
	t.Helper()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(groupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
	hubCRDs, err := crds.All()
	require.NoError(t, errors.Join(err, inventory.AddToScheme(scheme), policy.AddToScheme(scheme), placement.AddToScheme(scheme), search.AddToScheme(scheme)))
	opts.Members, opts.Scheme = []string{"healthy", "sick"}, scheme
	opts.CRDs.Objects = []*apiextensionsv1.CustomResourceDefinition{crdOf(widgetKind), crdOf(templateKind), crdOf(copyKind)}
	servers := fleettest.New(t, opts)
	require.NoError(t, servers.Hub.InstallCRDs(fleettest.CRDs{Objects: hubCRDs}))
	return servers
}

// rig is a fork of the servers for one fault, with the ways that run on it.
type rig struct {
	*testing.T
	fork          *fleettest.Fleet
	healthy, sick *member
	cells         []*cell
	// changes counts the calls of change.
	changes int
	// faulty is set from the fault on, and shown from when every way has reported it until it ends.
	faulty, shown atomic.Bool
	// restored is set once the sick member has been restored, and finished once every check has been made.
	restored, finished bool
	// stop ends what start has started.
	stop    func()
	running sync.WaitGroup
}

type member struct {
	*fleettest.Cluster
	// joined is its name in the fleet. Forks share the hub's KubernetesClusters, so each needs its own.
	joined string
}

func newRig(t *testing.T, servers *fleettest.Fleet) *rig {
	t.Helper()
	r := &rig{T: t, fork: servers.Fork(t)}
	for _, cluster := range append(r.fork.Members(), r.fork.Hub) {
		for _, each := range []namespace{first, second, exchange} {
			r.must(cluster.Client().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace(each)}}))
		}
	}
	r.healthy, r.sick = r.join("healthy"), r.join("sick")
	r.eachSource(func(objects collection, name func(role string) string) {
		for _, role := range []string{kept, updated + "1", updated + "2", removed + "1", removed + "2"} {
			r.must(objects.create(name(role), "1s", ""))
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) members() []*member { return []*member{r.healthy, r.sick} }

func (r *rig) namespace(end namespace) string { return r.fork.Namespace + "-" + string(end) }

// own is the metadata of a cluster-scoped object on the hub that only this rig's controllers see.
func (r *rig) own(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"fork": r.fork.Namespace}}
}

func (r *rig) join(name string) *member {
	m := &member{Cluster: r.fork.Member(name), joined: name + "-" + r.fork.Namespace}
	hub, secret := r.fork.Hub.Client(), &corev1.Secret{}
	r.must(hub.Get(r.Context(), client.ObjectKey{Namespace: r.fork.Namespace, Name: name}, secret))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, kubeconfig.NameAnnotation, m.joined)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, kubeconfig.NamespacesAnnotation, r.namespace(first)+","+r.namespace(second))
	r.must(hub.Update(r.Context(), secret))
	r.must(hub.Create(r.Context(), &inventory.KubernetesCluster{ObjectMeta: r.own(m.joined)}))
	return m
}

// credentials returns what the member's Secret has now.
func (r *rig) credentials(m *member) *rest.Config {
	file, err := m.Kubeconfig(r.Context())
	r.must(err)
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	r.must(err)
	return config
}

func (r *rig) objects(cluster *fleettest.Cluster, kind schema.GroupVersionKind, in namespace) collection {
	return collection{r.Context(), cluster, kind, r.namespace(in)}
}

func (r *rig) widgets(m *member, in namespace) collection {
	return r.objects(m.Cluster, widgetKind, in)
}

func (r *rig) templates(in namespace) collection { return r.objects(r.fork.Hub, templateKind, in) }

// eachSource visits the collections that the test writes and the ways read.
func (r *rig) eachSource(visit func(objects collection, name func(role string) string)) {
	for _, in := range []namespace{first, second} {
		for _, objects := range []collection{r.widgets(r.healthy, in), r.widgets(r.sick, in), r.templates(in)} {
			visit(objects, func(role string) string { return nameOf(objects.cluster.Name, in, role) })
		}
	}
}

// change creates, updates and deletes an object in each namespace of each cluster. It can be called twice.
func (r *rig) change() {
	r.changes++
	n := strconv.Itoa(r.changes)
	r.eachSource(func(objects collection, name func(role string) string) {
		r.must(errors.Join(objects.create(name(created+n), "2s", ""), objects.update(name(updated+n), "2s"), objects.delete(name(removed+n))))
	})
}

// editCopies changes one object in each collection that a way writes on the sick member. The way must repair it.
func (r *rig) editCopies() {
	for _, c := range r.cells {
		for _, copies := range c.copies {
			if copies.cluster != r.sick.Cluster || c.failure() != nil {
				continue
			}
			objects, err := copies.list()
			r.must(err)
			for _, obj := range objects {
				if neverDeleted(obj.GetName()) {
					r.must(copies.update(obj.GetName(), "59s"))
					break
				}
			}
		}
	}
}

// start runs every way, with nothing in memory.
func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.Context())
	r.stop = func() {
		cancel()
		r.running.Wait()
	}
	r.Cleanup(r.stop)
	for _, c := range r.cells {
		c.program = c.start(ctx, r, c)
		r.running.Go(func() { c.monitor(ctx, r) })
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// watch runs a manager and a watcher until ctx ends. Each way has its own, so that no way's report can stand in for another's.
func (r *rig) watch(ctx context.Context, c *cell, members multicluster.CacheOptions, add func(manager.Manager, *multicluster.Watcher) error) *multicluster.Watcher {
	own := cache.ByObject{Label: labels.SelectorFromSet(r.own("").Labels)}
	hub, err := r.fork.NewManager(manager.Options{Cache: cache.Options{
		DefaultNamespaces: map[string]cache.Config{r.fork.Namespace: {}, r.namespace(first): {}, r.namespace(second): {}},
		ByObject:          map[client.Object]cache.ByObject{&inventory.KubernetesCluster{}: own, &search.ResourceRegistry{}: own},
	}})
	r.must(err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{
		Name: fmt.Sprintf("%s-%s", c.name, r.fork.Namespace), Namespaces: []string{r.fork.Namespace}, Cache: members, WithoutEvents: true,
		ProbeInterval: probeInterval, ProbeTimeout: probeTimeout, WatchTimeout: watchTimeout,
	})
	r.must(err)
	r.must(add(hub, watcher))
	r.running.Go(func() { assert.NoError(r, hub.Start(ctx), c.name) })
	return watcher
}

func (r *rig) other(m *member) *member {
	if m == r.sick {
		return r.healthy
	}
	return r.sick
}

// ensure creates an object on the hub, unless an earlier start has.
func (r *rig) ensure(obj client.Object) {
	r.must(client.IgnoreAlreadyExists(r.fork.Hub.Client().Create(r.Context(), obj)))
}
