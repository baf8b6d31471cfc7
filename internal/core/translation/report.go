package translation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
)

func (f *failure) stuck(name Key, prefix string) cluster.StuckObject {
	return cluster.StuckObject{Object: name, Failures: f.count, Message: fmt.Sprintf("%s%.*s", prefix, controller.MaxMessage, f.err), Since: f.since}
}

// stuckKeys returns what is wrong and belongs to no one cluster's queue.
func (t *Translation) stuckKeys() (stuck []cluster.StuckObject) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for k, f := range t.failing {
		stuck = append(stuck, f.stuck(k.key, ""))
	}
	for k, r := range t.running {
		if took := time.Since(r.began); took >= controller.SlowAfter {
			stuck = append(stuck, cluster.StuckObject{Object: k.key, Running: true, Since: r.began, Message: fmt.Sprintf("it has been running for %v", took.Truncate(time.Second))})
		}
	}
	for k, conflicts := range t.conflicts {
		for at, c := range conflicts {
			if err := at.conflictWith(k); err != nil {
				stuck = append(stuck, (&failure{err, 1, c.since}).stuck(k.key, at.String()+": "))
			}
		}
	}
	for _, in := range t.inputs {
		for _, namespaces := range in.unindexed {
			for _, failures := range namespaces {
				for name, f := range failures {
					stuck = append(stuck, f.stuck(name, ""))
				}
			}
		}
	}
	for _, out := range t.outputs {
		for name, target := range out.targets {
			// A cluster's own status shows the rest, but not that it lacks an optional kind.
			if m := t.members[name]; m != nil && !m.skipped.Has(&out.view) && (!out.Optional || !out.states[name].Unserved) {
				continue
			}
			for o, w := range target.writes {
				stuck = append(stuck, (&failure{o.ref().unwritable(), 1, w.since}).stuck(o.key.key, o.ref().String()+": "))
			}
		}
	}
	return stuck
}

// stuckWrites returns the outputs and the statuses that a cluster has refused.
func (t *Translation) stuckWrites(name string) (stuck []cluster.StuckObject) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failingWrites == 0 {
		return nil
	}
	for o, w := range t.writesOn(name) {
		if w.failure.counts() {
			stuck = append(stuck, w.failure.stuck(o.obj.Key, fmt.Sprintf("%s of key %s: ", o.target.kind.kind.GVK.Kind, o.key.key)))
		}
	}
	for s := range t.statuses {
		if s.cluster == name && s.failure.counts() {
			stuck = append(stuck, s.failure.stuck(s.base.Key, ""))
		}
	}
	return stuck
}

// The states of an output. Package translate exports and explains them.
const (
	StateCurrent  = "Current"
	StatePending  = "Pending"
	StateWaiting  = "Waiting"
	StateFailed   = "Failed"
	StateHeld     = "Held"
	StatePruning  = "Pruning"
	StateConflict = "Conflict"
)

// KeyReport is what is known of one key. Package translate explains the fields.
type KeyReport struct {
	Key     Key
	Error   string
	HeldFor []string
	Reads   []string
	Outputs []OutputReport
}

// OutputReport is what is known of one output.
type OutputReport struct {
	Cluster string
	Kind    schema.GroupVersionKind
	Name    Key
	State   string
	Error   string
	Sources []string

	stored *object.Stored
}

// Report describes every key, in order. It takes the lock for one at a time.
func (t *Translation) Report() []KeyReport {
	t.mu.Lock()
	keys := make([]Key, 0, len(t.states))
	for key := range t.states {
		keys = append(keys, key)
	}
	t.mu.Unlock()
	slices.SortFunc(keys, compareKeys)

	reports := make([]KeyReport, 0, len(keys))
	for _, key := range keys {
		report, found := t.reportKey(key)
		if !found {
			continue
		}
		for n, o := range report.Outputs {
			if o.stored != nil {
				report.Outputs[n].Sources = strings.FieldsFunc(o.stored.Shared().GetAnnotations()[SourcesAnnotation], func(r rune) bool { return r == ',' })
			}
		}
		slices.Sort(report.Reads)
		slices.SortFunc(report.Outputs, func(a, b OutputReport) int {
			return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Kind.Kind, b.Kind.Kind), compareKeys(a.Name, b.Name))
		})
		reports = append(reports, report)
	}
	return reports
}

func (t *Translation) reportKey(key Key) (_ KeyReport, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := t.states[key]
	if k == nil {
		return KeyReport{}, false
	}
	report := KeyReport{Key: key, HeldFor: slices.Clone(t.held[k])}
	if f := t.failing[k]; f != nil {
		report.Error = f.err.Error()
	}
	for _, q := range k.reads {
		report.Reads = append(report.Reads, q.String())
	}
	add := func(at ref, state string, err error, stored *object.Stored) {
		o := OutputReport{Cluster: at.cluster, Kind: at.kind.kind.GVK, Name: at.name, State: state, stored: stored}
		if err != nil {
			o.Error = err.Error()
		}
		report.Outputs = append(report.Outputs, o)
	}
	for _, o := range k.outputs {
		if o.exists() {
			add(o.ref(), o.state(), o.err(), o.obj)
		} else {
			add(o.ref(), o.state(), o.err(), nil)
		}
	}
	for at := range t.conflicts[k] {
		add(at, StateConflict, at.conflictWith(k), nil)
	}
	return report, true
}

func (o *output) state() string {
	switch w, err := o.write(), o.err(); {
	case o.is(held):
		return StateHeld
	case isWaiting(err):
		return StateWaiting
	case err != nil:
		return StateFailed
	case o.released():
		return StatePruning
	case o.is(wanted) && (w == nil || !w.appliedAt.IsZero()):
		return StateCurrent
	default:
		return StatePending
	}
}
