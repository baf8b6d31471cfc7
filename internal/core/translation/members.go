package translation

import (
	"maps"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
)

// member is a registered cluster. It is replaced, and never changed.
type member struct {
	labels  labels.Set
	leaving bool
	// skipped are the views whose filter rejects the cluster, and panicked those of them whose filter has panicked.
	skipped, panicked sets.Set[*view]
}

// readFleet brings every member up to date, and whether there may be others.
func (t *Translation) readFleet() {
	t.readingFleet.Lock()
	defer t.readingFleet.Unlock()
	// Asked first, so that a cluster that gets its name now is either unnamed or listed.
	incomplete := t.fleet.Incomplete()
	for _, name := range t.fleet.Names() {
		t.readStatus(name)
	}
	t.mu.Lock()
	defer t.unlock()
	if t.incomplete != incomplete {
		t.incomplete = incomplete
		t.gapsChanged()
	}
}

// readStatus brings one member up to date.
func (t *Translation) readStatus(name string) {
	defer t.firstRead.Progress()
	skipped, panicked := t.skippedViews(name)
	t.mu.Lock()
	defer t.unlock()
	status, absent := t.fleet.Status(name)
	old, now := t.members[name], &member{status.Labels, status.State == cluster.StateLeaving, skipped, panicked}
	position, _ := slices.BinarySearch(t.names, name)
	switch {
	case absent != nil && old == nil:
		return
	case absent != nil:
		delete(t.members, name)
		t.names = slices.Delete(t.names, position, position+1)
	case old == nil:
		t.members[name], t.names = now, slices.Insert(t.names, position, name)
	default:
		t.members[name] = now
	}
	t.countSelected(old, t.members[name])
	joinedOrLeft := absent != nil || old == nil
	if joinedOrLeft || !maps.Equal(old.labels, now.labels) {
		t.notify(t.registry, AllClusters, Key{})
	}
	if joinedOrLeft {
		t.gapsChanged()
	}
	if joinedOrLeft || old.leaving != now.leaving {
		t.refreshGaps(name)
		for _, out := range t.outputs {
			out.writableChanged(name)
		}
	}
}

// countSelected is for a member that has changed. Either state may be nil.
func (t *Translation) countSelected(old, now *member) {
	var firstOrLast bool
	for _, v := range t.views {
		before := v.selected
		if old != nil && !old.skipped.Has(v) {
			v.selected--
		}
		if now != nil && !now.skipped.Has(v) {
			v.selected++
		}
		firstOrLast = firstOrLast || (before == 0) != (v.selected == 0)
	}
	if firstOrLast {
		t.refreshAllGaps()
	}
}

// skippedViews runs users' code. A filter that panics rejects the cluster, as it does for the view itself.
func (t *Translation) skippedViews(name string) (skipped, panicked sets.Set[*view]) {
	skipped, panicked = sets.New[*view](), sets.New[*view]()
	for _, v := range t.views {
		var selected bool
		if err := goroutine.RecoverFunc(func() { selected = v.Clusters == nil || v.Clusters(name) }); err != nil {
			t.log.Debug("Cluster filter failed", zap.String("cluster", name), zap.Error(err))
			panicked.Insert(v)
		}
		if !selected {
			skipped.Insert(v)
		}
	}
	return skipped, panicked
}

// settled reports whether waiting for the cluster's kinds would gain nothing.
func (t *Translation) settled(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.members[name]
	return m != nil && !slices.ContainsFunc(t.views, func(v *view) bool { return !m.skipped.Has(v) && !v.states[name].Settled() })
}
