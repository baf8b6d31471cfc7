package live

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

const (
	reasonIgnoredFields        = "IgnoredFields"
	reasonDependencyNotApplied = "DependencyNotApplied"
	reasonNotKnown             = "NotKnown"
)

func condition(name, failure, message string) metav1.Condition {
	if failure == "" {
		return metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name}
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: failure, Message: fmt.Sprintf("%.*s", 4*maxMessage, message)}
}

// conditions returns those of a policy or a quota, which has only Valid while no spec of it is in force.
// It records an Event for each new fault of the spec.
func (c *reconciler) conditions(s *policyState, last []metav1.Condition, more ...metav1.Condition) []metav1.Condition {
	all := []metav1.Condition{s.valid()}
	if s.policy.Spec != nil {
		all = slices.Concat(all, []metav1.Condition{c.effective(s), c.satisfied(s)}, more)
	}
	for n, next := range all {
		had := meta.FindStatusCondition(last, next.Type)
		isNew := had == nil || had.Reason != next.Reason || had.Message != next.Message && had.ObservedGeneration != s.object.GetGeneration()
		ofSpec := next.Type == policy.ConditionValid || next.Type == policy.ConditionEffective && next.Reason != reasonIgnoredFields
		if next.Status == metav1.ConditionFalse && ofSpec && isNew {
			c.event(s.object, nil, next.Reason, next.Message)
		}
		all[n].ObservedGeneration = s.object.GetGeneration()
	}
	return setConditions(last, all...)
}

func (s *policyState) valid() metav1.Condition {
	switch p := s.policy; {
	case p.Refused != nil:
		return condition(policy.ConditionValid, engine.ReasonUnknownCluster, p.Refused.Message)
	case len(p.Invalid) > 0 && p.Spec != nil:
		return condition(policy.ConditionValid, "Invalid", p.Invalid.ToAggregate().Error()+". Until that is corrected, the last valid spec stays in effect")
	case len(p.Invalid) > 0:
		return condition(policy.ConditionValid, "Invalid", p.Invalid.ToAggregate().Error())
	default:
		return condition(policy.ConditionValid, "", "")
	}
}

func (c *reconciler) effective(s *policyState) metav1.Condition {
	reason, sentences := "", s.policy.Ineffective
	if len(sentences) > 0 {
		reason = reasonIgnoredFields
	}
	if first, count := s.firstResult(func(v policyResult) bool { return v.ineffective != "" }); count > 0 {
		reason, sentences = "NotForAllTemplates", append(slices.Clip(sentences), about(first, count, s.results[first].ineffective))
	}
	if unknown := c.state.UnknownClusters(s.policy); len(unknown) > 0 {
		reason, sentences = engine.ReasonUnknownCluster, slices.Concat(unknown[:min(len(unknown), maxNotes)], sentences)
	}
	return condition(policy.ConditionEffective, reason, strings.Join(sentences, "; "))
}

func (c *reconciler) satisfied(s *policyState) metav1.Condition {
	if overuse := c.state.Overuse(s.policy.ID); overuse != "" {
		return condition(policy.ConditionSatisfied, engine.ReasonQuotaExceeded, overuse)
	}
	first, count := s.firstResult(func(v policyResult) bool { return v.reason != "" })
	return condition(policy.ConditionSatisfied, s.results[first].reason, about(first, count, s.results[first].message))
}

// healthy is for a propagation policy.
func (s *policyState) healthy() metav1.Condition {
	if first, count := s.firstResult(func(v policyResult) bool { return v.healthy == metav1.ConditionFalse }); count > 0 {
		return condition(policy.ConditionHealthy, "Unhealthy", about(first, count, s.results[first].healthMessage))
	}
	unknown := metav1.Condition{Type: policy.ConditionHealthy, Status: metav1.ConditionUnknown, Reason: reasonNotKnown, Message: "it has claimed no template"}
	if first, count := s.firstResult(func(v policyResult) bool { return v.healthy == metav1.ConditionUnknown }); count > 0 {
		unknown.Message = about(first, count, "the health of a copy is not known")
	} else if s.hasResult(func(v policyResult) bool { return v.claimed }) {
		return condition(policy.ConditionHealthy, "", "")
	}
	return unknown
}

func (s *policyState) hasResult(matches func(policyResult) bool) bool {
	for _, v := range s.results {
		if matches(v) {
			return true
		}
	}
	return false
}

// firstResult returns the first of the templates whose results match, and how many there are.
func (s *policyState) firstResult(matches func(policyResult) bool) (first engine.ID, count int) {
	for id, v := range s.results {
		if !matches(v) {
			continue
		}
		if count++; count == 1 || id.Compare(first) < 0 {
			first = id
		}
	}
	return first, count
}

func about(first engine.ID, count int, message string) string {
	if count > 1 {
		return fmt.Sprintf("%d templates, such as %s: %s", count, first, message)
	}
	return fmt.Sprintf("%s: %s", first, message)
}

func (c *reconciler) matched(s *policyState) metav1.Condition {
	for _, selector := range s.selectors() {
		if w := c.kinds[selector.GVK]; w != nil && w.failure != "" {
			return condition(policy.ConditionMatched, "KindNotWatched", w.failure)
		}
	}
	switch {
	case len(s.results) > 0:
		return condition(policy.ConditionMatched, "", "")
	case s.policy.ID.IsOverride():
		return condition(policy.ConditionMatched, "NoTemplate", "it selects no template that is placed")
	default:
		return condition(policy.ConditionMatched, "NoTemplate", "it selects no template")
	}
}
