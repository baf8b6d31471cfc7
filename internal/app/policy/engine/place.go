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
	// fresh forgets who holds the template. desperate takes clusters on which it has failed before.
	fresh, desperate bool
	evictions        map[string]*placement.Eviction

	// These are the results.
	term            string
	shares          []schedule.Share
	rejected        map[string]string
	unknownCapacity bool
	// successors says which cluster takes over a Job's work from which.
	successors map[string]string
}

// schedule chooses the clusters anew if that is called for. If it cannot, the copies stay where they are.
func (d *decider) schedule(workload *kinds.Workload, reschedule string) {
	basis, last := &d.Status.Basis, d.previous.Basis
	if d.ended {
		basis.Reschedule = reschedule
		d.conclude(true, ReasonFinished, "it has ended, and is not placed again")
		return
	}
	d.followAutoscalers()
	a := &attempt{demand: schedule.Demand{UID: d.template.GetUID()}, evictions: d.dueEvictions()}
	if workload == nil {
		workload = &kinds.Workload{}
	} else if a.replicas = &workload.Replicas; !d.asWhole {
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

	next, settled := d.holders(), d.settled(a)
	if !settled {
		reason, err := d.choose(a)
		if err == nil {
			reason, err = ReasonUnschedulable, d.misjudged(a)
		}
		if err == nil {
			next, reason, err = d.propose(a)
		}
		d.Rejected, d.Status.Rejected = a.rejected, d.summarize(a.rejected)
		if err != nil {
			d.keepDespite(reason, err, workload)
			return
		}
	}
	if exceeded := d.exceededQuota(next, workload.Request); exceeded != "" {
		d.freeze(ReasonQuotaExceeded, exceeded)
		return
	}

	if a.unknownCapacity || settled && slices.Contains(d.previous.Notes, noteUnknownCapacity) {
		d.note(noteUnknownCapacity)
	}
	d.evictDropped(next, a)
	d.adopt(next)
	if !settled {
		if d.moved || !a.demand.Steady {
			d.replaceLeavers(a)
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

// misjudged refuses a choice that may be wrong because nothing is known of a holder.
func (d *decider) misjudged(a *attempt) error {
	holders := slices.Sorted(maps.Keys(d.holders()))
	dropped := func(name string) bool { return a.rejected[name] != "" }
	// Such a holder passes any affinity, even one that no cluster meets.
	blind := slices.ContainsFunc(holders, dropped) && !slices.ContainsFunc(a.shares, func(s schedule.Share) bool { return !d.Cluster(s.Cluster).blank })
	for _, name := range holders {
		if c := d.Cluster(name); c.blank && (blind || dropped(name) || d.spec.rules.Lacks(&c.Traits) != "") {
			return fmt.Errorf("nothing moves while the cluster %q has a copy, and its KubernetesCluster is missing or has lost its labels", name)
		}
	}
	return nil
}

// keepDespite lets the template's other edits through to the copies that there are, if the quotas allow that.
func (d *decider) keepDespite(reason string, failure error, workload *kinds.Workload) {
	holders := d.holders()
	if d.Frozen = d.exceededQuota(holders, workload.Request); d.Frozen == "" {
		d.adopt(holders)
		d.Status.Basis.Request = workload.Request
	}
	d.conclude(false, reason, failure.Error())
}

// settled reports whether divided replicas may stay as they are. Everything else follows each change of the fleet.
func (d *decider) settled(a *attempt) bool {
	if !d.Divided || a.demand.Replicas == nil || !a.demand.Steady || len(a.evictions) > 0 {
		return false
	}
	var holders, replicas int64
	leavers := false
	for name, c := range d.copies {
		leavers = leavers || c.FormerRole == placement.RolePlaced && c.Finished == ""
		if c.Role != placement.RolePlaced {
			continue
		}
		if d.Cluster(name).deleting {
			return false
		}
		holders, replicas = holders+1, replicas+int64(ptr.Deref(c.Replicas, 0))
	}
	if d.runsOnce || d.autoscaled { // Their copies' replicas need not add up to the template's.
		return holders > 0 && !leavers && ptr.Equal(d.previous.Basis.Replicas, a.demand.Replicas)
	}
	return holders > 0 && replicas == int64(*a.demand.Replicas)
}

// choose tries the terms from the one in use on.
func (d *decider) choose(a *attempt) (reason string, err error) {
	terms := d.spec.terms
	if n := slices.IndexFunc(terms, func(t term) bool { return t.name == d.previous.Affinity }); n > 0 && !a.fresh {
		terms = terms[n:]
	}
	var failures []string
	reason = ReasonNoClusterFit
	for _, a.desperate = range []bool{false, true} {
		if a.desperate && !slices.ContainsFunc(slices.Collect(maps.Values(d.copies)), failedThere) {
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
				passOver(candidates, a)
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

func passOver(candidates []schedule.Candidate, a *attempt) {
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
		c, candidate := d.copies[cluster.Name], schedule.Candidate{Traits: &cluster.Traits, Free: schedule.Endless}
		holder := c != nil && c.Role == placement.RolePlaced
		if why := d.unfit(cluster, t, holder && (!a.fresh || cluster.blank), a); why != "" {
			a.rejected[cluster.Name] = why
			continue
		}
		if weighsRoom {
			candidate.Free = cluster.free.fit(a.each, d.ledger.taken(cluster.Name))
			a.unknownCapacity = a.unknownCapacity && cluster.free == nil
		}
		if holder && a.fresh {
			candidate.Free += int64(ptr.Deref(c.Replicas, 0))
		} else if holder {
			candidate.Holder, candidate.Held = true, int64(ptr.Deref(c.Replicas, 0))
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

// unfit says why a cluster is no candidate, or returns "". A holder is not driven off by what would only keep a newcomer away.
func (d *decider) unfit(cluster *Cluster, t term, holder bool, a *attempt) string {
	if holder && cluster.blank {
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
	case c != nil && (c.Eviction != nil && c.Eviction.Application || failedThere(c) && !a.desperate):
		return "the workload has failed there"
	case lacked != "":
		return "it has no " + lacked + " to spread by"
	case holder:
		return ""
	}
	if taint, barred := cluster.barredBy(d.spec.Placement.ClusterTolerations); barred {
		return "the taint " + taint.ToString() + " is not tolerated"
	}
	if at, because := d.expulsion(cluster); !at.IsZero() && !at.After(d.now) {
		return "the toleration of " + because + " has run out"
	}
	if gvk := d.subject.GVK; cluster.serves != nil && !cluster.serves.Has(gvk) || cluster.blank {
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
		parts = append(parts, fmt.Sprintf("%s: %s", Abridge(r.Clusters, int(r.Count), 3), r.Reason))
	}
	return strings.Join(parts, "; ")
}

// Abridge joins the first few of count items.
func Abridge(items []string, count, few int) string {
	shown := items[:min(len(items), few)]
	if len(shown) == count {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), count-len(shown))
}
