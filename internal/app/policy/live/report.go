package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	kubestatus "github.com/skein/skein/internal/kube/status"
)

// maxResultsDelay is how long a policy's status waits for templates that are still being decided.
const maxResultsDelay = 2 * time.Second

// maxPendingDelay is how long it waits for copies that are being written. An edit that they all take then costs the policy no write.
const maxPendingDelay = maxReportDelay + maxResultsDelay

// report is the work on one policy or quota: its status, and the end of an override's grace period.
func (c *reconciler) report(ctx context.Context, id engine.ID) (outcome workqueue.Outcome, err error) {
	var obj, next client.Object
	c.update(func() {
		switch s := c.policies[id]; {
		case s == nil:
		case !s.deletedAt.IsZero():
			if outcome.After = overrideGrace - time.Since(s.deletedAt); outcome.After <= 0 {
				c.replacePolicy(id, nil)
			}
		case c.mayWait(s.changedAt), c.listing(s), c.undecided+c.deciding > 0 && time.Since(s.changedAt) < maxResultsDelay,
			time.Since(s.changedAt) < maxPendingDelay && s.hasResult(func(v policyResult) bool { return v.pending }):
			outcome.After = reportDelay
		default:
			s.changedAt, obj = time.Time{}, s.object
			next, err = c.withStatus(s)
		}
	})
	if err == nil && next != nil {
		_, err = kubestatus.ByPatch(c.hub.GetClient(), client.FieldOwner(engine.FieldManager)).Write(ctx, obj, next)
	}
	if ignoreConflict(err) != nil {
		return outcome, fmt.Errorf("the hub: writing the status of %s: %w", id, err)
	}
	return outcome, c.removeKarmadaFinalizer(ctx, id)
}

// listing reports whether the policy's counts are not known yet, as after a restart.
func (c *reconciler) listing(s *policyState) bool {
	for gvk, w := range c.kinds {
		if !w.synced && w.failure == "" && (s.policy.ID.IsOverride() || slices.ContainsFunc(s.selectors(), func(selector match.Selector) bool { return selector.GVK == gvk })) {
			return true
		}
	}
	return false
}

// withStatus returns a copy of the policy with the status that it should have.
func (c *reconciler) withStatus(s *policyState) (next client.Object, err error) {
	next = content.Copy(s.object)
	switch obj := next.(type) {
	case *policy.FederatedResourceQuota:
		obj.Status, err = c.quotaStatus(s, obj)
	case *policy.PropagationPolicy:
		obj.Status = c.policyStatus(s, obj.Status)
	case *policy.ClusterPropagationPolicy:
		obj.Status = c.policyStatus(s, obj.Status)
	case *policy.OverridePolicy:
		obj.Status = c.policyStatus(s, obj.Status)
	case *policy.ClusterOverridePolicy:
		obj.Status = c.policyStatus(s, obj.Status)
	}
	return next, err
}

func (c *reconciler) policyStatus(s *policyState, last policy.PolicyStatus) policy.PolicyStatus {
	more := []metav1.Condition{c.matched(s)}
	if !s.policy.ID.IsOverride() {
		more = append(more, s.healthy())
	}
	next := policy.PolicyStatus{Matched: int32(len(s.results)), LastValid: s.policy.Spec, Conditions: c.conditions(s, last.Conditions, more...)}
	for _, v := range s.results {
		if v.claimed {
			next.Claimed++
		}
		if v.applied {
			next.Applied++
		}
	}
	return next
}

func (c *reconciler) quotaStatus(s *policyState, quota *policy.FederatedResourceQuota) (policy.FederatedResourceQuotaStatus, error) {
	next := policy.FederatedResourceQuotaStatus{Conditions: c.conditions(s, quota.Status.Conditions), LastValid: s.policy.Spec}
	if s.policy.Spec == nil {
		return next, nil
	}
	spec := s.policy.Spec.Quota
	next.Overall, next.Placed = spec.Overall, c.state.Placed(s.policy.ID)
	next.OverallUsed = next.Placed
	if len(spec.StaticAssignments) > 0 {
		next.OverallUsed = corev1.ResourceList{}
	}
	outcomes := c.copies.outcomes(engine.QuotaCopies(s.policy.ID))
	for _, assignment := range slices.SortedFunc(slices.Values(spec.StaticAssignments), func(a, b policy.StaticAssignment) int { return strings.Compare(a.ClusterName, b.ClusterName) }) {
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
