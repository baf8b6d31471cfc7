package index

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/internal/app/search/catalog"
)

// rejection is a document that OpenSearch will not take.
type rejection struct{ id, message string }

// write counts what becomes of the actions, and returns the first rejection of each cluster.
func (m *mirror) write(ctx context.Context, actions []action) (map[string]rejection, error) {
	rejected := map[string]rejection{}
	return rejected, m.store.write(ctx, actions, func(a action, why error) {
		switch {
		case a.object == nil:
			m.series.Deleted.Inc()
		case why == nil:
			m.series.Written.Inc()
		default:
			m.series.Rejected.Inc()
			message := fmt.Sprintf("index %s: %.*s of cluster %s: %v", m.store.Index(), maxExplanation, a.object.Key, a.cluster, why)
			rejected[a.cluster] = cmp.Or(rejected[a.cluster], rejection{a.id, message})
		}
	})
}

// writeDifferences takes all that a cluster's documents need, so its outcome replaces what was noted.
func (m *mirror) writeDifferences(ctx context.Context, cluster string, actions []action) error {
	rejected, err := m.write(ctx, actions)
	m.locked(func() {
		delete(m.rejected, cluster)
		maps.Copy(m.rejected, rejected)
	})
	return err
}

// writeChanges asks for a comparison when a rejected document is touched, since only that tells whether any is left.
func (m *mirror) writeChanges(ctx context.Context, actions []action) error {
	rejected, err := m.write(ctx, actions)
	m.locked(func() {
		maps.Copy(m.rejected, rejected)
		for _, a := range actions {
			if m.rejected[a.cluster].id == a.id {
				m.request(job{compare, a.cluster})
			}
		}
	})
	return err
}

// progress returns what keeps a scope's documents from being up to date. With a nil scope, that is only what remains to be deleted.
func (m *mirror) progress(scope catalog.Scope) catalog.Trouble {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.trouble.Reason != "":
		return m.trouble
	case scope == nil && m.plan.held:
		return catalog.Trouble{Reason: ReasonPurging, Message: fmt.Sprintf(
			"nothing is purged from index %s while a registry that uses it has never been valid or waits for a new backend, or the hub has found no cluster", m.store.Index())}
	case len(m.due) > 0:
		return catalog.Trouble{Reason: ReasonIndexing, Message: fmt.Sprintf("index %s is being brought up to date", m.store.Index())}
	}
	for _, cluster := range slices.Sorted(maps.Keys(m.rejected)) {
		if scope[cluster] != nil {
			return catalog.Trouble{Reason: ReasonRejected, Message: m.rejected[cluster].message}
		}
	}
	return catalog.Trouble{}
}
