package fleettest

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv"
)

// Cluster is the hub or a member. It is safe for concurrent use.
type Cluster struct {
	Name string

	fleet  *Fleet
	server *server
	proxy  *testenv.Proxy

	mu         sync.Mutex
	account    string // the ServiceAccount and the role of the credentials, once it is made
	credential *credential
}

func newCluster(ctx context.Context, f *Fleet, name string, s *server) (*Cluster, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}
	if err := client.IgnoreAlreadyExists(s.client.Create(ctx, namespace)); err != nil {
		return nil, fmt.Errorf("making namespace %s: %w", f.Namespace, err)
	}
	p, err := testenv.StartProxyAt(ctx, "127.0.0.1:0", s.backendAddress)
	if err != nil {
		return nil, err
	}
	return &Cluster{Name: name, fleet: f, server: s, proxy: p}, nil
}

// Client returns an administrator's client with no cache. It goes around the proxy, so it works during an outage.
func (c *Cluster) Client() client.WithWatch { return c.server.client }

// Config returns an administrator's configuration that goes around the proxy.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.server.config) }

// ProxyConfig returns an administrator's configuration that goes through the proxy.
func (c *Cluster) ProxyConfig() *rest.Config {
	config := c.Config()
	config.Host = "https://" + c.proxy.Addr()
	return config
}

// InstallCRDs installs or updates CRDs, and waits until they are served. Forks share them, as they share the server.
func (c *Cluster) InstallCRDs(crds CRDs) error {
	return c.named(crds.install(context.Background(), c.server))
}

// Cut closes every connection through the proxy, and each new one, until [Cluster.Heal].
func (c *Cluster) Cut() { c.proxy.Set(testenv.Cut) }

// Hang leaves connections through the proxy open and passes nothing over them, until [Cluster.Heal].
func (c *Cluster) Hang() { c.proxy.Set(testenv.Hung) }

// Slow limits the link through the proxy to a rate in each direction, until [Cluster.Heal].
// All connections share that rate. A rate of 0 is no limit.
func (c *Cluster) Slow(bytesPerSecond int) { c.proxy.Throttle(bytesPerSecond) }

// Silence makes the watches that are open now deliver nothing more, as behind a NAT or a load balancer that has forgotten
// their connections. New connections work. A silent connection stays open, even after [Cluster.Heal] or when the server
// closes it, until its client closes it or [Cluster.Cut] does.
//
// Over HTTP/2, watches and other requests share a connection, so every open connection goes silent.
//
// With [Options.HTTP1], other requests go on working. The proxy cannot see into TLS, so it goes by who sends: a connection
// goes silent if the server was the last to send before the call and is the first to send after it. So an idle connection
// is spared, as is a request that has no answer yet, even a watch. An answer that is half sent goes silent too.
func (c *Cluster) Silence() {
	if c.server.http1 {
		c.proxy.SilenceStreams()
	} else {
		c.proxy.Silence()
	}
}

// Heal ends a [Cluster.Cut], a [Cluster.Hang] and a [Cluster.Slow].
func (c *Cluster) Heal() {
	c.proxy.Throttle(0)
	c.proxy.Set(testenv.Open)
}

// Restart stops the API server, and returns when it is healthy again. Its address, certificates, objects and
// tokens stay as they were. Forks share the server, so all of them see the outage.
// A restart that has begun is finished even if ctx ends.
func (c *Cluster) Restart(ctx context.Context) error { return c.named(c.server.restart(ctx)) }

// Connections returns how many network connections go through the proxy.
func (c *Cluster) Connections() int { return c.proxy.Connections() }

func (c *Cluster) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster %q: %w", c.Name, err)
}
