package live

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/courier"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/content"
	"github.com/skein/skein/internal/queue"
)

// maxTallyDelay is how long a policy's status waits for templates that may be about to vote.
const maxTallyDelay = 2 * time.Second

// report is the work on one policy or quota: its status, and the end of an override's grace.
func (c *controller) report(ctx context.Context, id engine.ID) (outcome queue.Outcome, err error) {
	var obj client.Object
	var patch []byte
	c.update(func() {
		switch s := c.policies[id]; {
		case s == nil:
		case !s.deletedAt.IsZero():
			if outcome.After = overrideGrace - time.Since(s.deletedAt); outcome.After <= 0 {
				c.replacePolicy(id, nil)
			}
		case c.mayWait(s.changedAt), c.listing(s), c.undecided+c.deciding > 0 && time.Since(s.changedAt) < maxTallyDelay:
			outcome.After = reportDelay
		default:
			s.changedAt, obj = time.Time{}, s.object
			patch, err = c.statusPatch(s)
		}
	})
	if err == nil && patch != nil {
		err = c.hub.GetClient().Status().Patch(ctx, content.Copy(obj), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(courier.FieldManager))
	}
	if client.IgnoreNotFound(err) != nil {
		return outcome, fmt.Errorf("the hub: writing the status of %s: %w", id, err)
	}
	return outcome, nil
}

// listing reports whether the policy's counts are not known yet, as after a restart.
func (c *controller) listing(s *standing) bool {
	for gvk, w := range c.kinds {
		if !w.synced && w.failure == "" && (s.policy.IsOverride() || slices.ContainsFunc(s.selectors(), func(selector match.Selector) bool { return selector.GVK == gvk })) {
			return true
		}
	}
	return false
}

// statusPatch returns nil if the status is as it should be.
func (c *controller) statusPatch(s *standing) ([]byte, error) {
	var last policy.PolicyStatus
	switch obj := s.object.(type) {
	case *policy.FederatedResourceQuota:
		next, err := c.quotaStatus(s, obj)
		if err != nil {
			return nil, err
		}
		return replaceStatus(obj.Status, next)
	case *policy.PropagationPolicy:
		last = obj.Status
	case *policy.ClusterPropagationPolicy:
		last = obj.Status
	case *policy.OverridePolicy:
		last = obj.Status
	case *policy.ClusterOverridePolicy:
		last = obj.Status
	}
	next := policy.PolicyStatus{Matched: int32(len(s.votes))}
	for _, v := range s.votes {
		if v.applied {
			next.Applied++
		}
	}
	next.Conditions = c.conditions(s, last.Conditions, c.matched(s))
	return replaceStatus(last, next)
}

func replaceStatus[S any](last, next S) ([]byte, error) {
	if equality.Semantic.DeepEqual(last, next) {
		return nil, nil
	}
	return json.Marshal([]content.Fields{{"op": "add", "path": "/status", "value": next}})
}

func condition(name, failure, message string) metav1.Condition {
	if failure == "" {
		return metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name}
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: failure, Message: fmt.Sprintf("%.*s", 4*maxMessage, message)}
}

// conditions also records an Event when the policy has turned invalid. An invalid one has no other condition.
func (c *controller) conditions(s *standing, last []metav1.Condition, more ...metav1.Condition) []metav1.Condition {
	all := []metav1.Condition{condition(policy.ConditionValid, "", ""), condition(policy.ConditionEffective, "", ""), s.satisfied()}
	if len(s.policy.Ineffective) > 0 {
		all[1] = condition(policy.ConditionEffective, "IgnoredFields", strings.Join(s.policy.Ineffective, "; "))
	}
	all = append(all, more...)
	if invalid := s.policy.Invalid; len(invalid) > 0 {
		all = []metav1.Condition{condition(policy.ConditionValid, "Invalid", invalid.ToAggregate().Error())}
		if !meta.IsStatusConditionFalse(last, policy.ConditionValid) {
			c.event(s.object, nil, "Invalid", all[0].Message)
		}
	}
	for n := range all {
		all[n].ObservedGeneration = s.object.GetGeneration()
		all[n] = since(all[n], last, time.Now())
	}
	return all
}

func (s *standing) satisfied() metav1.Condition {
	failures := slices.DeleteFunc(slices.Collect(maps.Keys(s.votes)), func(id engine.ID) bool { return s.votes[id].reason == "" })
	if len(failures) == 0 {
		return condition(policy.ConditionSatisfied, "", "")
	}
	first := slices.MinFunc(failures, engine.ID.Compare)
	message := fmt.Sprintf("%s: %s", first, s.votes[first].message)
	if len(failures) > 1 {
		message = fmt.Sprintf("%d templates fail, such as %s", len(failures), message)
	}
	return condition(policy.ConditionSatisfied, s.votes[first].reason, message)
}

func (c *controller) matched(s *standing) metav1.Condition {
	for _, selector := range s.selectors() {
		if w := c.kinds[selector.GVK]; w != nil && w.failure != "" {
			return condition(policy.ConditionMatched, "KindNotWatched", w.failure)
		}
	}
	switch {
	case len(s.votes) > 0:
		return condition(policy.ConditionMatched, "", "")
	case s.policy.IsOverride():
		return condition(policy.ConditionMatched, "NoTemplate", "it selects no template that is placed")
	default:
		return condition(policy.ConditionMatched, "NoTemplate", "it selects no template")
	}
}

func (c *controller) quotaStatus(s *standing, quota *policy.FederatedResourceQuota) (policy.FederatedResourceQuotaStatus, error) {
	next := policy.FederatedResourceQuotaStatus{Conditions: c.conditions(s, quota.Status.Conditions)}
	if len(s.policy.Invalid) > 0 {
		return next, nil
	}
	next.Overall, next.Placed = quota.Spec.Overall, c.world.Placed(s.policy.ID)
	next.OverallUsed = next.Placed
	if len(quota.Spec.StaticAssignments) > 0 {
		next.OverallUsed = corev1.ResourceList{}
	}
	outcomes := c.couriers.Outcomes(engine.QuotaCopies(s.policy.ID))
	for _, assignment := range slices.SortedFunc(slices.Values(quota.Spec.StaticAssignments), func(a, b policy.StaticAssignment) int { return strings.Compare(a.ClusterName, b.ClusterName) }) {
		outcome, assigned := outcomes[assignment.ClusterName]
		if !assigned {
			continue
		}
		entry := policy.ClusterQuotaStatus{ClusterName: assignment.ClusterName}
		// What a cluster last reported holds until it can be read again.
		if n := slices.IndexFunc(quota.Status.AggregatedStatus, func(last policy.ClusterQuotaStatus) bool { return last.ClusterName == entry.ClusterName }); n >= 0 {
			entry = quota.Status.AggregatedStatus[n]
		}
		if outcome.Copy != nil {
			member, err := content.As(&corev1.ResourceQuota{}, outcome.Copy.Object)
			if err != nil {
				return next, fmt.Errorf("reading the ResourceQuota of cluster %q: %w", entry.ClusterName, err)
			}
			entry.Hard, entry.Used = member.Spec.Hard, member.Status.Used
		}
		next.AggregatedStatus = append(next.AggregatedStatus, entry)
		for name, used := range entry.Used {
			sum := next.OverallUsed[name]
			sum.Add(used)
			next.OverallUsed[name] = sum
		}
	}
	return next, nil
}
