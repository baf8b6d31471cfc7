package fleettest

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv/proxy"
)

// Cluster is the hub or a member. It is safe for concurrent use.
type Cluster struct {
	Name string

	fleet  *Fleet
	server *server
	proxy  *proxy.Proxy

	mu         sync.Mutex
	account    string // the ServiceAccount and the role of the credentials, once it is made
	credential *credential
}

func newCluster(ctx context.Context, f *Fleet, name string, s *server) (*Cluster, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}
	if err := client.IgnoreAlreadyExists(s.client.Create(ctx, namespace)); err != nil {
		return nil, fmt.Errorf("making namespace %s: %w", f.Namespace, err)
	}
	address, err := url.Parse(s.config.Host)
	if err != nil {
		return nil, err
	}
	p, err := proxy.Start(ctx, address.Host)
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
func (c *Cluster) InstallCRDs(crds CRDs) error { return c.named(crds.install(c.server.config)) }

// Cut closes every connection through the proxy, and each new one, until [Cluster.Heal].
func (c *Cluster) Cut() { c.proxy.Set(proxy.Cut) }

// Hang leaves connections through the proxy open and passes nothing over them, until [Cluster.Heal].
func (c *Cluster) Hang() { c.proxy.Set(proxy.Hung) }

// Heal ends a [Cluster.Cut] or a [Cluster.Hang].
func (c *Cluster) Heal() { c.proxy.Set(proxy.Open) }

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
