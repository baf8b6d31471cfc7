// Package fleettest runs a hub and member clusters for tests, in memory or on real API servers.
//
// [Fake] gives a running watcher over clusters in memory, in milliseconds. A test can add, label, cut, heal and remove them.
//
// [New] or [Start] gives a [Fleet] of real API servers whose members are already joined, and [Fleet.StartWatcher] runs a watcher on it.
// The watcher reaches each member through a proxy that a test can cut, hang, slow and heal, while the test's own client goes around it.
//
// API servers take seconds to start. Start one fleet for a suite, and give each test a [Fleet.Fork] of it.
//
// etcd and kube-apiserver are taken from KUBEBUILDER_ASSETS, or else installed into the user's cache
// folder on first use, which builds etcd from source. As with envtest there are no controllers:
// no garbage collection and no namespace deletion.
package fleettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/hashicorp/go-multierror"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/testenv"
)

// HubName is the [Cluster.Name] of the hub. No member can have it.
const HubName = "hub"

// Options configure a fleet. The zero value is a hub alone.
type Options struct {
	// Members names the member clusters.
	Members []string
	// Unjoined leaves it to the test to [Cluster.Join] them.
	Unjoined bool
	// Namespace is made on every cluster, and holds the cluster Secrets on the hub. The default is "skein-system".
	Namespace string
	// Scheme is for the clients and the manager. Kubernetes' own kinds and CustomResourceDefinition are added to it.
	Scheme *runtime.Scheme
	// CRDs are installed on every cluster.
	CRDs CRDs
	// APIServerFlags are added to each kube-apiserver's, by name without the dashes.
	APIServerFlags map[string]string
	// PlainLists makes the servers refuse streaming lists, so that clients LIST and then WATCH.
	// SKEIN_PLAIN_LISTS=1 in the environment sets it too.
	PlainLists bool
	// HTTP1 makes the members speak only HTTP/1.1, where each watch has a connection of its own and there are no pings.
	HTTP1 bool
}

// T is what this package needs of a test. Both *testing.T and GinkgoT() are one.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Fleet is a hub and its members. It is safe for concurrent use.
type Fleet struct {
	Hub *Cluster
	// Namespace exists on every cluster, and holds the cluster Secrets on the hub.
	Namespace string

	opts    Options
	servers *servers // nil in a fork, which borrows its parent's

	mu      sync.Mutex
	members map[string]*Cluster
}

// New is [Start] for one test or one Ginkgo BeforeSuite: it fails t on an error, and stops the fleet in t's clean-up.
func New(t T, opts Options) *Fleet {
	t.Helper()
	f, err := Start(context.Background(), opts)
	return stopWith(t, f, err)
}

func stopWith(t T, f *Fleet, err error) *Fleet {
	t.Helper()
	check(t, err)
	t.Cleanup(func() {
		if err := f.Stop(); err != nil {
			t.Errorf("fleettest: %v", err)
		}
	})
	return f
}

// Start starts a fleet. ctx bounds the start only: the fleet runs until [Fleet.Stop].
func Start(ctx context.Context, opts Options) (*Fleet, error) {
	if err := validateMembers(opts.Members); err != nil {
		return nil, err
	}
	if opts.Scheme == nil {
		opts.Scheme = runtime.NewScheme()
	}
	if err := errors.Join(builtin.AddToScheme(opts.Scheme), apiextensionsv1.AddToScheme(opts.Scheme)); err != nil {
		return nil, fmt.Errorf("completing the scheme: %w", err)
	}
	opts.PlainLists = opts.PlainLists || os.Getenv("SKEIN_PLAIN_LISTS") == "1"
	binaries, err := testenv.ServersDir(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Namespace: cmp.Or(opts.Namespace, "skein-system"), opts: opts, members: map[string]*Cluster{}}
	if f.servers, err = startServers(ctx, binaries, opts); err != nil {
		return nil, err
	}
	err = f.populate(ctx, opts.Members, f.servers.add)
	if err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

// NewManager returns a manager for the hub that suits a test: it reaches the hub through its proxy, opens no
// metrics port and allows a controller's name to be used again, unless opts says otherwise. The caller starts it.
func (f *Fleet) NewManager(opts manager.Options) (manager.Manager, error) {
	return newManager(f.Hub.ProxyConfig(), f.opts.Scheme, opts)
}

func newManager(config *rest.Config, scheme *runtime.Scheme, opts manager.Options) (manager.Manager, error) {
	opts.Scheme = cmp.Or(opts.Scheme, scheme)
	opts.Metrics.BindAddress = cmp.Or(opts.Metrics.BindAddress, "0")
	opts.Controller.SkipNameValidation = cmp.Or(opts.Controller.SkipNameValidation, new(true))
	return manager.New(config, opts)
}

// Stop ends the fleet's proxies and, unless it is a fork, its servers. It may be called twice.
func (f *Fleet) Stop() error {
	clusters := f.Members()
	if f.Hub != nil {
		clusters = append(clusters, f.Hub)
	}
	var stopping multierror.Group
	for _, c := range clusters {
		stopping.Go(func() error { return c.named(c.proxy.Close()) })
	}
	failures := stopping.Wait()
	if f.servers != nil {
		failures = multierror.Append(failures, f.servers.stop())
	}
	return failures.ErrorOrNil()
}
