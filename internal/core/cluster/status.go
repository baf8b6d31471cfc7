package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/logging"
)

// States that package multicluster exports and explains.
const (
	StateConnecting   = "Connecting"
	StateReady        = "Ready"
	StateDegraded     = "Degraded"
	StateDisconnected = "Disconnected"
	StateInvalid      = "Invalid"
	StateLeaving      = "Leaving"
	StateNotOwned     = "NotOwned"
)

// Reasons that package multicluster exports and explains.
const (
	ReasonProbing             = "Probing"
	ReasonConnected           = "Connected"
	ReasonUnreachable         = "Unreachable"
	ReasonUnauthorized        = "Unauthorized"
	ReasonLeaving             = "Leaving"
	ReasonFinalizerFailed     = "FinalizerFailed"
	ReasonLeaveFailed         = "LeaveFailed"
	ReasonRemoved             = "Removed"
	ReasonRotated             = "CredentialsRotated"
	ReasonRotationFailed      = "RotationFailed"
	ReasonCredentialsExpiring = "CredentialsExpiring"
	ReasonSetupFailed         = "SetupFailed"
	ReasonRunnableFailed      = "RunnableFailed"
)

const (
	sourceSecret      = "Secret"
	sourceCredentials = "credentials"
)

// Status is the state of one cluster. multicluster.ClusterStatus explains the fields.
type Status struct {
	Name      string
	Source    string
	SourceKey client.ObjectKey // if the source is a Secret
	Labels    map[string]string
	Created   time.Time
	Server    string
	Owner     string

	State, Reason, Message string
	Since                  time.Time

	Problems []Problem
	Pending  []string
}

// Problem is something that keeps one part of the work on a cluster from running.
type Problem struct {
	Source  string
	Reason  string
	Message string
	Since   time.Time
}

// String returns the source and the message.
func (p Problem) String() string { return p.Source + ": " + p.Message }

func (p Problem) sameAs(other Problem) bool {
	return p.Source == other.Source && p.Reason == other.Reason
}

// Describe fills in the fields of status that come from the registration.
func (r Registration) Describe(status Status) Status {
	status.Name, status.Source, status.Labels = r.Name, r.Origin(), maps.Clone(r.Labels)
	if r.Source != nil {
		status.SourceKey, status.Created = r.Secret(), r.Source.GetCreationTimestamp().Time
	}
	return status
}

// equal leaves out Pending, which is worked out on demand, and messages that change with each attempt.
func (s Status) equal(other Status) bool {
	return s.State == other.State && s.Reason == other.Reason && s.Source == other.Source && s.Server == other.Server &&
		(s.Message == other.Message || s.State == StateDisconnected || s.State == StateDegraded) &&
		maps.Equal(s.Labels, other.Labels) && slices.EqualFunc(s.Problems, other.Problems, Problem.sameAs)
}

// Status returns a copy of the member's status.
func (m *Member) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	status.Labels, status.Problems = maps.Clone(status.Labels), slices.Clone(status.Problems)
	if c := m.Connection(); c != nil {
		status.Pending = slices.DeleteFunc(m.fleet.subscriptionNames(), c.working.Has)
	}
	return status
}

func connecting(server string) Status {
	return Status{Server: server, State: StateConnecting, Reason: ReasonProbing, Message: "waiting for the first probe"}
}

// setConnecting shows a first attempt on a server. Further attempts leave the last failure showing.
func (m *Member) setConnecting(server string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.health.Server != server || m.health.State != StateDisconnected {
		m.health = connecting(server)
		m.publishLocked()
	}
}

func (m *Member) setHealth(state, reason, message string, problems ...Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for n := range problems {
		problems[n].Since = time.Now()
		if old := slices.IndexFunc(m.health.Problems, problems[n].sameAs); old >= 0 {
			problems[n].Since = m.health.Problems[old].Since
		}
	}
	m.health.State, m.health.Reason, m.health.Message, m.health.Problems = state, reason, message, problems
	m.publishLocked()
}

func (m *Member) recordRotation() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() == nil {
		m.eventLocked(corev1.EventTypeNormal, ReasonRotated, "the new credentials are in use")
	}
}

// computeStatusLocked joins what the probes have found with what the subscribers have reported, oldest first.
func (m *Member) computeStatusLocked() Status {
	status := m.registration.Describe(m.health)
	if m.fleet.Sharding != nil {
		status.Owner = m.fleet.Sharding.Identity()
	}
	if c := m.Connection(); c != nil {
		status.Problems = slices.Concat(status.Problems, slices.SortedFunc(maps.Values(c.problems), func(a, b Problem) int {
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Source, b.Source))
		}))
	}
	if m.leaving != nil {
		status.State, status.Reason, status.Message = StateLeaving, ReasonLeaving, "its work has stopped, and its connection is kept for the ClusterLeaving hooks"
	}
	if status.State == StateReady && len(status.Problems) > 0 {
		first := status.Problems[0]
		status.State, status.Reason, status.Message = StateDegraded, first.Reason, first.String()
	}
	return status
}

// publishLocked tells the log, the Events, the metrics and the observers what has changed.
func (m *Member) publishLocked() {
	if m.ctx.Err() != nil {
		return
	}
	old, status := m.status, m.computeStatusLocked()
	status.Since = old.Since
	if status.State != old.State {
		status.Since = time.Now()
	}
	m.status = status

	m.eventsLocked(old)
	if (status.State != old.State || status.Reason != old.Reason) && m.series != nil {
		m.series.Set(status.State, status.Reason, status.Since)
	}
	if !status.equal(old) {
		m.fleet.StatusChanged(m.name)
	}
}

// announce records the Events of the present status, which a standby has only logged.
func (m *Member) announce() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() == nil {
		m.eventsLocked(Status{})
	}
}

// eventsLocked records how the status differs from old.
func (m *Member) eventsLocked(old Status) {
	status := m.status
	// What an attempt to reconnect fails with varies, while an invalid registration's message changes only by an edit.
	changed := status.State != old.State || status.Reason != old.Reason
	if changed || status.State == StateInvalid && status.Message != old.Message {
		switch status.State {
		case StateReady, StateLeaving:
			m.eventLocked(corev1.EventTypeNormal, status.Reason, status.Message)
		case StateDisconnected, StateInvalid:
			m.eventLocked(corev1.EventTypeWarning, status.Reason, status.Message)
		default: // Connecting says nothing yet, and each problem has its own Event.
		}
	}
	for _, problem := range status.Problems {
		if !slices.ContainsFunc(old.Problems, problem.sameAs) {
			m.eventLocked(corev1.EventTypeWarning, problem.Reason, problem.String())
		}
	}
}

func (m *Member) eventLocked(eventType, reason, message string) {
	if m.series == nil && eventType == corev1.EventTypeNormal {
		return // A program with one cluster needs no log line to say that its own manager runs.
	}
	m.fleet.Event(logging.From(m.ctx), m.registration.Source, eventType, reason, transport.Describe(m.name)+": "+message)
}
