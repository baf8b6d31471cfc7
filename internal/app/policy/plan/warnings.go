package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/override"
)

// few is how many names a warning lists.
const few = 3

// warnings says each thing once, of all the subjects that it holds for. Its zero value is empty.
type warnings struct {
	messages []string
	subjects map[string][]string
}

func (w *warnings) add(subject, message string) {
	if w.subjects == nil {
		w.subjects = map[string][]string{}
	}
	if w.subjects[message] == nil {
		w.messages = append(w.messages, message)
	}
	w.subjects[message] = append(w.subjects[message], subject)
}

// addSingle adds a warning that is never merged with others.
func (w *warnings) addSingle(line string) { w.messages = append(w.messages, line) }

func (w *warnings) lines() (lines []string) {
	for _, message := range w.messages {
		if subjects := w.subjects[message]; subjects != nil {
			message = truncateList(subjects) + ": " + message
		}
		lines = append(lines, message)
	}
	return lines
}

func truncateList(names []string) string { return engine.TruncateList(names, len(names), few) }

func (in *input) warnOfPolicies() {
	idle := in.unusedPolicies()
	for _, id := range slices.SortedFunc(maps.Keys(in.policies), engine.ID.Compare) {
		p := in.policies[id]
		switch {
		case p.Spec == nil:
			in.warnings.add(id.String(), fmt.Sprintf("not valid, so it has no effect on the hub: %v", p.Invalid.ToAggregate()))
			continue
		case len(p.Invalid) > 0:
			in.warnings.add(id.String(), fmt.Sprintf("not valid, so its last valid spec stays in effect: %v", p.Invalid.ToAggregate()))
		case p.Refused != nil:
			in.warnings.add(id.String(), p.Refused.Message)
		case p.Spec.Quota == nil: // A quota's unknown clusters are among the notes on its copies.
			for _, sentence := range in.state.UnknownClusters(p.Policy) {
				in.warnings.add(id.String(), sentence)
			}
		}
		if overuse := in.state.Overuse(id); overuse != "" {
			in.warnings.add(id.String(), overuse)
		}
		for _, sentence := range p.Ineffective {
			in.warnings.add(id.String(), sentence)
		}
		if hint, isIdle := idle[p]; isIdle {
			in.warnings.add(id.String(), "selects nothing"+cmp.Or(hint, in.nearestSelected(p)))
		}
	}
}

// unusedPolicies returns those that select no template, each with a hint if it nearly does.
func (in *input) unusedPolicies() map[*loadedPolicy]string {
	idle, anyVersion := map[*loadedPolicy]string{}, map[*loadedPolicy][]match.Selector{}
	var index match.Index[*loadedPolicy]
	for _, p := range in.policies {
		for _, selector := range p.Selectors {
			selector.GVK.Group, selector.GVK.Version = "", ""
			idle[p], anyVersion[p] = "", append(anyVersion[p], selector)
		}
		index.Add(p, anyVersion[p])
	}
	for _, id := range slices.SortedFunc(maps.Keys(in.templates), engine.ID.Compare) {
		obj := in.templates[id]
		subject := match.SubjectOf(obj)
		unversioned := subject
		unversioned.GVK.Group, unversioned.GVK.Version = "", ""
		for _, p := range index.Candidates(unversioned) {
			switch {
			case match.Best(anyVersion[p], unversioned) == match.None:
			case match.Best(p.Selectors, subject) == match.None:
				idle[p] = fmt.Sprintf("; %s differs only in its apiVersion, which is %s", id, obj.GetAPIVersion())
			case in.whyNotPlaceable(id) != "":
				idle[p] = fmt.Sprintf("; %s is %s", id, in.whyNotPlaceable(id))
			default:
				delete(idle, p)
				index.Remove(p, anyVersion[p])
			}
		}
	}
	return idle
}

// whyNotPlaceable says why an object cannot be placed, or returns "".
func (in *input) whyNotPlaceable(id engine.ID) string {
	switch obj := in.templates[id]; {
	case obj == nil:
		return ""
	case engine.ExcludesKind(id.GroupKind):
		return "of a kind that is never propagated"
	case in.state.Excludes(id):
		return "in a namespace that is never propagated"
	case kinds.Derived(obj):
		return "made by a cluster's own controllers, and never propagated"
	default:
		return ""
	}
}

func (in *input) warnOfTemplate(t *engine.Planned) {
	subject := t.ID.String()
	if t.Status == nil {
		if why := in.whyNotPlaceable(t.ID); why != "" {
			in.warnings.add(subject, why)
		}
		return
	}
	if s := in.stored[t.ID]; s != nil && in.templates[t.ID] != nil && engine.StoredAdoption(s.PlacementStatus) != nil {
		in.warnings.add(subject, "its placement waits for Karmada's copies, and only the hub can tell whether an edit ends that; skein status has the cause")
	}
	for _, note := range slices.Concat(t.Status.Notes, t.Notes) {
		if overrider, unchanged := strings.CutSuffix(note, ": "+override.NoChange); unchanged {
			in.unchanged[overrider]++
		} else {
			in.warnings.add(subject, note)
		}
	}
	for _, missing := range t.Missing {
		in.warnings.add(subject, fmt.Sprintf("the dependency %s is missing%s", missing, in.nearestObjects(missing)))
	}
	switch scheduled := t.Scheduled(); scheduled.Reason {
	case engine.ReasonOtherScheduler, engine.ReasonLazy, engine.ReasonOrphaned, engine.ReasonFinished:
		in.warnings.add(subject, scheduled.Message)
	}
	if t.AlsoOnHub != "" {
		in.warnings.add(subject, t.AlsoOnHub)
	}
	in.warnOfWorks(t)
}

func (in *input) warnOfWorks(t *engine.Planned) {
	var held warnings
	for _, order := range t.Works {
		switch p, placed := placementOf(t, order); {
		case placed && p.Held != "":
			held.add(order.Cluster.Name, p.Held)
		case order.Role == placement.RoleRemoving:
		case order.Action == engine.Retain, order.Action == engine.Hold && order.State != placement.StateApplied && t.Frozen == "":
			held.add(order.Cluster.Name, order.Message)
		}
	}
	for _, line := range held.lines() {
		in.warnings.add(t.ID.String(), "held on "+line)
	}
}

func (in *input) warnOfRemovals(changes []Change) {
	var ids []engine.ID
	removed, released := map[engine.ID][]string{}, map[engine.ID][]string{}
	for _, c := range changes {
		switch c.Action {
		case Release:
			released[c.id] = append(released[c.id], c.Cluster)
		case Move, Delete:
			removed[c.id] = append(removed[c.id], c.Cluster)
		case Create, Update, Hold:
		}
		ids = append(ids, c.id)
	}
	for _, id := range slices.Compact(ids) {
		if clusters := removed[id]; clusters != nil {
			in.warnings.addSingle(fmt.Sprintf("%s would be removed from %s", id, strings.Join(clusters, ", ")))
		}
		if clusters := released[id]; clusters != nil {
			in.warnings.addSingle(fmt.Sprintf("%s would stay on %s, no longer managed", id, strings.Join(clusters, ", ")))
		}
	}
}

// warnOfUnchanged sums up in one line the overriders that have changed nothing. One policy for a whole namespace may have many.
func (in *input) warnOfUnchanged() {
	overriders, times := slices.Sorted(maps.Keys(in.unchanged)), 0
	for _, count := range in.unchanged {
		times += count
	}
	if times > 0 {
		in.warnings.addSingle(fmt.Sprintf("%s: %s in %s; skein plan -o wide shows where", truncateList(overriders), override.NoChange, counted(times, "case")))
	}
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
