package live

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
)

// overrideGrace is how long an override outlasts its deletion. If its propagation policy is deleted with it, the bare template is then never sent.
const overrideGrace = time.Second

// policyState is a policy or a quota, and what its status is made from. The controller's lock guards it.
type policyState struct {
	object client.Object
	// policy is as it is in force or, before the start, as it is written.
	policy *engine.Policy
	// results are by template.
	results map[engine.ID]policyResult
	// deletedAt is set for an override in its grace period. changedAt is when the first change came that its status does not have.
	deletedAt, changedAt time.Time
}

func (s *policyState) selectors() []match.Selector { return s.policy.Selectors }

// policyResult is the effect of a policy on one template that it selects.
type policyResult struct {
	// claimed is also set for an override that has a rule for one of the template's clusters.
	claimed bool
	// applied is whether all copies are as they should be, and pending whether some are on their way.
	applied, pending bool
	reason, message  string // of a failure
	// healthy and healthMessage are those of the Placement's condition.
	healthy       metav1.ConditionStatus
	healthMessage string
	// ineffective tells of a part of the policy that has no effect on the template.
	ineffective string
}

func (c *reconciler) policyChanged(id engine.ID, obj client.Object, deleted bool) {
	c.noteKarmadaFinalizer(id, obj, deleted)
	s, deleted := c.policies[id], deleted || obj.GetDeletionTimestamp() != nil
	switch {
	case deleted && s != nil && s.policy.ID.IsOverride() && c.started:
		s.deletedAt = time.Now()
	case deleted:
		c.replacePolicy(id, nil)
	case s != nil && s.deletedAt.IsZero() && sameEffect(s.object, obj):
		s.object = obj
	default:
		c.replacePolicy(id, obj)
	}
	c.enqueuePolicyStatus(id)
}

func sameEffect(a, b client.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

// replacePolicy takes nil to remove it.
func (c *reconciler) replacePolicy(id engine.ID, obj client.Object) {
	s := c.policies[id]
	if s == nil && obj != nil {
		s = &policyState{policy: &engine.Policy{ID: id}, results: map[engine.ID]policyResult{}}
		c.policies[id] = s
	}
	switch {
	case s == nil:
	case obj == nil:
		c.state.RemovePolicy(id)
		c.enqueueAffected(s)
		delete(c.policies, id)
	case c.started:
		s.object, s.deletedAt = obj, time.Time{}
		c.enforce(s)
	default:
		s.object, s.policy = obj, engine.NewPolicy(obj)
		c.enqueueSelectedBy(s.policy) // This starts to watch its kinds.
	}
}

// enforce hands the policy to the engine, which must have the fleet by then.
func (c *reconciler) enforce(s *policyState) {
	c.state.SetPolicy(engine.NewPolicy(s.object))
	c.useEffective(s)
}

// useEffective takes over the form of the policy that the engine has put in force.
func (c *reconciler) useEffective(s *policyState) {
	c.enqueueAffected(s)
	s.policy = c.state.Policy(s.policy.ID)
	c.enqueueSelectedBy(s.policy)
}

// enqueueAffected queues the templates that a policy has affected, or may have blocked.
func (c *reconciler) enqueueAffected(s *policyState) {
	id := s.policy.ID
	c.enqueueSelectedBy(s.policy) // A template whose pass is under way has no result yet.
	for template := range s.results {
		c.enqueue(template)
	}
	if id.Kind == policy.KindFederatedResourceQuota {
		c.enqueueQuota(id)
		c.enqueueEach(c.inNamespace[id.Namespace])
	} else if id.IsOverride() {
		c.enqueueFailing()
	}
}

func (c *reconciler) enqueueSelectedBy(p *engine.Policy) {
	for _, selector := range p.Selectors {
		if !p.ID.IsOverride() {
			c.enqueueSelected(c.watch(selector.GVK), selector, true)
			continue
		}
		for gvk, w := range c.kinds {
			if selector.GVK.Empty() || selector.GVK == gvk {
				c.enqueueSelected(w, selector, false) // Its labels may be meant for what another override has made of the template's.
			}
		}
	}
}

// enqueueQuota does nothing for another kind of policy.
func (c *reconciler) enqueueQuota(id engine.ID) {
	if id.Kind == policy.KindFederatedResourceQuota && !c.state.Excludes(engine.QuotaCopies(id)) {
		c.enqueue(engine.QuotaCopies(id))
	}
}

// enqueuePolicyStatus queues an update of a policy's status.
func (c *reconciler) enqueuePolicyStatus(id engine.ID) {
	if s := c.policies[id]; s != nil && c.started {
		if s.changedAt.IsZero() {
			s.changedAt = time.Now()
		}
		c.reporting.Add(id)
	}
}

func (c *reconciler) recordResults(r *record, results map[engine.ID]policyResult) {
	for id := range r.results {
		if _, still := results[id]; !still && c.policies[id] != nil {
			delete(c.policies[id].results, r.id)
			c.enqueuePolicyStatus(id)
		}
	}
	for id, v := range results {
		if s := c.policies[id]; s != nil {
			if last, known := s.results[r.id]; !known || last != v {
				s.results[r.id] = v
				c.enqueuePolicyStatus(id)
			}
		}
	}
	r.results = results
}

// policyResults returns the result of each policy that affects the template.
func (p *pass) policyResults() map[engine.ID]policyResult {
	results := map[engine.ID]policyResult{}
	for _, matching := range p.decision.MatchingPolicies {
		results[matching.ID] = policyResult{}
	}
	if id, claimed := engine.PolicyOf(p.id, p.status); claimed {
		results[id] = p.ownerResult()
	}
	for _, quota := range p.unlimitedBy {
		results[quota] = policyResult{ineffective: "it has no count of replicas, so spec.overall does not limit it"}
	}
	if quota := p.decision.ExceededQuota; quota != (engine.ID{}) {
		results[quota] = policyResult{reason: engine.ReasonQuotaExceeded, message: p.decision.Scheduled().Message}
	}
	for _, id := range p.rendering.Matched {
		if results[id] = (policyResult{}); slices.Contains(p.rendering.Applied, id) {
			results[id] = p.claimedResult()
		}
	}
	for _, ref := range p.invalidOverrides {
		results[engine.PolicyID(ref.Kind, p.id.Namespace, ref.Name)] = policyResult{}
	}
	for _, o := range slices.Backward(p.decision.Works) {
		if c := p.rendering.Copies[o.Cluster.Name]; c != nil && c.Err != nil {
			results[c.Steps[len(c.Steps)-1].Policy] = policyResult{claimed: true, reason: string(placement.StateOverrideFailed), message: o.Cluster.Name + ": " + c.Err.Error()}
		}
	}
	return results
}

// claimedResult says how far the template's copies have come. The template has a status.
func (p *pass) claimedResult() policyResult {
	applied := meta.FindStatusCondition(p.status.Conditions, placement.ConditionApplied)
	return policyResult{
		claimed: true, applied: applied.Status == metav1.ConditionTrue,
		pending: applied.Reason == string(placement.StatePending) || p.blocked == "" && p.waiting[p.id.Namespace].Has(p.record),
	}
}

// ownerResult is that of the policy which has claimed the template.
func (p *pass) ownerResult() policyResult {
	v, conditions := p.claimedResult(), p.status.Conditions
	healthy := meta.FindStatusCondition(conditions, placement.ConditionHealthy)
	v.healthy, v.healthMessage, v.ineffective = healthy.Status, healthy.Message, strings.Join(p.decision.Ineffective, "; ")
	// An outage has no Event of each template, since its cluster has one.
	if n := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return failed(c) || c.Reason == string(placement.StateUnreachable) }); n >= 0 {
		v.reason, v.message = conditions[n].Reason, conditions[n].Message
	} else if p.blocked != "" {
		v.reason, v.message = reasonDependencyNotApplied, p.blocked
	}
	return v
}
