package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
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
	if desired.Err == nil && !sameConfig(desired.Config, c.inUse.given()) {
		configured, pool, err := m.configureAndDial(ctx, desired)
		switch rotationErr = err; {
		case err != nil:
		case configured.Config.Host == c.inUse.Config.Host && transport.SameRoute(configured.Config, c.inUse.Config):
			c.use(pool, configured)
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
	const kept = "the earlier configuration stays in use: "
	switch {
	case desired.Err != nil:
		problems = append(problems, Problem{Source: desired.problemSource(), Reason: desired.Reason, Message: kept + desired.Err.Error()})
	case rotationErr != nil:
		problems = append(problems, Problem{Source: desired.problemSource(), Reason: ReasonRotationFailed, Message: kept + "with the new one, " + rotationErr.Error()})
	}
	if err != nil {
		// Requests do not get err itself: client-go would take some of its forms as a reason to retry for ten seconds.
		c.transport.Drop(errProbeFailed)
		m.setDisconnected(desired, c.inUse.given().Host, err, problems)
		return err
	}
	m.setHealth(StateReady, ReasonConnected, "connected to "+c.inUse.given().Host, problems...)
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
	configured, pool, err := m.configureAndDial(ctx, desired)
	if err == nil {
		err = m.open(configured, pool)
	}
	switch {
	case err == nil:
		m.setHealth(StateReady, ReasonConnected, "connected to "+desired.Config.Host, expiry(configured)...)
	case ctx.Err() == nil:
		m.setDisconnected(desired, desired.Config.Host, err, expiry(configured))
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
		if oldErr = m.probePool(ctx, old); oldErr == nil {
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

func (m *Member) configureAndDial(ctx context.Context, desired Registration) (Registration, *transport.Pool, error) {
	configured, err := m.configure(ctx, desired)
	if err != nil {
		return desired, nil, err
	}
	pool, err := m.dial(ctx, configured)
	return configured, pool, err
}

// dial returns a new connection pool with the registration's credentials, if they pass a probe.
func (m *Member) dial(ctx context.Context, registration Registration) (*transport.Pool, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	config := CopyConfig(registration.Config)
	if m.fleet.Standby() {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return standbyTransport{m.fleet, next} })
	}
	// The configuration's wrappers may be users' code.
	var pool *transport.Pool
	if err := goroutine.Recover(func() (err error) {
		pool, err = m.logins.NewPool(config)
		return err
	}); err != nil {
		return nil, err
	}
	if err := m.probePool(ctx, pool); err != nil {
		pool.Close(err)
		return nil, err
	}
	return pool, nil
}

func (m *Member) probePool(ctx context.Context, pool *transport.Pool) error {
	return goroutine.Recover(func() error { return pool.Probe(ctx, m.fleet.Options.ProbeTimeout) })
}

func (m *Member) setDisconnected(r Registration, server string, err error, problems []Problem) {
	reason, remedy := ReasonUnreachable, "; check the address, the CA and the network"
	switch {
	case errors.Is(err, transport.ErrRefused):
		reason, remedy = ReasonUnauthorized, r.credentialsRemedy("valid")
	case errors.Is(err, errConfigure):
		reason, remedy = ReasonConfigureFailed, ""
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
		Message: "they are valid until " + r.Expires.UTC().Format(time.RFC3339) + r.credentialsRemedy("new"),
	}}
}

// credentialsRemedy ends a message about credentials, and asks for ones that are "valid" or "new".
func (r Registration) credentialsRemedy(adjective string) string {
	switch {
	case r.Secret().Name != "":
		return "; " + cmp.Or(joined.Remedy(r.Name, r.Source), "put "+adjective+" ones into the Secret")
	case r.Origin() != "":
		return "; " + r.Origin() + " has to give " + adjective + " ones"
	default:
		return ""
	}
}

// problemSource is the Source of a problem with the registration itself.
func (r Registration) problemSource() string {
	if r.Secret().Name != "" {
		return sourceSecret
	}
	return "registration"
}
