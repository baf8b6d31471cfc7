package translation

import (
	"maps"
	"reflect"
	"slices"
)

// gap is what one cluster may have of one input kind, and has not shown. It is replaced, and never changed.
type gap struct {
	// whole is set if the kind has not been read.
	whole bool
	// lost is set if it had been, on an earlier connection. Then even what this process has made may come from the gap.
	lost bool
	// unlisted are the namespaces that the cluster refuses to list.
	unlisted []string
	// confinedTo is set if one of the cache's namespaces is found nowhere. It may be a misspelling of any other.
	confinedTo []string
	// unselected is set, with whole, if the input's filter cannot be meant to reject the cluster.
	unselected bool
	// invalid are the namespaces with an object that has never been read, and unindexed those with one that an index may lack.
	invalid, unindexed []string
}

// covers leaves invalid objects aside.
func (g *gap) covers(namespace string) bool {
	switch {
	case g.whole:
		return true
	case namespace == anyNamespace:
		return len(g.unlisted) > 0 || len(g.confinedTo) > 0
	default:
		return slices.Contains(g.unlisted, namespace) || len(g.confinedTo) > 0 && namespace != "" && !slices.Contains(g.confinedTo, namespace)
	}
}

// gapOn returns nil if the input has all that the cluster has.
func (in *Input) gapOn(cluster string) *gap {
	t, state := in.t, in.states[cluster]
	m := t.members[cluster]
	switch {
	case m == nil:
		return nil
	case m.skipped.Has(&in.view) && (in.selected == 0 || m.panicked.Has(&in.view)):
		return &gap{whole: true, unselected: true}
	case m.skipped.Has(&in.view):
		return nil
	case state.Missing(m.leaving, in.Optional):
		return &gap{whole: true, lost: state.Loaded}
	}
	g := &gap{unlisted: state.unlisted, invalid: state.invalid, unindexed: slices.Sorted(maps.Keys(in.unindexed[cluster]))}
	if slices.ContainsFunc(state.confinedTo, func(name string) bool { return !t.found[name] }) {
		g.confinedTo = slices.Sorted(slices.Values(state.confinedTo))
	}
	if len(g.invalid)+len(g.unindexed) == 0 && !g.covers(anyNamespace) {
		return nil
	}
	return g
}

func (t *Translation) refreshGaps(cluster string) {
	for _, in := range t.inputs {
		old, now := in.gaps[cluster], in.gapOn(cluster)
		if reflect.DeepEqual(old, now) {
			continue
		}
		if in.gaps[cluster] = now; now == nil {
			delete(in.gaps, cluster)
		} else if old != nil && old.lost && in.states[cluster].Read {
			// The new connection shows less than the last, so any output may come from what is now hidden.
			for _, k := range t.states {
				k.statusesConfirmed = false
				for _, o := range k.outputs {
					o.set(confirmed, false)
				}
			}
		}
		t.gapsChanged()
	}
}

// foundNamespace notes that a namespace exists.
func (t *Translation) foundNamespace(name string) {
	if found, named := t.found[name]; named && !found {
		t.found[name] = true
		t.refreshAllGaps()
	}
}

func (t *Translation) refreshAllGaps() {
	for _, cluster := range t.names {
		t.refreshGaps(cluster)
	}
}

func (t *Translation) gapsChanged() {
	t.gapChanges++
	for k := range t.held {
		t.enqueue(k.key)
	}
}

// unread is a gap that a read has met.
type unread struct {
	*gap
	kind    string
	cluster string
	// namespace is the read's, or anyNamespace.
	namespace string
	byIndex   bool
}

// hides reports whether the read may have missed an object of s. If only an invalid object can be the cause, so does byInvalid.
func (u unread) hides(s source) (hides, byInvalid bool) {
	namespace := s.namespace
	if namespace == anyNamespace {
		namespace = u.namespace
	}
	if s.registration || s.cluster != u.cluster || u.namespace != anyNamespace && u.namespace != namespace {
		return false, false
	}
	covered := u.covers(namespace)
	invalid := u.hasInvalid(namespace)
	return covered || invalid, !covered && invalid
}

func (u unread) hasInvalid(namespace string) bool {
	in := func(sorted []string) bool {
		_, has := slices.BinarySearch(sorted, namespace)
		return has || namespace == anyNamespace && len(sorted) > 0
	}
	return in(u.invalid) || u.byIndex && in(u.unindexed)
}
