package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/schedule"
)

const (
	noteUnknownCapacity = "no candidate reports its capacity, so each counts as having room for all replicas"
	// maxRejected bounds the reasons, and the clusters named for each.
	maxRejected = 10
)

// attempt is one try to choose clusters.
type attempt struct {
	demand schedule.Demand
	// replicas are the template's, also where the demand has none.
	replicas *int32
	each     amounts // of one replica
	// fresh ignores where the template is placed now. allowFailed also considers clusters on which it has failed before.
	fresh, allowFailed bool
	evictions          map[string]*placement.Eviction

	// These are the results.
	term            string
	shares          []schedule.Share
	rejected        map[string]string
	unknownCapacity bool
	// successors says which cluster takes over a Job's work from which.
	successors map[string]string
}

// schedule chooses the clusters again if that is needed. If it cannot, the copies stay where they are.
func (d *decider) schedule(workload *kinds.Workload, reschedule string) {
	basis, last := &d.Status.Basis, d.previous.Basis
	if d.ended {
		basis.Reschedule = reschedule
		d.setScheduled(true, ReasonFinished, "it has ended, and is not placed again")
		return
	}
	d.followAutoscalers()
	a := &attempt{demand: schedule.Demand{UID: d.template.GetUID()}, evictions: d.dueEvictions()}
	if workload == nil {
		workload = &kinds.Workload{}
	} else if a.replicas = &workload.Replicas; !d.legacyWhole {
		a.demand.Replicas, a.each = a.replicas, perReplica(workload.Request)
	}
	if d.runsOnce {
		a.demand.Whole, a.successors = kinds.Indivisible(d.template.Unstructured), map[string]string{}
	}
	a.fresh = last.Placement != "" && reschedule != "" && reschedule != last.Reschedule
	a.demand.Steady = !a.fresh && last.Placement == d.spec.digest
	if !a.demand.Steady || last.Edit != basis.Edit {
		d.forgetFailures()
	}

	next, current := d.placedCopies(), d.divisionIsCurrent(a)
	if !current {
		reason, err := d.choose(a)
		if err == nil {
			d.chosen = a.shares
			reason, err = ReasonUnschedulable, d.checkPlaceholders(a)
		}
		if err == nil {
			next, reason, err = d.propose(a)
		}
		d.Rejected, d.Status.Rejected = a.rejected, d.summarize(a.rejected)
		if err != nil {
			d.keepCurrentCopies(reason, err, workload)
			return
		}
	}
	if exceeded := d.exceededQuota(next, workload.Request); exceeded != "" {
		d.freeze(ReasonQuotaExceeded, exceeded)
		return
	}

	if a.unknownCapacity || current && slices.Contains(d.previous.Notes, noteUnknownCapacity) {
		d.note(noteUnknownCapacity)
	}
	d.evictDropped(next, a)
	d.setPlacement(next)
	if !current {
		if d.moved || !a.demand.Steady {
			d.replaceDeparted(a)
		}
		d.watchTaints()
		d.Status.Affinity = a.term
	}
	if a.demand.Whole && d.Divided && len(next) > 1 {
		d.ineffective("the Indexed Job was divided before, so each of its copies counts its indexes from 0; make it again to have it go whole")
	}
	basis.Placement, basis.Reschedule, basis.Replicas, basis.Request = d.spec.digest, reschedule, a.demand.Replicas, workload.Request
	d.succeed(ReasonScheduled, "")
}

// checkPlaceholders rejects a choice that may be wrong because a cluster with a copy is only a placeholder.
func (d *decider) checkPlaceholders(a *attempt) error {
	placedCopies := slices.Sorted(maps.Keys(d.placedCopies()))
	dropped := func(name string) bool { return a.rejected[name] != "" }
	// A placeholder with a copy passes every affinity, which could hide that no real cluster matches.
	onlyPlaceholders := slices.ContainsFunc(placedCopies, dropped) && !slices.ContainsFunc(a.shares, func(s schedule.Share) bool { return !d.Cluster(s.Cluster).placeholder })
	for _, name := range placedCopies {
		if c := d.Cluster(name); c.placeholder && (onlyPlaceholders || dropped(name) || d.spec.rules.Lacks(&c.Traits) != "") {
			return fmt.Errorf("nothing moves while the cluster %q has a copy, and its KubernetesCluster is missing or has lost its labels", name)
		}
	}
	return nil
}

// keepCurrentCopies handles a failure to schedule. The existing copies stay, and still get the template's other edits if the quotas allow.
func (d *decider) keepCurrentCopies(reason string, failure error, workload *kinds.Workload) {
	placedCopies := d.placedCopies()
	if d.Frozen = d.exceededQuota(placedCopies, workload.Request); d.Frozen == "" {
		d.setPlacement(placedCopies)
		d.Status.Basis.Request = workload.Request
	}
	d.setScheduled(false, reason, failure.Error())
}

// divisionIsCurrent reports whether divided replicas can stay as they are. Templates that are not divided are scheduled at every decision.
func (d *decider) divisionIsCurrent(a *attempt) bool {
	if !d.Divided || a.demand.Replicas == nil || !a.demand.Steady || len(a.evictions) > 0 {
		return false
	}
	var placedCopies, replicas int64
	departed := false
	for name, c := range d.copies {
		departed = departed || c.FormerRole == placement.RolePlaced && c.Finished == ""
		if c.Role != placement.RolePlaced {
			continue
		}
		if d.Cluster(name).deleting {
			return false
		}
		placedCopies, replicas = placedCopies+1, replicas+int64(ptr.Deref(c.Replicas, 0))
	}
	if d.runsOnce || d.autoscaled { // Their copies' replicas need not add up to the template's.
		return placedCopies > 0 && !departed && ptr.Equal(d.previous.Basis.Replicas, a.demand.Replicas)
	}
	return placedCopies > 0 && replicas == int64(*a.demand.Replicas)
}

// choose tries the affinity terms in order, starting with the one in use.
func (d *decider) choose(a *attempt) (reason string, err error) {
	terms := d.spec.terms
	if n := slices.IndexFunc(terms, func(t term) bool { return t.name == d.previous.Affinity }); n > 0 && !a.fresh {
		terms = terms[n:]
	}
	var failures []string
	reason = ReasonNoClusterFit
	for _, a.allowFailed = range []bool{false, true} {
		if a.allowFailed && !slices.ContainsFunc(slices.Collect(maps.Values(d.copies)), failedThere) {
			break
		}
		failures = nil
		for _, t := range terms {
			candidates := d.candidates(t, a)
			if len(candidates) == 0 {
				err = fmt.Errorf("no cluster is fit: %s", describe(d.summarize(a.rejected)))
			} else if a.shares, err = d.spec.rules.Assign(candidates, a.demand); err != nil {
				reason = ReasonUnschedulable
			} else {
				a.term = t.name
				rejectUnchosen(candidates, a)
				return "", nil
			}
			if t.name != "" {
				err = fmt.Errorf("affinity %q: %w", t.name, err)
			}
			failures = append(failures, err.Error())
		}
	}
	return reason, errors.New(strings.Join(failures, ". "))
}

func rejectUnchosen(candidates []schedule.Candidate, a *attempt) {
	for _, c := range candidates {
		if _, chosen := slices.BinarySearchFunc(a.shares, c.Name, func(s schedule.Share, name string) int { return strings.Compare(s.Cluster, name) }); !chosen {
			a.rejected[c.Name] = "it is fit, but the spread or the division gives it nothing"
		}
	}
}

func (d *decider) candidates(t term, a *attempt) (candidates []schedule.Candidate) {
	a.rejected, a.unknownCapacity = make(map[string]string, len(d.clusters)), a.demand.Replicas != nil && d.spec.rules.WeighsRoom()
	weighsRoom := a.unknownCapacity
	for _, cluster := range d.clusters {
		c, candidate := d.copies[cluster.Name], schedule.Candidate{Traits: &cluster.Traits, Free: schedule.MaxReplicas}
		placed := c != nil && c.Role == placement.RolePlaced
		if why := d.unfit(cluster, t, placed && (!a.fresh || cluster.placeholder), a); why != "" {
			a.rejected[cluster.Name] = why
			continue
		}
		if weighsRoom {
			candidate.Free = cluster.free.fit(a.each, d.usageTracker.taken(cluster.Name))
			a.unknownCapacity = a.unknownCapacity && cluster.free == nil
		}
		if placed && a.fresh {
			candidate.Free += int64(ptr.Deref(c.Replicas, 0))
		} else if placed {
			candidate.Placed, candidate.Current = true, int64(ptr.Deref(c.Replicas, 0))
		}
		candidates = append(candidates, candidate)
	}
	if a.unknownCapacity {
		for n := range candidates {
			candidates[n].Free = int64(*a.demand.Replicas)
		}
	}
	return candidates
}

// unfit says why a cluster is not a candidate, or returns "". A cluster that already has a copy is exempt from the checks for new copies.
func (d *decider) unfit(cluster *Cluster, t term, placed bool, a *attempt) string {
	if placed && cluster.placeholder {
		return ""
	}
	if why := t.Mismatch(&cluster.Traits); why != "" {
		return why
	}
	c := d.copies[cluster.Name]
	switch lacked := d.spec.rules.Lacks(&cluster.Traits); {
	case cluster.deleting:
		return "it is being deleted"
	case a.evictions[cluster.Name] != nil:
		return "it is evicted for " + a.evictions[cluster.Name].Reason
	case c != nil && (c.Eviction != nil && c.Eviction.Application || failedThere(c) && !a.allowFailed):
		return "the workload has failed there"
	case lacked != "":
		return "it has no " + lacked + " to spread by"
	case placed:
		return ""
	}
	if taint, found := cluster.untoleratedTaint(d.spec.Placement.ClusterTolerations); found {
		return "the taint " + taint.ToString() + " is not tolerated"
	}
	if at, because := d.evictionTime(cluster); !at.IsZero() && !at.After(d.now) {
		return "the toleration of " + because + " has run out"
	}
	if gvk := d.subject.GVK; cluster.serves != nil && !cluster.serves.Has(gvk) || cluster.placeholder {
		return fmt.Sprintf("it does not serve %s %s", gvk.GroupVersion(), gvk.Kind)
	}
	return ""
}

func (d *decider) summarize(rejected map[string]string) (summary []placement.Rejection) {
	last := -1
	for _, cluster := range d.clusters {
		reason, is := rejected[cluster.Name]
		if !is {
			continue
		}
		if last < 0 || summary[last].Reason != reason {
			var known bool
			if last, known = slices.BinarySearchFunc(summary, reason, func(r placement.Rejection, reason string) int { return strings.Compare(r.Reason, reason) }); !known {
				summary = slices.Insert(summary, last, placement.Rejection{Reason: reason})
			}
		}
		if summary[last].Count++; summary[last].Count <= maxRejected {
			summary[last].Clusters = append(summary[last].Clusters, cluster.Name)
		}
	}
	return summary[:min(len(summary), maxRejected)]
}

func describe(summary []placement.Rejection) string {
	if len(summary) == 0 {
		return "the fleet has none"
	}
	var parts []string
	for _, r := range summary {
		parts = append(parts, fmt.Sprintf("%s: %s", TruncateList(r.Clusters, int(r.Count), 3), r.Reason))
	}
	return strings.Join(parts, "; ")
}

// TruncateList joins the first few of count items.
func TruncateList(items []string, count, few int) string {
	shown := items[:min(len(items), few)]
	if len(shown) == count {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), count-len(shown))
}
