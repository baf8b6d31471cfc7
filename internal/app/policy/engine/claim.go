package engine

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

const skipNamespaceLabel = "namespace.karmada.io/skip-auto-propagation"

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// MatchingPolicy is a propagation policy that selects a template.
type MatchingPolicy struct {
	*Policy
	Precision match.Precision
}

// matchingPolicies returns the propagation policies that select subject, the best first.
func (w *State) matchingPolicies(subject match.Subject) (all []MatchingPolicy) {
	for _, p := range w.propagations.Candidates(subject) {
		if precision := match.Best(p.Selectors, subject); precision != match.None {
			all = append(all, MatchingPolicy{p, precision})
		}
	}
	slices.SortFunc(all, func(a, b MatchingPolicy) int {
		order, _ := a.compare(b)
		return order
	})
	return all
}

// compare is negative if c wins over other. why says what makes the loser lose.
func (c MatchingPolicy) compare(other MatchingPolicy) (order int, why string) {
	switch {
	case c.ID.Kind != other.ID.Kind:
		return cmp.Compare(other.ID.Namespace, c.ID.Namespace), "a namespaced policy comes first"
	case c.propagation.Priority != other.propagation.Priority:
		return cmp.Compare(other.propagation.Priority, c.propagation.Priority), "its priority is lower"
	case c.Precision != other.Precision:
		return cmp.Compare(other.Precision, c.Precision), "its selector is looser"
	default:
		return cmp.Compare(c.ID.Name, other.ID.Name), "its name sorts later"
	}
}

// LostTo says why winner, rather than c, has claimed the template.
func (c MatchingPolicy) LostTo(winner ID, all []MatchingPolicy) string {
	if n := slices.IndexFunc(all, func(other MatchingPolicy) bool { return other.ID == winner }); n >= 0 {
		if order, why := all[n].compare(c); order < 0 {
			return why
		}
	}
	return "the template was claimed before, and it does not preempt"
}

func (c MatchingPolicy) preempts(owner *Policy) bool {
	if c.propagation.Preemption != policy.PreemptAlways {
		return false
	}
	if c.ID.Kind != owner.ID.Kind {
		return c.ID.Kind == policy.KindPropagationPolicy
	}
	return c.propagation.Priority > owner.propagation.Priority
}

// claim returns the policy that claims the template, or nil. A policy that has become invalid keeps its claim, or a typo would hand the
// template to another policy.
func (d *decider) claim() *Policy {
	d.MatchingPolicies = d.matchingPolicies(d.subject)
	var owner *Policy
	was, is := d.previous.Basis.UID, d.template.GetUID()
	if ref, recreated := cmp.Or(d.karmadaClaim(), d.previous.Policy), was != "" && is != "" && was != is && !d.previous.Basis.Restored; ref != nil && !recreated {
		owner = d.policies[PolicyID(ref.Kind, d.id.Namespace, ref.Name)]
	}
	switch {
	case owner != nil && owner.propagation == nil:
		return owner
	case slices.ContainsFunc(d.MatchingPolicies, func(c MatchingPolicy) bool { return c.Policy == owner }):
		if n := slices.IndexFunc(d.MatchingPolicies, func(c MatchingPolicy) bool { return c.preempts(owner) }); n >= 0 {
			return d.MatchingPolicies[n].Policy
		}
		return owner
	case len(d.MatchingPolicies) > 0:
		return d.MatchingPolicies[0].Policy
	default:
		return nil
	}
}

// inForce returns the spec that applies to the template, or nil if none does yet.
func (d *decider) inForce(p *Policy) (*propagation, error) {
	last := d.previous.Basis.Spec
	if d.unmet = p.Refused; len(p.Invalid) > 0 {
		d.note("%s is not valid, so its last valid spec stays in effect", p.ID)
	}
	switch {
	case p.propagation == nil:
	case last == p.propagation.PropagationSpec || last != nil && equality.Semantic.DeepEqual(last, p.propagation.PropagationSpec):
		return p.propagation, nil
	case p.propagation.ActivationPreference != policy.LazyActivation:
		rejection := d.rejectTakeover(p)
		if rejection == nil {
			return p.propagation, nil
		}
		d.unmet = rejection
	case d.editedSince(p):
		return p.propagation, nil
	default:
		d.awaitEdit(p)
	}
	if last == nil {
		return nil, nil
	}
	restored, err := newPropagation(last)
	if err != nil {
		return nil, fmt.Errorf("the policy in its Placement: %w", err)
	}
	return restored, nil
}

// rejectTakeover catches a typo in a policy that takes a template over, by comparing it with the spec that placed the template. It allows the
// change if the previous policy has stopped selecting the template, since a move is then intended.
func (d *decider) rejectTakeover(p *Policy) *Rejection {
	last := d.previous.Basis.Spec
	if last == nil || len(d.copies) == 0 || d.asksForReschedule() {
		return nil
	}
	if owner, _ := PolicyOf(d.id, d.previous); d.policies[owner] != nil && match.Best(d.policies[owner].Selectors, d.subject) == match.None {
		return nil
	}
	return d.rejection(&policy.ValidSpec{Propagation: last}, p.Spec, false)
}

// allClustersSpec returns the spec for a Namespace that goes to all clusters without a policy, or nil.
func (d *decider) allClustersSpec() (*propagation, error) {
	if !d.opts.AllNamespaces || d.id.GroupKind != namespaceKind || d.id.Name == corev1.NamespaceDefault || d.subject.Labels[skipNamespaceLabel] == "true" {
		return nil, nil
	}
	return newPropagation(&policy.PropagationSpec{
		SchedulerName: policy.DefaultScheduler,
		Placement:     policy.Placement{ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}},
	})
}
