package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
)

const (
	dialTimeout = 30 * time.Second
	keepAlive   = 30 * time.Second
)

// Pool is a connection pool: one set of credentials, and the network connections that were opened with them.
type Pool struct {
	// PluginTimeout, if set, is how long a probe waits for a login plugin.
	PluginTimeout time.Duration

	hasPlugin bool
	transport http.RoundTripper
	probeURL  string

	open        context.Context // its end closes every connection
	close       context.CancelCauseFunc
	current     context.Context // its end stops the watches
	stopWatches context.CancelFunc

	received atomic.Int64 // bytes of response bodies, besides the probes'

	mu       sync.Mutex
	requests int
}

// NewPool prepares a pool that lasts until it is closed or ctx ends. It sends nothing.
//
// client-go runs its login plugin, which shares the process's terminal and credentials with other clients. A member's pools come from [Logins].
func NewPool(ctx context.Context, config *rest.Config) (*Pool, error) {
	return newPool(ctx, config, nil)
}

// newPool takes the credentials from login, unless that is nil.
func newPool(ctx context.Context, config *rest.Config, login *login) (*Pool, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the server address: %w", err)
	}
	// Unlike /version and /readyz, /api is closed to anonymous callers, so it tests the credentials too.
	p := &Pool{probeURL: server.JoinPath("api").String()}
	p.open, p.close = context.WithCancelCause(ctx)
	p.current, p.stopWatches = context.WithCancel(p.open)

	config = rest.CopyConfig(config)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: keepAlive}).DialContext
	}
	config.Dial = tieTo(p.open, config.Dial)
	// With a dialer of its own, the pool gets a new transport from client-go. One that the caller has given is not ours to change.
	if config.Transport == nil {
		config.WrapTransport = clienttransport.Wrappers(limitWindow, config.WrapTransport)
	}
	if p.transport, err = rest.TransportFor(config); err != nil {
		p.Close(err)
		return nil, fmt.Errorf("preparing the transport: %w", err)
	}
	if login != nil {
		p.transport, p.hasPlugin = &loginTransport{login: login, config: config, next: p.transport}, true
	} else if name := pluginName(config); name != "" {
		p.transport, p.hasPlugin = pluginTransport{name, p.transport}, true
	}
	return p, nil
}

// Close fails the pool's requests with cause and closes its connections.
func (p *Pool) Close(cause error) { p.close(cause) }

var errDrained = errors.New("the connection was replaced")

// drain ends the pool's watches, lets its other requests finish, and then closes it.
func (p *Pool) drain() {
	p.stopWatches()
	p.count(0)
}

func (p *Pool) count(requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests += requests; p.requests == 0 && p.current.Err() != nil {
		p.Close(errDrained)
	}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// tieTo ties dials and their connections to the pool. net/http lets both outlive the request that began them.
//
// The result must not refer to the pool: client-go keeps it in a global cache for as long as the transport is reachable.
func tieTo(open context.Context, dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		release := context.AfterFunc(open, func() {
			_ = conn.Close() // Its readers and writers get the error that matters.
		})
		return &tiedConn{Conn: conn, release: release}, nil
	}
}

type tiedConn struct {
	net.Conn
	release func() bool
}

func (c *tiedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func timeoutError(after time.Duration) error {
	return fmt.Errorf("no answer within %v: %w", after, context.DeadlineExceeded)
}

// causeOr prefers the reason why ctx ended to the error that its end produced, unless that names a login plugin.
func causeOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, ErrPlugin) {
		return cause
	}
	return err
}
