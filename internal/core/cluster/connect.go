package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
)

const (
	minReconnect = 250 * time.Millisecond
	// Credentials are reported as expiring for the last tenth of their life, and the last month at most.
	expiringShare = 10
	expiringLimit = 30 * 24 * time.Hour
)

var (
	errProbeFailed = errors.New("it is failing its health probes")
	errSilent      = fmt.Errorf("%w: its network connection went silent, and was replaced", transport.ErrNotConnected)
)

// run is the member's goroutine. It connects, probes and rotates credentials until the member is removed.
func (m *Member) run() {
	defer func() { m.disconnect(context.Cause(m.ctx)) }()
	interval := m.fleet.Options.ProbeInterval
	backoff := workqueue.Backoff{Min: min(minReconnect, interval), Max: interval}
	for m.ctx.Err() == nil {
		// An edit ends ctx, so it waits neither for a probe of the old address nor for that one's backoff.
		ctx, desired := m.currentRegistration()
		if workqueue.Retry(ctx, backoff, m.probeNow, func(ctx context.Context) error { return m.reconcile(ctx, desired) }) == nil {
			workqueue.Pause(ctx, interval, m.probeNow)
		}
	}
}

// reconcile returns nil once the member has a healthy connection with the desired credentials. It puts any failure in the status.
func (m *Member) reconcile(ctx context.Context, desired Registration) error {
	c := m.connection.Load()
	if c == nil || desired.replaces(c.inUse) {
		return m.connect(ctx, desired)
	}

	var rotationErr error
	if desired.Err == nil && !sameConfig(desired.Config, c.inUse.Config) {
		var pool *transport.Pool
		switch pool, rotationErr = m.dial(ctx, desired); {
		case rotationErr != nil:
		case transport.SameRoute(desired.Config, c.inUse.Config):
			c.use(pool, desired)
			m.recordRotation()
		default:
			pool.Close(ErrReplaced)
			return m.connect(ctx, desired)
		}
	}
	err := m.probe(ctx, c)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	problems := expiry(c.inUse)
	const kept = "the earlier kubeconfig stays in use: "
	switch {
	case desired.Err != nil:
		problems = append(problems, Problem{Source: sourceSecret, Reason: desired.Reason, Message: kept + desired.Err.Error()})
	case rotationErr != nil:
		problems = append(problems, Problem{Source: sourceSecret, Reason: ReasonRotationFailed, Message: kept + "with the new one, " + rotationErr.Error()})
	}
	if err != nil {
		// Requests do not get err itself: client-go would take some of its forms as a reason to retry for ten seconds.
		c.transport.Drop(errProbeFailed)
		m.setDisconnected(c.inUse.Config.Host, err, problems)
		return err
	}
	m.setHealth(StateReady, ReasonConnected, "connected to "+c.inUse.Config.Host, problems...)
	return rotationErr
}

// connect ends the present connection, if any, and makes a new one.
func (m *Member) connect(ctx context.Context, desired Registration) error {
	m.disconnect(ErrReplaced)
	if desired.Err != nil {
		m.setHealth(StateInvalid, desired.Reason, desired.Err.Error())
		<-ctx.Done() // Only an edit can help.
		return desired.Err
	}
	m.setConnecting(desired.Config.Host)
	pool, err := m.dial(ctx, desired)
	if err == nil {
		err = m.open(desired, pool)
	}
	switch {
	case err == nil:
		m.setHealth(StateReady, ReasonConnected, "connected to "+desired.Config.Host, expiry(desired)...)
	case ctx.Err() == nil:
		m.setDisconnected(desired.Config.Host, err, expiry(desired))
	}
	return err
}

func (m *Member) disconnect(cause error) {
	if c := m.connection.Load(); c != nil {
		c.close(cause)
		m.setConnection(nil)
	}
}

// probe fails only if a new network connection fails too, since the old one alone may be broken.
func (m *Member) probe(ctx context.Context, c *Connection) error {
	var oldErr error
	old := c.transport.Pool()
	if old != nil {
		if oldErr = old.Probe(ctx, m.fleet.Options.ProbeTimeout); oldErr == nil {
			return nil
		}
	}
	pool, err := m.dial(ctx, c.inUse)
	if err != nil {
		return err
	}
	c.use(pool, c.inUse)
	if errors.Is(oldErr, context.DeadlineExceeded) {
		// A list or a watch that was sent over the silent connection would wait out its whole timeout, while the cluster is Ready.
		old.Close(errSilent)
	}
	return nil
}

// dial returns a new connection pool with the registration's credentials, if they pass a probe.
func (m *Member) dial(ctx context.Context, registration Registration) (*transport.Pool, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// rest.CopyConfig writes to the original's ExecProvider, which Update may be reading.
	config := *registration.Config
	config.ExecProvider = config.ExecProvider.DeepCopy()
	if m.fleet.Standby() {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return standbyTransport{m.fleet, next} })
	}
	pool, err := transport.NewPool(m.ctx, &config) //nolint:contextcheck // A pool outlives the attempt that made it.
	if err != nil {
		return nil, err
	}
	if err := pool.Probe(ctx, m.fleet.Options.ProbeTimeout); err != nil {
		pool.Close(err)
		return nil, err
	}
	return pool, nil
}

func (m *Member) setDisconnected(server string, err error, problems []Problem) {
	reason, remedy := ReasonUnreachable, "; check the address, the CA and the network"
	switch {
	case errors.Is(err, transport.ErrRefused):
		reason, remedy = ReasonUnauthorized, "; put valid ones into the Secret"
	case errors.Is(err, transport.ErrPlugin):
		remedy = ""
	}
	m.setHealth(StateDisconnected, reason, fmt.Sprintf("%s: %v%s", server, err, remedy), problems...)
}

func expiry(r Registration) []Problem {
	if r.Expires.IsZero() || time.Until(r.Expires) > min(r.Expires.Sub(r.Issued)/expiringShare, expiringLimit) {
		return nil
	}
	return []Problem{{
		Source: sourceCredentials, Reason: ReasonCredentialsExpiring,
		Message: fmt.Sprintf("they are valid until %s; put new ones into the Secret", r.Expires.UTC().Format(time.RFC3339)),
	}}
}
