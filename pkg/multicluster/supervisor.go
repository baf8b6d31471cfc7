package multicluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/pkg/kubeconfig"
)

const (
	minReconnect = 250 * time.Millisecond
	// Credentials are reported as expiring for the last tenth of their life, and the last month at most.
	expiringShare = 10
	expiringLimit = 30 * 24 * time.Hour
)

var errProbeFailed = errors.New("it is failing its health probes")

// supervisor is the one goroutine that connects, probes and rotates a member.
type supervisor struct {
	*member
	conn *connection // nil until a probe succeeds
}

func (m *member) supervise() {
	s := &supervisor{member: m}
	defer func() { s.disconnect(context.Cause(m.Context)) }()
	interval := m.watcher.opts.ProbeInterval
	for m.Context.Err() == nil {
		// An edit ends ctx, so it waits neither for a probe of the old address nor for that one's backoff.
		ctx, wanted := m.currentClaim()
		for failures := 0; ctx.Err() == nil; {
			pause := interval
			if s.tend(ctx, wanted) {
				failures = 0
			} else {
				failures++
				pause = workqueue.Backoff{Min: min(minReconnect, interval), Max: interval}.Delay(failures)
			}
			workqueue.Pause(ctx, pause, m.suspect)
		}
	}
}

// tend moves the member towards a healthy connection with wanted's credentials, and reports whether that is all done.
func (s *supervisor) tend(ctx context.Context, wanted claim) bool {
	if s.conn != nil && (wanted.secret.UID != s.conn.inUse.secret.UID || wanted.Err == nil && !s.conn.serves(wanted)) {
		s.disconnect(ErrReplaced)
	}
	if s.conn == nil {
		return s.establish(ctx, wanted)
	}

	var rejected error
	if wanted.Err == nil && !wanted.SameConfig(s.conn.inUse.Cluster) {
		var session *transport.Pool
		switch session, rejected = s.dial(ctx, wanted); {
		case rejected != nil:
		case transport.SameRoute(wanted.Config, s.conn.inUse.Config):
			s.adopt(session, wanted)
			s.announce(ReasonRotated, "the new credentials are in use")
		default:
			session.Close(ErrReplaced)
			s.disconnect(ErrReplaced)
			return s.establish(ctx, wanted)
		}
	}
	err := s.check(ctx)
	if ctx.Err() != nil {
		return false
	}

	problems := expiry(s.conn.inUse.Cluster)
	const kept = "the earlier kubeconfig stays in use: "
	switch {
	case wanted.Err != nil:
		problems = append(problems, Problem{Source: sourceSecret, Reason: secretReason(wanted.Err), Message: kept + wanted.Err.Error()})
	case rejected != nil:
		problems = append(problems, Problem{Source: sourceSecret, Reason: ReasonRotationFailed, Message: kept + "with the new one, " + rejected.Error()})
	}
	if err != nil {
		// Requests do not get err itself: client-go would take some of its forms as a reason to retry for ten seconds.
		s.conn.link.Drop(errProbeFailed)
		s.reportFailure(s.conn.inUse, err, problems)
		return false
	}
	s.setLink(StateReady, ReasonConnected, "connected to "+s.conn.inUse.Config.Host, problems...)
	return rejected == nil
}

func (s *supervisor) establish(ctx context.Context, wanted claim) bool {
	if wanted.Err != nil {
		s.setLink(StateInvalid, secretReason(wanted.Err), wanted.Err.Error())
		<-ctx.Done()
		return false
	}
	s.startConnecting(wanted.Config.Host)
	session, err := s.dial(ctx, wanted)
	if err == nil {
		s.conn, err = s.connect(wanted, session)
	}
	switch {
	case err == nil:
		s.setLink(StateReady, ReasonConnected, "connected to "+wanted.Config.Host, expiry(wanted.Cluster)...)
	case ctx.Err() == nil:
		s.reportFailure(wanted, err, expiry(wanted.Cluster))
	}
	return err == nil
}

// check probes the link. Only if a new network connection fails too is the cluster itself at fault.
func (s *supervisor) check(ctx context.Context) error {
	if session := s.conn.link.Pool(); session != nil && session.Probe(ctx, s.watcher.opts.ProbeTimeout) == nil {
		return nil
	}
	session, err := s.dial(ctx, s.conn.inUse)
	if err == nil {
		s.adopt(session, s.conn.inUse)
	}
	return err
}

func (s *supervisor) adopt(session *transport.Pool, c claim) {
	s.conn.link.Use(session)
	s.conn.inUse = c
	s.conn.cache.Retry()
	s.conn.Recovered()
}

// dial returns a new session with c's credentials, if they pass a probe.
func (s *supervisor) dial(ctx context.Context, c claim) (*transport.Pool, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	session, err := transport.NewPool(s.Context, c.Config) //nolint:contextcheck // A session outlives the attempt that made it.
	if err != nil {
		return nil, err
	}
	if err := session.Probe(ctx, s.watcher.opts.ProbeTimeout); err != nil {
		session.Close(err)
		return nil, err
	}
	return session, nil
}

func (s *supervisor) disconnect(cause error) {
	if s.conn != nil {
		s.conn.close(cause)
		s.conn = nil
	}
}

func (s *supervisor) reportFailure(c claim, err error, problems []Problem) {
	if errors.Is(err, transport.ErrRefused) {
		s.setLink(StateDisconnected, ReasonUnauthorized, fmt.Sprintf("%s: %v; put valid ones into the Secret", c.Config.Host, err), problems...)
		return
	}
	if errors.Is(err, transport.ErrPlugin) {
		s.setLink(StateDisconnected, ReasonUnreachable, fmt.Sprintf("%s: %v", c.Config.Host, err), problems...)
		return
	}
	s.setLink(StateDisconnected, ReasonUnreachable, fmt.Sprintf("%s: %v; check the address, the CA and the network", c.Config.Host, err), problems...)
}

func expiry(c kubeconfig.Cluster) []Problem {
	if c.Expires.IsZero() || time.Until(c.Expires) > min(c.Expires.Sub(c.Issued)/expiringShare, expiringLimit) {
		return nil
	}
	return []Problem{{
		Source: sourceCredentials, Reason: ReasonCredentialsExpiring,
		Message: fmt.Sprintf("they are valid until %s; put new ones into the Secret", c.Expires.UTC().Format(time.RFC3339)),
	}}
}
