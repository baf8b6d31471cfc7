// Package transport is the HTTP transport to one cluster. Clients hold on to a Transport while the Pool
// under it is swapped, which is how credentials rotate and outages end without a restart.
package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/leasectx"
)

// ErrNotConnected is what a request fails with during an outage.
var ErrNotConnected = errors.New("not connected")

// Transport is an http.RoundTripper on which no request hangs for good.
type Transport struct {
	cluster      string
	timeout      time.Duration
	requestProbe func()

	mu     sync.RWMutex
	pool   *Pool
	outage error
}

// New returns a transport over pool. Requests, streams aside, get timeout to finish. The transport calls
// requestProbe, which must not block, when a request fails in a way that a probe should look into.
func New(cluster string, pool *Pool, timeout time.Duration, requestProbe func()) *Transport {
	return &Transport{cluster: cluster, pool: pool, timeout: timeout, requestProbe: requestProbe}
}

// Config returns a configuration for clients that reach config's server through the transport. It holds no credentials.
func (t *Transport) Config(config *rest.Config) (*rest.Config, error) {
	// The scheme of a bare host depends on the TLS settings, which are left behind.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the server address: %w", err)
	}
	agent := cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	// A QPS of 0 would mean client-go's 5 requests a second.
	return &rest.Config{Host: server.String(), UserAgent: agent, Transport: t, QPS: -1}, nil
}

// Pool returns the pool in use, or nil during an outage.
func (t *Transport) Pool() *Pool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pool
}

// Use sends new requests through pool. Watches end cleanly, so that their clients resume them on it.
func (t *Transport) Use(pool *Pool) {
	if old := t.swap(pool, nil); old != nil {
		old.drain()
	}
}

// Drop fails all requests, running and new, until the next Use.
func (t *Transport) Drop(cause error) {
	outage := fmt.Errorf("%w: %w", ErrNotConnected, cause)
	if old := t.swap(nil, outage); old != nil {
		old.Close(outage)
	}
}

func (t *Transport) swap(pool *Pool, outage error) (old *Pool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, t.pool, t.outage = t.pool, pool, outage
	return old
}

// acquire counts a request on the current pool, so that draining the pool waits for it.
func (t *Transport) acquire() (*Pool, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.pool == nil {
		return nil, t.outage
	}
	if cause := leasectx.Check(t.pool.open); cause != nil {
		return nil, cause
	}
	t.pool.count(1)
	return t.pool, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	pool, err := t.acquire()
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // The contract of RoundTrip; nothing was read from it.
		}
		return nil, t.named(err)
	}
	resp, err := pool.send(req, t.timeout)
	if err != nil {
		if req.Context().Err() == nil {
			t.requestProbe()
		}
		return nil, t.named(err)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		t.requestProbe()
	}
	return resp, nil
}

func (t *Transport) named(err error) error { return fmt.Errorf("%s: %w", Describe(t.cluster), err) }

// Describe names a cluster in a message. The hub's own name is empty.
func Describe(cluster string) string {
	if cluster == "" {
		return "the hub"
	}
	return fmt.Sprintf("cluster %q", cluster)
}
