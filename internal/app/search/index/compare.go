package index

import (
	"context"
	"maps"
	"slices"

	"github.com/skein/skein/internal/app/search/catalog"
)

// flushSize is how many changes are written before a comparison gets its turn.
const flushSize = 2000

// compare brings one cluster's documents in line with the catalog. It deletes only what is known to be gone, or is no longer wanted.
func (m *mirror) compare(ctx context.Context, p plan, cluster string) error {
	wanted, snapshot := p.scope[cluster], m.feed.Snapshot(cluster)
	if len(wanted) == 0 || wanted[0] == "" && !snapshot.AnyListed() {
		return nil // The sweep handles an unwanted cluster, and one that is not listed yet cannot be compared.
	}
	found := map[string]indexed{}
	for page, err := range m.store.scan(ctx, filter{clusters: []string{cluster}}) {
		if err != nil {
			return err
		}
		for _, document := range page {
			found[document.id] = document
		}
	}

	var writes, deletions []action
	for obj := range snapshot.All {
		if !wanted.Overlaps(obj.Key.Namespace) {
			continue
		}
		id := m.store.ID(cluster, obj)
		if snapshot.Listed(obj.Key.Namespace) && (found[id].revision != revision(obj) || obj.Version == "") {
			writes = append(writes, action{id, cluster, obj})
		}
		delete(found, id)
	}
	for id, document := range found {
		if selected := wanted.Overlaps(document.namespace); selected && snapshot.Complete(document.namespace) || !selected && p.mayPurge(document) {
			deletions = append(deletions, action{id: id, cluster: cluster})
		}
	}
	return m.writeDifferences(ctx, cluster, append(deletions, writes...))
}

// sweep deletes the documents of clusters that are not wanted.
func (m *mirror) sweep(ctx context.Context, p plan) error {
	if p.held {
		return nil
	}
	for page, err := range m.store.scan(ctx, filter{clusters: slices.Collect(maps.Keys(p.scope)), others: true}) {
		var deletions []action
		for _, document := range page {
			if p.mayPurge(document) {
				deletions = append(deletions, action{id: document.id, cluster: document.cluster})
			}
		}
		if err == nil {
			_, err = m.write(ctx, deletions)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// actionsFor turns the changes within a plan's scope into index and delete actions.
func (t Target) actionsFor(changes []catalog.Change, p plan) (actions []action) {
	for _, change := range changes {
		at := change.Position()
		if !p.scope[at.Cluster].Overlaps(at.Namespace) {
			continue
		}
		if change.Old != nil && (change.New == nil || change.New.UID != change.Old.UID) {
			actions = append(actions, action{id: t.ID(at.Cluster, change.Old), cluster: at.Cluster})
		}
		if change.New != nil {
			actions = append(actions, action{t.ID(at.Cluster, change.New), at.Cluster, change.New})
		}
	}
	return actions
}
