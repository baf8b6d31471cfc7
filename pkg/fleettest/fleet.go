// Package fleettest runs a hub and member clusters for tests, on real API servers.
//
// [New] or [Start] gives a [Fleet] whose members are already joined, so a multicluster.Watcher on
// [Fleet.Namespace] finds them. The watcher reaches each member through a proxy that a test can
// cut, hang and heal, while the test's own client goes around it.
//
// API servers take seconds to start. Start one fleet for a suite, and give each test a [Fleet.Fork] of it.
//
// etcd and kube-apiserver are taken from KUBEBUILDER_ASSETS, or else installed into the user's cache
// folder on first use. As with envtest there are no controllers: no garbage collection and no namespace deletion.
package fleettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/assets"
	"github.com/skein/skein/pkg/kubeconfig"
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
	if err != nil {
		t.Fatalf("fleettest: %v", err)
	}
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
	binaries, err := assets.Dir(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Namespace: cmp.Or(opts.Namespace, "skein-system"), opts: opts, members: map[string]*Cluster{}}
	if f.servers, err = startServers(ctx, binaries, opts); err != nil {
		return nil, err
	}
	err = f.populate(ctx, opts.Members, func(string) (*server, error) { return f.servers.add() })
	if err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

// Fork returns a fleet on the same API servers, for one test, and stops it in t's clean-up. It has a
// new Namespace and its own proxies, credentials and Secrets, so forks can run in parallel and fail apart.
// It has the named members of f, or else all of them.
func (f *Fleet) Fork(t T, members ...string) *Fleet {
	t.Helper()
	if len(members) == 0 {
		for _, member := range f.Members() {
			members = append(members, member.Name)
		}
	}
	fork := &Fleet{Namespace: uniqueName("test"), opts: f.opts, members: map[string]*Cluster{}}
	err := validateMembers(members)
	if err == nil {
		err = fork.populate(context.Background(), members, func(name string) (*server, error) {
			if name == HubName {
				return f.Hub.server, nil
			}
			member, err := f.member(name)
			if err != nil {
				return nil, err
			}
			return member.server, nil
		})
	}
	if err != nil {
		err = errors.Join(err, fork.Stop())
	}
	return stopWith(t, fork, err)
}

func validateMembers(names []string) error {
	for n, name := range names {
		if err := kubeconfig.ValidateName(name); err != nil {
			return err
		}
		if name == HubName {
			return fmt.Errorf("no member can be called %q, which is the hub's name", name)
		}
		if slices.Contains(names[:n], name) {
			return fmt.Errorf("the member %q is given twice", name)
		}
	}
	return nil
}

// populate opens the hub and the members at once, and then joins the members.
func (f *Fleet) populate(ctx context.Context, members []string, serverOf func(name string) (*server, error)) error {
	var opening multierror.Group
	for _, name := range append([]string{HubName}, members...) {
		opening.Go(func() error { return f.open(ctx, name, serverOf) })
	}
	if err := opening.Wait().ErrorOrNil(); err != nil || f.opts.Unjoined {
		return err
	}
	for _, member := range f.Members() {
		if err := member.Join(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) open(ctx context.Context, name string, serverOf func(name string) (*server, error)) error {
	s, err := serverOf(name)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", name, err)
	}
	c, err := newCluster(ctx, f, name, s)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case name == HubName:
		f.Hub = c
	case f.members[name] != nil:
		return errors.Join(fmt.Errorf("cluster %q was added twice", name), c.proxy.Close())
	default:
		f.members[name] = c
	}
	return nil
}

// AddMember starts another member, and joins it unless [Options.Unjoined] is set. A fork cannot start servers.
func (f *Fleet) AddMember(ctx context.Context, name string) (*Cluster, error) {
	if f.servers == nil {
		return nil, fmt.Errorf("cluster %q: a fork cannot start servers; add the member to the fleet before forking it", name)
	}
	if _, err := f.member(name); err == nil {
		return nil, fmt.Errorf("cluster %q is a member already", name)
	}
	if err := validateMembers([]string{name}); err != nil {
		return nil, err
	}
	if err := f.open(ctx, name, func(string) (*server, error) { return f.servers.add() }); err != nil {
		return nil, err
	}
	member, err := f.member(name)
	if err == nil && !f.opts.Unjoined {
		err = member.Join(ctx)
	}
	return member, err
}

// RemoveMember makes a member [Cluster.Leave] and, unless f is a fork, stops its API server.
func (f *Fleet) RemoveMember(ctx context.Context, name string) error {
	member, err := f.member(name)
	if err != nil {
		return err
	}
	if err := member.Leave(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	delete(f.members, name)
	f.mu.Unlock()
	err = member.proxy.Close()
	if f.servers != nil {
		err = errors.Join(err, member.server.stop())
	}
	return member.named(err)
}

// Member returns the member of that name. It panics if there is none, which is a mistake in the test.
func (f *Fleet) Member(name string) *Cluster {
	member, err := f.member(name)
	if err != nil {
		panic("fleettest: " + err.Error())
	}
	return member
}

func (f *Fleet) member(name string) (*Cluster, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if member := f.members[name]; member != nil {
		return member, nil
	}
	return nil, fmt.Errorf("the fleet has no member %q, only %q", name, slices.Sorted(maps.Keys(f.members)))
}

// Members returns the members, joined or not, sorted by name.
func (f *Fleet) Members() []*Cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.members), func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
}

// NewManager returns a manager for the hub that suits a test: it reaches the hub through its proxy, opens no
// metrics port and allows a controller's name to be used again, unless opts says otherwise. The caller starts it.
func (f *Fleet) NewManager(opts manager.Options) (manager.Manager, error) {
	opts.Scheme = cmp.Or(opts.Scheme, f.opts.Scheme)
	opts.Metrics.BindAddress = cmp.Or(opts.Metrics.BindAddress, "0")
	opts.Controller.SkipNameValidation = cmp.Or(opts.Controller.SkipNameValidation, new(true))
	return manager.New(f.Hub.ProxyConfig(), opts)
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
