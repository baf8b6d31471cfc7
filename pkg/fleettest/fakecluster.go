package fleettest

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/testenv/inmemory"
	"github.com/skein/skein/pkg/multicluster"
)

// FakeCluster is the hub or a member of a [FakeFleet].
type FakeCluster struct {
	Name string

	fleet  *FakeFleet
	server *inmemory.Server
	link   *inmemory.Link
	client client.WithWatch
	// linkConfig stays the same, or new labels would look like new credentials.
	linkConfig *rest.Config

	// These are written under fleet.mu.
	joined bool
	labels map[string]string
}

func (f *FakeFleet) newCluster(name string) *FakeCluster {
	f.t.Helper()
	c := &FakeCluster{Name: name, fleet: f, server: inmemory.NewServer(f.kinds)}
	c.link = inmemory.NewLink(c.server)
	c.linkConfig = c.config(c.link)
	var err error
	c.client, err = client.NewWithWatch(c.Config(), client.Options{Scheme: f.opts.Scheme})
	check(f.t, err)
	return c
}

func (c *FakeCluster) config(transport http.RoundTripper) *rest.Config {
	// No name under "invalid" resolves, so a client that drops the transport reaches nothing.
	return &rest.Config{Host: "http://" + c.Name + ".invalid", Transport: transport, QPS: -1}
}

// Client returns a client with no cache. It works while the cluster is cut.
func (c *FakeCluster) Client() client.WithWatch { return c.client }

// Config returns a configuration for other clients in this process. It works while the cluster is cut.
func (c *FakeCluster) Config() *rest.Config { return c.config(c.server) }

// Cut breaks the watcher's watches and fails its requests, until [FakeCluster.Heal]. It returns once the cluster is Disconnected.
// On the hub it does the same to the managers of [FakeFleet.StartManager], and returns at once.
func (c *FakeCluster) Cut() {
	c.fleet.t.Helper()
	c.link.Cut()
	c.awaitWatcher()
}

// Heal ends a [FakeCluster.Cut]. It returns once the watcher is connected again, and its informers have resumed.
func (c *FakeCluster) Heal() {
	c.fleet.t.Helper()
	c.link.Heal()
	c.awaitWatcher()
	// The informers that the new connection has woken pause this long first, and synctest.Wait does not wait for a timer.
	time.Sleep(workqueue.MinPause)
}

// Join brings back a member that has left. It returns once the watcher is connected to it or, if it is cut, has tried.
func (c *FakeCluster) Join() {
	c.fleet.t.Helper()
	c.register(func() { c.joined = true })
	c.awaitWatcher()
}

// Leave removes the member from the watcher, and does not wait for hooks. It keeps its objects, and can join again.
func (c *FakeCluster) Leave() {
	c.fleet.t.Helper()
	c.register(func() { c.joined = false })
}

// SetLabels replaces the member's labels.
func (c *FakeCluster) SetLabels(labels map[string]string) {
	c.fleet.t.Helper()
	c.register(func() { c.labels = maps.Clone(labels) })
}

// register makes a change to the member, and tells the watcher if that runs.
func (c *FakeCluster) register(change func()) {
	f := c.fleet
	f.t.Helper()
	if c == f.Hub {
		f.t.Fatalf("fleettest: the hub is no member, so it cannot join, leave or have labels")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	switch {
	case f.registry == nil:
	case c.joined:
		f.registry.Set(c.registration())
	default:
		f.registry.Remove(c.Name)
	}
}

func (c *FakeCluster) registration() multicluster.Registration {
	return multicluster.Registration{Name: c.Name, Config: c.linkConfig, Labels: c.labels}
}

// awaitWatcher waits until the member's status shows whether it is cut. It asks for probes, so a test need not shorten their interval.
func (c *FakeCluster) awaitWatcher() {
	f := c.fleet
	f.t.Helper()
	if f.run == nil || !c.joined {
		return
	}
	check(f.t, f.run.await(fakePoll, waitTimeout, func() error {
		status, err := f.Watcher.ClusterStatus(c.Name)
		connected := status.State == multicluster.StateReady || status.State == multicluster.StateDegraded &&
			!slices.ContainsFunc(status.Problems, func(p multicluster.Problem) bool { return p.Reason == multicluster.ReasonWatchFailed })
		switch cut := c.link.IsCut(); {
		case err != nil:
			return err
		case cut && status.State == multicluster.StateDisconnected, !cut && connected, status.State == multicluster.StateInvalid:
			return nil
		}
		if member := cluster.Of(f.Watcher).Member(c.Name); member != nil {
			member.RequestProbe()
		}
		return errors.New(describe(status))
	}))
}
