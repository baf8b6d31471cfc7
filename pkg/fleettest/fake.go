package fleettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/testenv/inmemory"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// fakePoll is how often a fake fleet looks at its watcher while it waits for it.
const fakePoll = 200 * time.Microsecond

// FakeOptions configure a [Fake] fleet. The zero value is a hub alone.
type FakeOptions struct {
	// Members names the member clusters.
	Members []string
	// Scheme is for the clients and the watcher, and is not changed. The default is client-go's.
	// Each of its custom kinds is served with no CRD, and has the status subresource if its Go type has a field Status.
	Scheme *runtime.Scheme
	// ClusterScoped has an object of each custom kind that is not namespaced.
	ClusterScoped []client.Object
	// Watcher has the watcher's other options. The members are added to its Providers.
	Watcher multicluster.Options
}

// FakeFleet is a running watcher over clusters in memory. Its methods and its clusters' fail the test on an error,
// so call them from the test's goroutine. Only Member, Client and Config may be called from any.
type FakeFleet struct {
	// Watcher is replaced by [FakeFleet.StartWatcher].
	Watcher *multicluster.Watcher
	// Hub is one more cluster, which is no member.
	Hub *FakeCluster

	t     T
	opts  FakeOptions
	kinds inmemory.Kinds
	run   *run // nil while the watcher is stopped

	mu       sync.Mutex
	members  map[string]*FakeCluster
	registry multicluster.Registry // nil unless the watcher runs the provider
}

// Fake starts a real watcher over clusters in memory, and stops it in t's clean-up. It returns once the members are connected.
// It needs no program and no port, and works inside testing/synctest.
//
// The clusters keep resource versions, generations, finalizers and managed fields as an API server does.
// They validate only metadata, and have no defaults, admission, RBAC, garbage collection or conversion.
func Fake(t T, opts FakeOptions) *FakeFleet {
	t.Helper()
	check(t, validateMembers(opts.Members))
	opts.Scheme = cmp.Or(opts.Scheme, opts.Watcher.Scheme, builtin.Scheme)
	kinds, err := inmemory.NewKinds(opts.Scheme, opts.ClusterScoped)
	check(t, err)
	f := &FakeFleet{t: t, opts: opts, kinds: kinds, members: map[string]*FakeCluster{}}
	f.Hub = f.newCluster(HubName)
	for _, name := range opts.Members {
		f.AddMember(name)
	}
	f.StartWatcher()
	return f
}

// Member returns the member of that name, joined or not. It panics if there is none, which is a mistake in the test.
func (f *FakeFleet) Member(name string) *FakeCluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[name] == nil {
		panic(fmt.Sprintf("fleettest: the fleet has no member %q, only %q", name, slices.Sorted(maps.Keys(f.members))))
	}
	return f.members[name]
}

// AddMember makes an empty cluster, and has it [FakeCluster.Join].
func (f *FakeFleet) AddMember(name string) *FakeCluster {
	f.t.Helper()
	check(f.t, validateMembers([]string{name}))
	if f.members[name] != nil {
		f.t.Fatalf("fleettest: cluster %q is a member already", name)
	}
	member := f.newCluster(name)
	f.mu.Lock()
	f.members[name] = member
	f.mu.Unlock()
	member.Join()
	return member
}

// StopWatcher stops the watcher, its loops and the hub's managers, as the end of a program does. The clusters stay as they are.
func (f *FakeFleet) StopWatcher() {
	if f.run != nil {
		f.run.stop()
		f.run = nil
	}
}

// StartWatcher starts a new [FakeFleet.Watcher] over the same clusters, after it has stopped one that is running. The test then adds its loops again.
func (f *FakeFleet) StartWatcher() {
	f.t.Helper()
	f.StopWatcher()
	opts := f.opts.Watcher
	opts.Scheme = cmp.Or(opts.Scheme, f.opts.Scheme)
	opts.Providers = append([]multicluster.Provider{fakeProvider{f}}, opts.Providers...)
	watcher, err := multicluster.NewStandalone(opts)
	check(f.t, err)
	f.Watcher, f.run = watcher, newRun(f.t)
	f.run.start(watcher.Start)
	check(f.t, f.run.await(fakePoll, waitTimeout, func() error {
		if goroutine.IsClosed(watcher.Listed()) {
			return nil
		}
		return errors.Join(append([]error{errors.New("a provider has not synced")}, watcher.Status().Errors...)...)
	}))
	for _, member := range f.members {
		member.awaitWatcher()
	}
}

// StartManager returns a running manager for the hub, for a controller that watches the hub too. It stops with the watcher.
func (f *FakeFleet) StartManager() manager.Manager {
	f.t.Helper()
	if f.run == nil {
		f.t.Fatalf("fleettest: the hub's manager runs with the watcher, which is stopped")
	}
	hub, err := newManager(f.Hub.linkConfig, f.opts.Scheme, manager.Options{})
	check(f.t, err)
	f.run.start(hub.Start)
	select {
	case <-hub.Elected():
	case <-f.run.ctx.Done():
		check(f.t, context.Cause(f.run.ctx))
	}
	return hub
}

// fakeProvider gives the watcher the members that have joined.
type fakeProvider struct{ *FakeFleet }

func (p fakeProvider) Run(ctx context.Context, registry multicluster.Registry) error {
	p.mu.Lock()
	p.registry = registry
	for _, member := range p.members {
		if member.joined {
			registry.Set(member.registration())
		}
	}
	registry.Synced()
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.registry = nil
	return nil
}
