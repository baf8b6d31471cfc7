package multicluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// member is a registered cluster: what its Secret asks for, and the status that it has shown to the world.
type member struct {
	*cluster.Member
	watcher *Watcher
	log     *zap.Logger
	series  *metrics.Cluster // nil under Single
	suspect goroutine.Signal

	mu        sync.Mutex
	claim     claim
	claimCtx  context.Context // ends when the claim changes
	endClaim  context.CancelFunc
	link      ClusterStatus // the supervisor's part of the status
	published ClusterStatus
	left      bool
}

// admit makes a member that connects by itself.
func (w *Watcher) admit(ctx context.Context, name string, c claim) {
	vacate := w.fleet.Occupy(name)
	m := w.join(ctx, name, c, w.fleet.Metrics.Cluster(name))
	if !w.goroutines.Go(func() { defer vacate(); m.supervise() }) {
		vacate()
	}
}

func (w *Watcher) join(ctx context.Context, name string, c claim, series *metrics.Cluster) *member {
	ctx = logging.With(ctx, zap.String("cluster", name))
	m := &member{watcher: w, log: logging.From(ctx), series: series, suspect: goroutine.NewSignal(), claim: c}
	m.link = ClusterStatus{State: StateConnecting, Reason: ReasonProbing, Message: "waiting for the first probe"}
	m.mu.Lock()
	defer m.mu.Unlock()
	w.mu.Lock()
	m.Member = w.fleet.Join(ctx, name, m.refresh)
	w.members[name] = m
	w.mu.Unlock()
	m.claimCtx, m.endClaim = context.WithCancel(m.Context)
	m.publish()
	return m
}

func (m *member) leave(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left = true
	m.watcher.mu.Lock()
	delete(m.watcher.members, m.Name)
	m.Leave(cause)
	m.watcher.mu.Unlock()
	if m.series != nil {
		m.series.Delete()
	}
	if cause == ErrRemoved { //nolint:errorlint // The callers pass the sentinel itself.
		m.event(corev1.EventTypeNormal, ReasonRemoved, "the cluster has left the fleet")
		m.watcher.observers.notify(m.Name)
	}
}

// setClaim interrupts the supervisor, unless c asks for what it is working towards already.
func (m *member) setClaim(c claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !c.equivalent(m.claim) {
		m.endClaim()
		m.claimCtx, m.endClaim = context.WithCancel(m.Context)
	}
	m.claim = c
	m.publish()
}

func (m *member) currentClaim() (context.Context, claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.claimCtx, m.claim
}

// startConnecting shows a first attempt on a server. Further attempts leave the last failure showing.
func (m *member) startConnecting(server string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link.Server != server || m.link.State != StateDisconnected {
		m.link = ClusterStatus{Server: server, State: StateConnecting, Reason: ReasonProbing, Message: "waiting for the first probe"}
		m.publish()
	}
}

func (m *member) setLink(state State, reason, message string, problems ...Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for n := range problems {
		problems[n].Since = time.Now()
		if old := slices.IndexFunc(m.link.Problems, problems[n].sameAs); old >= 0 {
			problems[n].Since = m.link.Problems[old].Since
		}
	}
	m.link.State, m.link.Reason, m.link.Message, m.link.Problems = state, reason, message, problems
	m.publish()
}

func (m *member) announce(reason, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.left {
		m.event(corev1.EventTypeNormal, reason, message)
	}
}

func (m *member) refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.publish()
}

func (m *member) status() ClusterStatus {
	m.mu.Lock()
	status := m.published
	m.mu.Unlock()
	status.Labels, status.Problems = maps.Clone(status.Labels), slices.Clone(status.Problems)
	if connection := m.Connection(); connection != nil {
		status.Pending = connection.Pending()
	}
	return status
}

// compose joins the supervisor's view with the subscribers'. It needs m.mu.
func (m *member) compose() ClusterStatus {
	status := m.link
	secret := &m.claim.secret
	status.Name, status.Secret, status.Labels, status.Created = m.Name, client.ObjectKeyFromObject(secret), secret.Labels, secret.CreationTimestamp.Time
	status.Problems = slices.Clone(status.Problems)
	if share := m.watcher.share; share != nil {
		status.Owner = share.Identity
	}
	if connection := m.Connection(); connection != nil {
		for _, problem := range connection.Problems() {
			status.Problems = append(status.Problems, Problem(problem))
		}
	}
	if status.State == StateReady && len(status.Problems) > 0 {
		first := status.Problems[0]
		status.State, status.Reason, status.Message = StateDegraded, first.Reason, first.String()
	}
	return status
}

// publish tells the log, the Secret's Events, the metrics and the observers what has changed. It needs m.mu.
func (m *member) publish() {
	if m.left || m.Context.Err() != nil {
		return
	}
	old, status := m.published, m.compose()
	status.Since = old.Since
	moved := status.State != old.State || status.Reason != old.Reason
	if status.State != old.State {
		status.Since = time.Now()
	}
	m.published = status

	// What an attempt to reconnect fails with varies, while an invalid Secret's message changes only by an edit.
	if moved || status.State == StateInvalid && status.Message != old.Message {
		switch status.State {
		case StateReady:
			m.event(corev1.EventTypeNormal, status.Reason, status.Message)
		case StateDisconnected, StateInvalid:
			m.event(corev1.EventTypeWarning, status.Reason, status.Message)
		default: // Connecting says nothing yet, and each problem has its own Event.
		}
	}
	for _, problem := range status.Problems {
		if !slices.ContainsFunc(old.Problems, problem.sameAs) {
			m.event(corev1.EventTypeWarning, problem.Reason, problem.String())
		}
	}
	if moved && m.series != nil {
		m.series.Set(string(status.State), status.Reason, status.Since)
	}
	if !status.equal(old) {
		m.watcher.observers.notify(m.Name)
	}
}

// event needs m.mu.
func (m *member) event(eventType, reason, message string) {
	if m.series == nil && eventType == corev1.EventTypeNormal {
		return // Under Single, that the manager runs is not news.
	}
	m.watcher.tell(m.log, &m.claim.secret, eventType, reason, transport.Describe(m.Name)+": "+message)
}
