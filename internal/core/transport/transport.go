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
	cluster string
	timeout time.Duration
	suspect func()

	mu      sync.RWMutex
	session *Pool
	outage  error
}

// New returns a link over session. Requests, streams aside, get timeout to finish. The link calls
// suspect, which must not block, when a request fails in a way that a probe should look into.
func New(cluster string, session *Pool, timeout time.Duration, suspect func()) *Transport {
	return &Transport{cluster: cluster, session: session, timeout: timeout, suspect: suspect}
}

// Config returns a configuration for clients that reach config's server through the link. It holds no credentials.
func (l *Transport) Config(config *rest.Config) (*rest.Config, error) {
	// The scheme of a bare host depends on the TLS settings, which are left behind.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the server address: %w", err)
	}
	agent := cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	// A QPS of 0 would mean client-go's 5 requests a second.
	return &rest.Config{Host: server.String(), UserAgent: agent, Transport: l, QPS: -1}, nil
}

// Pool returns the session in use, or nil during an outage.
func (l *Transport) Pool() *Pool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.session
}

// Use sends new requests through session. Watches end cleanly, so that their clients resume them on it.
func (l *Transport) Use(session *Pool) {
	if old := l.swap(session, nil); old != nil {
		old.retire()
	}
}

// Drop fails all requests, running and new, until the next Use.
func (l *Transport) Drop(cause error) {
	outage := fmt.Errorf("%w: %w", ErrNotConnected, cause)
	if old := l.swap(nil, outage); old != nil {
		old.Close(outage)
	}
}

func (l *Transport) swap(session *Pool, outage error) (old *Pool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, l.session, l.outage = l.session, session, outage
	return old
}

// acquire counts a request on the current session, so that retiring the session waits for it.
func (l *Transport) acquire() (*Pool, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.session == nil {
		return nil, l.outage
	}
	if cause := leasectx.Check(l.session.open); cause != nil {
		return nil, cause
	}
	l.session.count(1)
	return l.session, nil
}

// RoundTrip implements http.RoundTripper.
func (l *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	session, err := l.acquire()
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // The contract of RoundTrip; nothing was read from it.
		}
		return nil, l.named(err)
	}
	resp, err := session.send(req, l.timeout)
	if err != nil {
		if req.Context().Err() == nil {
			l.suspect()
		}
		return nil, l.named(err)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		l.suspect()
	}
	return resp, nil
}

func (l *Transport) named(err error) error { return fmt.Errorf("%s: %w", Describe(l.cluster), err) }

// Describe names a cluster in a message. The hub's own name is empty.
func Describe(cluster string) string {
	if cluster == "" {
		return "the hub"
	}
	return fmt.Sprintf("cluster %q", cluster)
}
