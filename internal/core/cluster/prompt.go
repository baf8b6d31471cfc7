package cluster

import (
	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/logging"
)

// ReasonWaitingForPlugin is a reason that package multicluster exports and explains.
const ReasonWaitingForPlugin = "WaitingForPlugin"

// showPrompt puts what a running login plugin has said, such as where to log in, into the status of a cluster that waits for it.
// The result of the probe replaces it.
func (m *Member) showPrompt(message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.health.State {
	case StateConnecting:
		if m.health.Reason != ReasonWaitingForPlugin {
			logging.From(m.ctx).Info("Waiting for the login plugin", zap.String("detail", message))
		}
		m.health.Reason, m.health.Message = ReasonWaitingForPlugin, message
	case StateDisconnected:
		m.health.Message = m.health.Server + ": " + message
	}
	m.publishLocked()
}
