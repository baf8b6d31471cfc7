package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// ErrRefused marks a probe that the server answered by turning the credentials down.
var ErrRefused = errors.New("the server refused the credentials")

const (
	dialTimeout = 30 * time.Second
	keepAlive   = 30 * time.Second
	// maxProbeBody bounds what a probe reads from a server that is not what it should be.
	maxProbeBody = 64 << 10
	// pluginTimeouts is how many of a probe's timeouts a login plugin gets by default.
	pluginTimeouts = 6
)

// Pool is one set of credentials and the network connections that were opened with them.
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

	mu       sync.Mutex
	requests int
}

// NewPool prepares a session that lasts until it is closed or ctx ends. It sends nothing.
func NewPool(ctx context.Context, config *rest.Config) (*Pool, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the server address: %w", err)
	}
	// Unlike /version and /readyz, /api is closed to anonymous callers, so it tests the credentials too.
	s := &Pool{probeURL: server.JoinPath("api").String()}
	s.open, s.close = context.WithCancelCause(ctx)
	s.current, s.stopWatches = context.WithCancel(s.open)

	config = rest.CopyConfig(config)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: keepAlive}).DialContext
	}
	config.Dial = own(s.open, config.Dial)
	if s.transport, err = rest.TransportFor(config); err != nil {
		s.Close(err)
		return nil, fmt.Errorf("preparing the transport: %w", err)
	}
	if name := pluginName(config); name != "" {
		s.transport, s.hasPlugin = pluginTransport{name, s.transport}, true
	}
	return s, nil
}

// Probe checks that the server answers and accepts the credentials. The time that a login plugin takes is not part of timeout.
func (s *Pool) Probe(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(timeout, func() { cancel(timeoutError(timeout)) })
	defer deadline.Stop()
	if s.hasPlugin {
		limit := cmp.Or(s.PluginTimeout, pluginTimeouts*timeout)
		defer time.AfterFunc(limit, func() { cancel(timeoutError(limit)) }).Stop()
		// The plugin runs before the request, and again after a 401.
		deadline.Stop()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { deadline.Reset(timeout) }, GotFirstResponseByte: func() { deadline.Stop() },
		})
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.probeURL, http.NoBody)
	if err != nil {
		return fmt.Errorf("building the probe: %w", err)
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return causeOr(ctx, err)
	}
	if s.hasPlugin {
		deadline.Reset(timeout)
	}
	// The body stays out of errors: a proxy's error page may repeat the request's credentials.
	_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, maxProbeBody))
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return causeOr(ctx, err)
	}
	answer := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch resp.StatusCode {
	case http.StatusOK, http.StatusTooManyRequests: // A busy server is alive, and dropping its watches would add to its load.
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (%s)", ErrRefused, answer)
	default:
		return fmt.Errorf("the server answered %s", answer)
	}
}

// Close fails the session's requests with cause and closes its connections.
func (s *Pool) Close(cause error) { s.close(cause) }

var errRetired = errors.New("the connection was replaced")

// retire ends the session's watches, lets its other requests finish, and then closes it.
func (s *Pool) retire() {
	s.stopWatches()
	s.count(0)
}

func (s *Pool) count(requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests += requests; s.requests == 0 && s.current.Err() != nil {
		s.Close(errRetired)
	}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// own ties dials and their connections to the session. net/http lets both outlive the request that began them.
//
// The result must not refer to the session: client-go keeps it in a global cache for as long as the transport is reachable.
func own(open context.Context, dial dialFunc) dialFunc {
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
		return &ownedConn{Conn: conn, release: release}, nil
	}
}

type ownedConn struct {
	net.Conn
	release func() bool
}

func (c *ownedConn) Close() error {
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
