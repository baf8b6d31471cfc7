package index

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/internal/app/search/catalog"
)

// rejection is a document that OpenSearch refuses to index.
type rejection struct{ id, message string }

// write sends the actions, counts their results, and returns the first rejection of each cluster.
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

// writeDifferences sends all the writes that a cluster's documents need, so its rejections replace the earlier ones.
func (m *mirror) writeDifferences(ctx context.Context, cluster string, actions []action) error {
	rejected, err := m.write(ctx, actions)
	m.locked(func() {
		delete(m.rejected, cluster)
		maps.Copy(m.rejected, rejected)
	})
	return err
}

// writeChanges sends a batch of changes. If one is to a rejected document, it queues a comparison, which finds any remaining rejections.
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

// progress returns why a scope's documents are not up to date. For a nil scope, it reports only on pending deletions.
func (m *mirror) progress(scope catalog.Scope) catalog.Condition {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.condition.Reason != "":
		return m.condition
	case scope == nil && m.plan.held:
		return catalog.Condition{Reason: ReasonPurging, Message: fmt.Sprintf(
			"nothing is purged from index %s while a registry that uses it has never been valid or waits for a new backend, or the hub has found no cluster", m.store.Index())}
	case len(m.due) > 0:
		return catalog.Condition{Reason: ReasonIndexing, Message: fmt.Sprintf("index %s is being brought up to date", m.store.Index())}
	}
	for _, cluster := range slices.Sorted(maps.Keys(m.rejected)) {
		if scope[cluster] != nil {
			return catalog.Condition{Reason: ReasonRejected, Message: m.rejected[cluster].message}
		}
	}
	return catalog.Condition{}
}
