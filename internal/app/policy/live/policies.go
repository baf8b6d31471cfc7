package live

import (
	"maps"
	"slices"
	"strings"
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
	// policy is as it is in force or, before the start, as it is written.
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
	// ineffective tells of a part of the policy that has no effect on the template.
	ineffective string
}

func (c *reconciler) policyChanged(id engine.ID, obj client.Object, deleted bool) {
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
	c.reportOn(id)
}

func sameEffect(a, b client.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

// replacePolicy takes nil to remove it.
func (c *reconciler) replacePolicy(id engine.ID, obj client.Object) {
	s := c.policies[id]
	if s == nil && obj != nil {
		s = &standing{policy: &engine.Policy{ID: id}, votes: map[engine.ID]vote{}}
		c.policies[id] = s
	}
	switch {
	case s == nil:
	case obj == nil:
		c.world.RemovePolicy(id)
		c.touchAffected(s)
		delete(c.policies, id)
	case c.started:
		s.object, s.deletedAt = obj, time.Time{}
		c.enforce(s)
	default:
		s.object, s.policy = obj, engine.NewPolicy(obj)
		c.touchSelectedBy(s.policy) // This starts to watch its kinds.
	}
}

// enforce hands the policy to the world, which must have the fleet by then.
func (c *reconciler) enforce(s *standing) {
	c.world.SetPolicy(engine.NewPolicy(s.object))
	c.follow(s)
}

// follow takes over the form that the world has put in force.
func (c *reconciler) follow(s *standing) {
	c.touchAffected(s)
	s.policy = c.world.Policy(s.policy.ID)
	c.touchSelectedBy(s.policy)
}

// touchAffected has the templates decided on again that a policy has borne on, or may have held up.
func (c *reconciler) touchAffected(s *standing) {
	id := s.policy.ID
	c.touchSelectedBy(s.policy) // A template whose pass is under way has not voted yet.
	for template := range s.votes {
		c.touch(template)
	}
	if id.Kind == policy.KindFederatedResourceQuota {
		c.touchQuota(id)
		c.touchEach(c.inNamespace[id.Namespace])
	} else if id.IsOverride() {
		c.touchFailing()
	}
}

func (c *reconciler) touchSelectedBy(p *engine.Policy) {
	for _, selector := range p.Selectors {
		if !p.ID.IsOverride() {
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
func (c *reconciler) touchQuota(id engine.ID) {
	if id.Kind == policy.KindFederatedResourceQuota && !c.world.Excludes(engine.QuotaCopies(id)) {
		c.touch(engine.QuotaCopies(id))
	}
}

// reportOn has a policy's status brought up to date.
func (c *reconciler) reportOn(id engine.ID) {
	if s := c.policies[id]; s != nil && c.started {
		if s.changedAt.IsZero() {
			s.changedAt = time.Now()
		}
		c.pokes = append(c.pokes, poke{c.reporting[id.Kind], client.ObjectKey{Namespace: id.Namespace, Name: id.Name}})
	}
}

func (c *reconciler) castVotes(r *record, votes map[engine.ID]vote) {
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

// tally returns the template's vote on each policy that bears on it.
func (p *pass) tally() map[engine.ID]vote {
	votes := map[engine.ID]vote{}
	for _, contender := range p.decision.Contenders {
		votes[contender.ID] = vote{}
	}
	if id, claimed := engine.PolicyOf(p.id, p.status); claimed {
		v := vote{applied: true, ineffective: strings.Join(p.decision.Ineffective, "; ")}
		if n := slices.IndexFunc(p.status.Conditions, failed); n >= 0 {
			v.reason, v.message = p.status.Conditions[n].Reason, p.status.Conditions[n].Message
		}
		votes[id] = v
	}
	for _, quota := range p.unlimitedBy {
		votes[quota] = vote{ineffective: "it has no count of replicas, so spec.overall does not limit it"}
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
