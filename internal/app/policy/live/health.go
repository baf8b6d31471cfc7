package live

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/util/redact"
)

// These keep a Placement within what the hub stores, when all its clusters have something to say.
const (
	maxHealthReason   = 64
	maxHealthMessage  = 500
	maxHealthMessages = 100
)

func isChosen(c *placement.Copy) bool {
	return c.Role == placement.RolePlaced || c.Role == placement.RoleDependency
}

// findMissingDependencies needs the lock.
func (p *pass) findMissingDependencies() {
	if p.template == nil || p.decision.Status == nil {
		return
	}
	for _, ref := range p.decision.Status.Dependencies {
		id := p.id.Dependency(ref)
		w := p.watch(id.WithVersion(corev1.SchemeGroupVersion.Version))
		if w.synced && w.get(id) == nil || !w.synced && p.stored != nil && slices.Contains(p.stored.Status.MissingDependencies, ref) {
			p.missing = append(p.missing, ref)
		}
	}
	if len(p.missing) > 0 {
		required := kinds.RequiredDependencies(p.template.Unstructured)
		p.missing = slices.DeleteFunc(p.missing, func(ref placement.Reference) bool { return !slices.Contains(required, kinds.Dependency(ref)) })
	}
}

// setHealth takes the cause that the copy gives, unless a probe has found a better one. had is as stored, and may be nil.
func (p *pass) setHealth(c, had *placement.Copy, outcome Outcome) {
	c.Healthy, c.DesiredReplicas, c.ReadyReplicas = outcome.Healthy, outcome.Description.Desired, outcome.Description.Ready
	cause := outcome.Description.Cause
	if c.Finished == kinds.Failed {
		cause = cmp.Or(cause, kinds.Cause{Reason: kinds.Failed, Message: "it has failed"})
	}
	if probe, needed := probeFor(outcome, p.missing); needed && isChosen(c) {
		if p.probes == nil {
			p.probes = map[string]causeProbe{}
		}
		p.probes[c.Name] = probe
		switch found, done := p.diagnoser.result(p.id, c.Name, probe); {
		case done:
			cause = p.causeFrom(found, cause)
		case had != nil && !(kinds.Cause{Reason: had.HealthReason}).Generic() && (probe.unready || had.HealthReason == kinds.ReasonMissingDependency):
			cause = kinds.Cause{Reason: had.HealthReason, Message: had.HealthMessage} // As after a restart, what was found holds until it is checked.
		}
	}
	if cause.Reason != "" {
		c.Healthy, c.CountsAsHealthy = new(false), ptr.Deref(outcome.Healthy, false)
		c.HealthReason, c.HealthMessage = fmt.Sprintf("%.*s", maxHealthReason, redact.Message(cause.Reason)), fmt.Sprintf("%.*s", maxHealthMessage, redact.Message(cause.Message))
	}
}

// causeFrom adds the remedy to what was found. own is the cause that the copy itself gives.
func (p *pass) causeFrom(found probeResult, own kinds.Cause) kinds.Cause {
	switch spec := p.status.Basis.Spec; {
	case found.missing != kinds.Dependency{}:
		message := fmt.Sprintf("the cluster lacks the %s %s", found.missing.Kind, found.missing.Name)
		if slices.Contains(p.missing, placement.Reference(found.missing)) {
			message += ", and so does the hub; create it on the hub"
		} else if spec != nil && !spec.PropagateDeps {
			message += "; to send it from the hub, set propagateDeps in the policy"
		}
		return kinds.Cause{Reason: kinds.ReasonMissingDependency, Message: message}
	case found.podsForbidden && own.Reason != "":
		own.Message += "; to learn why, skein's account needs to list Pods there"
	}
	return cmp.Or(found.cause, own)
}

// limitHealthMessages leaves only the reasons after the first many.
func limitHealthMessages(copies []placement.Copy) {
	count := 0
	for n := range copies {
		if copies[n].HealthMessage == "" {
			continue
		}
		if count++; count > maxHealthMessages {
			copies[n].HealthMessage = ""
		}
	}
}

// readySummary returns "" for a template that has no replicas, or has ended.
func readySummary(copies []placement.Copy) string {
	var ready, desired int64
	counted := false
	for _, c := range copies {
		if wanted := cmp.Or(c.DesiredReplicas, c.Replicas); wanted != nil && isChosen(&c) && c.Finished == "" {
			ready, desired, counted = ready+int64(ptr.Deref(c.ReadyReplicas, 0)), desired+int64(*wanted), true
		}
	}
	if !counted {
		return ""
	}
	return fmt.Sprint(ready, "/", desired)
}

// healthyCondition tells of the first copy with a definite cause, or else of the first that is unhealthy.
func healthyCondition(status *placement.PlacementStatus) metav1.Condition {
	var unhealthy []placement.Copy
	known := status.Summary != ""
	for _, c := range status.Clusters {
		switch {
		case !isChosen(&c):
		case c.Healthy == nil:
			known = known && c.Finished == kinds.Complete
		case !*c.Healthy:
			unhealthy = append(unhealthy, c)
		}
	}
	switch {
	case len(unhealthy) > 0:
		first := unhealthy[max(0, slices.IndexFunc(unhealthy, func(c placement.Copy) bool { return !kinds.Cause{Reason: c.HealthReason}.Generic() }))]
		message := andMore(first.Name+withColon(first.HealthReason)+withColon(first.HealthMessage), len(unhealthy)-1)
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionFalse, Reason: "Unhealthy", Message: message}
	case !known:
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionUnknown, Reason: reasonNotKnown}
	default:
		return metav1.Condition{Type: placement.ConditionHealthy, Status: metav1.ConditionTrue, Reason: "Healthy"}
	}
}
