package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/cluster"
)

func notObserved(id engine.ID) Problem {
	return Problem{Object: objectOf(id), Reason: kinds.ReasonNotObserved, Message: "the hub has yet to act on its last change; if this lasts, " + askAboutHub}
}

// addClusterProblem stands for the problems of all copies on a cluster that is down. A query with a name gets no other.
func (b *builder) addClusterProblem(m *member) {
	down, copies := b.down.Has(m.Name), b.unread[m.Name]
	if !down && m.status.State == cluster.StateReady || b.query.Name != "" && (!down || copies == 0) {
		return
	}
	problem := Problem{
		Object:   Object{Group: multicluster.SchemeGroupVersion.Group, Kind: "KubernetesCluster", Name: m.Name},
		Clusters: []string{m.Name}, Reason: kinds.ReasonNotObserved, Message: "it has no status; is skein hub running?",
	}
	if ready := meta.FindStatusCondition(m.status.Conditions, multicluster.ConditionReady); ready != nil {
		problem.Reason, problem.Message = ready.Reason, ready.Message
	}
	if m.hasNotJoined() {
		problem.Reason, problem.Message = multicluster.StateUnregistered, problem.Message+"; if it has left for good, delete its KubernetesCluster"
	}
	if down && copies > 0 && b.query.Name == "" {
		problem.Message = fmt.Sprintf("%s (copies there: %d)", problem.Message, copies)
	}
	b.Problems = append(b.Problems, problem)
}

// addPolicyProblems leaves out what the templates' own problems tell. What may be meant, such as a field with no effect, counts only if the policy is named.
func (b *builder) addPolicyProblems(p storedPolicy, named bool) {
	if valid := meta.FindStatusCondition(p.status.Conditions, policy.ConditionValid); valid == nil || valid.ObservedGeneration < p.generation {
		b.Problems = append(b.Problems, notObserved(p.id))
		return
	}
	for _, c := range p.status.Conditions {
		counts := true
		switch c.Type {
		case policy.ConditionEffective:
			counts = named || c.Reason == engine.ReasonUnknownCluster
		case policy.ConditionMatched:
			counts = named || !p.id.IsOverride()
		case policy.ConditionSatisfied:
			counts = p.id.Kind == policy.KindFederatedResourceQuota && c.Reason == engine.ReasonQuotaExceeded
		case policy.ConditionHealthy:
			counts = false
		}
		if counts && c.Status == metav1.ConditionFalse {
			b.Problems = append(b.Problems, Problem{Object: objectOf(p.id), Reason: c.Reason, Message: c.Message})
		}
	}
}

// isIntended reports whether a template is not scheduled because its user has asked for that.
func isIntended(reason string) bool {
	return reason == engine.ReasonLazy || reason == engine.ReasonOtherScheduler || reason == engine.ReasonTemplateGone
}

func (b *builder) addTemplateProblems(p stored) {
	for _, c := range p.Status.Conditions {
		if c.Status == metav1.ConditionFalse && (c.Type == placement.ConditionScheduled && !isIntended(c.Reason) || c.Type == placement.ConditionMembersOnly) {
			b.Problems = append(b.Problems, Problem{Object: objectOf(p.id), Reason: c.Reason, Message: c.Message})
		}
	}
}

// podName finds the name of a Pod in a cause, as skein or the member's API server writes it.
var podName = regexp.MustCompile(`^Pod [^ ,:]+|\b[Pp]ods? "[^"]+"`)

// addCopyProblems gives the clusters that have the same problem one entry.
func (b *builder) addCopyProblems(p stored, covers func(cluster string) bool) {
	entries := map[kinds.Cause]int{}
	add := func(c *placement.Copy, reason, message string) {
		cause := kinds.Cause{Reason: reason, Message: message}
		if b.query.Name == "" { // The whole fleet's report names only the first Pod that has a cause.
			cause.Message = podName.ReplaceAllString(message, "")
		}
		if _, known := entries[cause]; !known {
			entries[cause], b.Problems = len(b.Problems), append(b.Problems, Problem{Object: objectOf(p.id), Reason: reason, Message: message})
		}
		problem := &b.Problems[entries[cause]]
		problem.Clusters = append(problem.Clusters, c.Name)
		addTo(&problem.Desired, cmp.Or(c.DesiredReplicas, c.Replicas))
		addTo(&problem.Ready, c.ReadyReplicas)
	}
	for n := range p.Status.Clusters {
		c := &p.Status.Clusters[n]
		if c.LeftAt != nil || !covers(c.Name) || b.down.Has(c.Name) {
			continue
		}
		switch {
		case c.ScalingReverted:
			add(c, kinds.ReasonScalingReverted, c.Message)
		case c.State == placement.StatePending:
			add(c, string(c.State), "it has yet to be written")
		case !slices.Contains([]placement.State{"", placement.StateApplied, placement.StateHeld, placement.StateSuspended}, c.State):
			add(c, string(c.State), c.Message)
		}
		if !ptr.Deref(c.Healthy, true) && (c.Role == placement.RolePlaced || c.Role == placement.RoleDependency) {
			add(c, cmp.Or(c.HealthReason, "Unhealthy"), c.HealthMessage)
		}
	}
}

func addTo(sum **int64, count *int32) {
	if count != nil {
		*sum = new(ptr.Deref(*sum, 0) + int64(*count))
	}
}
