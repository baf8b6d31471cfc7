package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/schedule"
)

const conflictAnnotation = "work.karmada.io/conflict-resolution"

// decider holds the state of one decision about one template.
type decider struct {
	*State
	hub Hub
	Decision
	id       ID
	template *Template
	subject  match.Subject
	previous *placement.PlacementStatus
	observed func(cluster string) Observation
	now      time.Time

	spec *propagation
	// copies are the entries of Status.Clusters while they are worked on.
	copies copies
	needs  map[string]need
	// unmet is why the policy is not fully met, although the template could be placed.
	unmet *Rejection
	// runsOnce is set for a Job or a Pod, and ended if none of its work is left to do.
	runsOnce, ended bool
	// autoscaled is set if the members choose the replicas, and grown is how many they have added since the last decision.
	autoscaled bool
	grown      int64
	// legacyWhole is set for a custom workload that is still placed as v0.1.0 placed it: without regard to its replicas or health.
	legacyWhole bool
	// chosen are the clusters that the policy asks for, if they were chosen anew. A move to them may still wait.
	chosen []schedule.Share
	// moved is whether a copy is new or its replicas have changed, which makes the observations outdated.
	moved bool
}

// Decide decides where a template's copies go, and remembers the result for later decisions. template is nil if it has been deleted.
func (w *State) Decide(id ID, template *Template, observed func(cluster string) Observation, now time.Time) *Decision {
	return w.DecideWithHub(w.hubs[id.Namespace], id, template, observed, now)
}

// DecideWithHub is Decide for a caller that finds out about the hub for each template, and not with SetHub.
func (w *State) DecideWithHub(hub Hub, id ID, template *Template, observed func(cluster string) Observation, now time.Time) *Decision {
	d := &decider{
		State: w, hub: hub, id: id, template: template, observed: observed, now: now.Truncate(time.Second),
		previous: cmp.Or(w.decisions[id], &placement.PlacementStatus{}), copies: copies{},
	}
	last := d.previous
	d.Status = &placement.PlacementStatus{Affinity: last.Affinity, Rejected: last.Rejected, Dependencies: last.Dependencies, Basis: last.Basis}
	for _, c := range last.Clusters {
		c.State, c.Message, c.Healthy, c.HealthReason, c.HealthMessage = "", "", nil, "", ""
		c.DesiredReplicas, c.ReadyReplicas, c.ScalingReverted, c.CountsAsHealthy = nil, nil, false, false
		d.copies[c.Name] = &c
	}
	if d.awaitsRestore() {
		d.record()
		return &d.Decision
	}
	if d.runsOnce = template != nil && kinds.RunsOnce(template.Unstructured); d.runsOnce {
		d.recallCompletions()
		d.noteFinished()
	}
	d.forgetRemoved()
	d.followFleet()

	wasQuota := last.Policy != nil && last.Policy.Kind == policy.KindFederatedResourceQuota
	switch quota := w.QuotaOf(id); {
	case quota != nil:
		d.placeQuota(quota)
	case template == nil || wasQuota || template.GetDeletionTimestamp() != nil:
		d.removeCopies()
	case w.Excludes(id) || kinds.Derived(template.Unstructured):
		d.freeze(ReasonOrphaned, "it is no longer a template, so its copies stay as they are until it is deleted")
	default:
		d.ignoreRecreatedClusters()
		d.place()
		d.placeForReferrers()
	}
	d.finishEvictions()
	d.retainOnMove()
	d.endHandOver()
	d.record()
	return &d.Decision
}

// removeCopies handles a deleted template. Its dependencies stay until its own copies are gone.
func (d *decider) removeCopies() {
	d.template = nil
	d.Status.Affinity, d.Status.Rejected, d.Status.Basis = "", nil, placement.Basis{Preserve: d.previous.Basis.Preserve}
	inFleet := false
	for name, c := range d.copies {
		if c.Role == placement.RoleAvoided {
			delete(d.copies, name)
			continue
		}
		inFleet = inFleet || c.LeftAt == nil
		*c = placement.Copy{Name: name, Role: placement.RoleRemoving, LeftAt: c.LeftAt, Preserve: c.Preserve}
	}
	if !inFleet {
		d.Status.Dependencies = nil
	}
	d.setScheduled(false, ReasonTemplateGone, "the template is gone, and its copies are being removed")
}

func (d *decider) place() {
	d.subject = match.SubjectOf(d.template.Unstructured)
	d.prepareRendering(&d.Decision, d.template, d.subject)
	d.Status.Basis.UID, d.Status.Basis.RefusedBy = d.template.GetUID(), ""
	p := d.claim()
	if !d.continueFromKarmada(p) {
		return
	}
	var err error
	d.Status.Basis.AwaitedPolicy = ""
	if p != nil || d.previous.Basis.Edit != "" {
		d.Status.Basis.Edit, err = EditOf(d.template.Unstructured)
	}
	if err == nil && p == nil {
		d.spec, err = d.allClustersSpec()
	} else if err == nil {
		d.Status.Policy = new(p.ID.reference())
		d.spec, err = d.inForce(p)
	}
	if d.Status.Basis.Spec = nil; d.spec != nil {
		d.Status.Basis.Spec = d.spec.PropagationSpec
	}
	if err == nil {
		err = d.keepEarlierRules(p)
	}
	switch {
	case err != nil:
		d.freeze(ReasonInvalidTemplate, err.Error())
	case d.spec == nil && p == nil:
		d.freeze(ReasonOrphaned, "no policy selects the template, so its copies stay as they are until it is deleted")
	case d.spec == nil:
		d.freeze(ReasonLazy, fmt.Sprintf("%s takes effect at the template's next edit", p.ID))
	case d.spec.SchedulerName != policy.DefaultScheduler:
		d.freeze(ReasonOtherScheduler, fmt.Sprintf("it is left to the scheduler %q", d.spec.SchedulerName))
	default:
		d.applyPolicy(cmp.Or(p, &Policy{}))
	}
}

func (d *decider) applyPolicy(p *Policy) {
	basis := &d.Status.Basis
	basis.Preserve, basis.Overwrite = d.spec.PreserveResourcesOnDeletion, d.overwrites(d.spec.ConflictResolution == policy.ConflictOverwrite)
	d.Divided = d.spec.rules.Divides()
	workload, dependencies, err := d.interpret()
	if err != nil {
		d.freeze(ReasonInvalidTemplate, err.Error())
		return
	}
	d.replicasPath = basis.ReplicasPath

	if missing := d.missingOverride(p); missing != "" {
		d.freeze(ReasonMissingOverride, missing)
		return
	}
	d.schedule(workload, d.rescheduleToken(p))
	if d.Frozen == "" {
		d.setDependencies(dependencies)
	}
	d.noteHubPods()
}

// rescheduleToken is a digest of the reschedule annotations on the template and on p, which may be nil.
func (d *decider) rescheduleToken(p *Policy) string {
	ofPolicy, ofTemplate := "", d.template.GetAnnotations()[placement.RescheduleAnnotation]
	if p != nil {
		ofPolicy = p.meta.Annotations[placement.RescheduleAnnotation]
	}
	if ofPolicy+ofTemplate == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(ofPolicy+"\x00"+ofTemplate)))[:16]
}

// overwrites reports whether existing objects are overwritten. The template's annotation wins over the policy.
func (d *decider) overwrites(byPolicy bool) bool {
	switch value := d.template.GetAnnotations()[conflictAnnotation]; strings.ToLower(value) {
	case "":
		return byPolicy
	case "overwrite":
		return true
	case "abort":
	default:
		d.note("the annotation %s is neither abort nor overwrite, and counts as abort", conflictAnnotation)
	}
	return false
}

func (d *decider) missingOverride(p *Policy) string {
	kind := policy.KindClusterOverridePolicy
	if p.ID.Namespace != "" {
		kind = policy.KindOverridePolicy
	}
	for _, name := range d.spec.DependentOverrides {
		if id := PolicyID(kind, p.ID.Namespace, name); d.policies[id] == nil || d.policies[id].rules == nil {
			return fmt.Sprintf("nothing is written until there is a valid %s", id)
		}
	}
	return ""
}

// freeze leaves the placed copies as they are.
func (d *decider) freeze(reason, message string) {
	d.Frozen = message
	d.setScheduled(false, reason, message)
}

// succeed records that the template is placed. Scheduled is still False if the policy is not fully met.
func (d *decider) succeed(reason, message string) {
	if d.unmet != nil {
		reason, message = d.unmet.Reason, d.unmet.Message
	}
	d.setScheduled(d.unmet == nil, reason, message)
}

func (d *decider) setScheduled(scheduled bool, reason, message string) {
	condition := metav1.Condition{Type: placement.ConditionScheduled, Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(d.now)}
	if scheduled {
		condition.Status = metav1.ConditionTrue
	}
	d.Status.Conditions = nil
	if last := meta.FindStatusCondition(d.previous.Conditions, condition.Type); last != nil {
		d.Status.Conditions = []metav1.Condition{*last}
	}
	meta.SetStatusCondition(&d.Status.Conditions, condition)
}

func (d *decider) note(format string, args ...any) {
	d.Status.Notes = append(d.Status.Notes, fmt.Sprintf(format, args...))
}

func (d *decider) recheckAt(at time.Time) {
	if at.After(d.now) && (d.Recheck.IsZero() || at.Before(d.Recheck)) {
		d.Recheck = at
	}
}
