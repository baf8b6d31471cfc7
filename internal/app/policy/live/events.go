package live

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// maxNote is the most bytes that an Event takes.
const maxNote = 1024

// failed reports whether a Placement's condition tells of a policy that cannot be carried out.
func failed(condition metav1.Condition) bool {
	return condition.Type != placement.ConditionMembersOnly && engine.IsFailure(condition.Reason) || isFailure(placement.State(condition.Reason))
}

func needsEvent(condition metav1.Condition) bool {
	return failed(condition) || condition.Type == placement.ConditionMembersOnly
}

// recordEvents records an Event for each failure and each eviction that before, which may be nil, did not have.
func (p *pass) recordEvents(before *placement.Placement) {
	if p.status == nil {
		return
	}
	last := &placement.PlacementStatus{}
	if before != nil {
		last = &before.Status
	}
	for _, condition := range p.status.Conditions {
		if had := meta.FindStatusCondition(last.Conditions, condition.Type); needsEvent(condition) && (had == nil || had.Reason != condition.Reason) {
			p.warn(condition.Reason, condition.Message)
		}
	}
	p.warnOfFirst(last, kinds.ReasonMissingDependency, func(c *placement.Copy) (string, bool) {
		return c.HealthMessage, c.HealthReason == kinds.ReasonMissingDependency
	})
	p.warnOfFirst(last, kinds.ReasonScalingReverted, func(c *placement.Copy) (string, bool) { return c.Message, c.ScalingReverted })
	for _, c := range p.status.Clusters {
		switch had := cmp.Or(copyOn(last, c.Name), &placement.Copy{}); {
		case c.Role == placement.RoleRetained && had.Role != c.Role:
			p.warn(string(c.Role), "it is no longer placed on "+c.Name+", and stays there since it may hold data")
		case engine.IsFailover(c.Eviction) && had.Eviction == nil:
			p.warn("Evicted", "it is evicted from "+c.Name+" for "+c.Eviction.Reason)
		}
	}
}

// warnOfFirst records an Event for the first copy that has a fault which it did not have in last.
func (p *pass) warnOfFirst(last *placement.PlacementStatus, reason string, fault func(*placement.Copy) (message string, has bool)) {
	for n := range p.status.Clusters {
		c := &p.status.Clusters[n]
		if message, has := fault(c); has {
			if _, had := fault(cmp.Or(copyOn(last, c.Name), &placement.Copy{})); !had {
				p.warn(reason, c.Name+withColon(message))
				return
			}
		}
	}
}

// warn records an Event on the template, and on its policy.
func (p *pass) warn(reason, message string) {
	template := &corev1.ObjectReference{APIVersion: p.gvk.GroupVersion().String(), Kind: p.id.Kind, Namespace: p.id.Namespace, Name: p.id.Name, UID: p.status.Basis.UID}
	if p.template != nil {
		p.event(template, nil, reason, message)
	}
	var owner client.Object
	p.update(func() {
		if id, claimed := engine.PolicyOf(p.id, p.status); claimed && p.policies[id] != nil {
			owner = p.policies[id].object
		}
	})
	if owner != nil {
		p.event(owner, template, reason, p.id.String()+": "+message)
	}
}

func (c *reconciler) event(regarding, related runtime.Object, reason, note string) {
	c.events.Eventf(regarding, related, corev1.EventTypeWarning, reason, "Propagate", "%s", strings.ToValidUTF8(note[:min(len(note), maxNote)], ""))
}
