package live

import (
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
)

// overrideGrace is how long an override outlasts its deletion. If its propagation policy is deleted with it, the bare template is then never sent.
const overrideGrace = time.Second

// standing is a policy or a quota, and how it fares. The controller's lock guards it.
type standing struct {
	object client.Object
	policy *engine.Policy
	// votes are by template.
	votes map[engine.ID]vote
	// deletedAt is set for an override in its grace. changedAt is when the first change came that its status does not have.
	deletedAt, changedAt time.Time
}

func (s *standing) selectors() []match.Selector { return s.policy.Selectors }

// vote is what a template that a policy selects has to say of it.
type vote struct {
	applied         bool
	reason, message string // of a failure
}

func (c *controller) policyChanged(id engine.ID, obj client.Object, deleted bool) {
	s, deleted := c.policies[id], deleted || obj.GetDeletionTimestamp() != nil
	switch {
	case deleted && s != nil && s.policy.IsOverride() && c.started:
		s.deletedAt = time.Now()
	case deleted:
		c.replacePolicy(id, nil)
	case s != nil && s.deletedAt.IsZero() && sameEffect(s.object, obj):
		s.object = obj
	default:
		c.replacePolicy(id, obj)
	}
	c.reportOn(id)
}

func sameEffect(a, b client.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

// replacePolicy takes nil to remove it.
func (c *controller) replacePolicy(id engine.ID, obj client.Object) {
	votes := map[engine.ID]vote{}
	if old := c.policies[id]; old != nil {
		votes = old.votes
		c.touchSelectedBy(old.policy) // A template whose pass is under way has not voted yet.
	}
	c.world.RemovePolicy(id)
	delete(c.policies, id)
	for template := range votes {
		c.touch(template)
	}
	c.touchQuota(id)
	if id.Kind != policy.KindPropagationPolicy && id.Kind != policy.KindClusterPropagationPolicy {
		c.touchFailing() // They may wait for this override or quota.
	}
	if obj == nil {
		return
	}

	p := engine.NewPolicy(obj)
	c.policies[id] = &standing{object: obj, policy: p, votes: votes}
	c.world.SetPolicy(p)
	c.touchSelectedBy(p)
}

func (c *controller) touchSelectedBy(p *engine.Policy) {
	for _, selector := range p.Selectors {
		if !p.IsOverride() {
			c.touchSelected(c.watch(selector.GVK), selector, true)
			continue
		}
		for gvk, w := range c.kinds {
			if selector.GVK.Empty() || selector.GVK == gvk {
				c.touchSelected(w, selector, false) // Its labels may be meant for what another override has made of the template's.
			}
		}
	}
}

// touchQuota does nothing for another kind of policy.
func (c *controller) touchQuota(id engine.ID) {
	if id.Kind == policy.KindFederatedResourceQuota && !c.world.Excludes(engine.QuotaCopies(id)) {
		c.touch(engine.QuotaCopies(id))
	}
}

// reportOn has a policy's status brought up to date.
func (c *controller) reportOn(id engine.ID) {
	if s := c.policies[id]; s != nil && c.started {
		if s.changedAt.IsZero() {
			s.changedAt = time.Now()
		}
		c.pokes = append(c.pokes, poke{c.reporting[id.Kind], client.ObjectKey{Namespace: id.Namespace, Name: id.Name}})
	}
}

func (c *controller) castVotes(r *record, votes map[engine.ID]vote) {
	for id := range r.votes {
		if _, still := votes[id]; !still && c.policies[id] != nil {
			delete(c.policies[id].votes, r.id)
			c.reportOn(id)
		}
	}
	for id, v := range votes {
		if s := c.policies[id]; s != nil {
			if last, voted := s.votes[r.id]; !voted || last != v {
				s.votes[r.id] = v
				c.reportOn(id)
			}
		}
	}
	r.votes = votes
}

func (p *pass) holder() (id engine.ID, claimed bool) {
	if p.status == nil || p.status.Policy == nil {
		return id, false
	}
	return engine.PolicyID(p.status.Policy.Kind, p.id.Namespace, p.status.Policy.Name), true
}

// tally returns the template's vote on each policy that bears on it.
func (p *pass) tally() map[engine.ID]vote {
	votes := map[engine.ID]vote{}
	for _, contender := range p.decision.Contenders {
		votes[contender.ID] = vote{}
	}
	if id, claimed := p.holder(); claimed {
		v := vote{applied: true}
		if n := slices.IndexFunc(p.status.Conditions, failed); n >= 0 {
			v.reason, v.message = p.status.Conditions[n].Reason, p.status.Conditions[n].Message
		}
		votes[id] = v
	}
	if quota := p.decision.ExceededQuota; quota != (engine.ID{}) {
		votes[quota] = vote{reason: engine.ReasonQuotaExceeded, message: p.decision.Scheduled().Message}
	}
	for _, id := range p.rendering.Matched {
		votes[id] = vote{applied: slices.Contains(p.rendering.Applied, id)}
	}
	for _, ref := range p.spoilt {
		votes[engine.PolicyID(ref.Kind, p.id.Namespace, ref.Name)] = vote{}
	}
	for _, o := range slices.Backward(p.decision.Orders) {
		if c := p.rendering.Copies[o.Cluster.Name]; c != nil && c.Err != nil {
			votes[c.Steps[len(c.Steps)-1].Policy] = vote{applied: true, reason: string(placement.StateOverrideFailed), message: o.Cluster.Name + ": " + c.Err.Error()}
		}
	}
	return votes
}
