package live

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// enqueueRelated queues what a changed decision affects.
func (p *pass) enqueueRelated(last, next *placement.PlacementStatus) {
	p.failing.remove(p.record)
	last, next = cmp.Or(last, &placement.PlacementStatus{}), cmp.Or(next, &placement.PlacementStatus{})
	sameCopy := func(a, b placement.Copy) bool {
		return a.Name == b.Name && a.Role == b.Role && ptr.Equal(a.Replicas, b.Replicas) && equality.Semantic.DeepEqual(a.Usage, b.Usage)
	}
	moved := !slices.EqualFunc(last.Clusters, next.Clusters, sameCopy) || !equality.Semantic.DeepEqual(last.Basis.Request, next.Basis.Request)
	// The first decision of a process gets here too, since a dependency may have no Placement yet.
	if moved || !p.record.sent || !slices.Equal(last.Dependencies, next.Dependencies) || !equality.Semantic.DeepEqual(last.Basis, next.Basis) {
		for _, ref := range slices.Concat(last.Dependencies, next.Dependencies) {
			p.enqueue(p.id.Dependency(ref))
		}
	}
	if owner, _ := engine.PolicyOf(p.id, last); p.decision.LastWorkloadRemoved && p.policies[owner] != nil {
		p.enqueueEvicted(p.policies[owner])
	}
	if shrunk(last, next) {
		p.enqueueFailing()
	}
	if moved || p.id.GroupKind == engine.QuotaKind.GroupKind() {
		for _, quota := range p.state.Quotas(p.id.Namespace) {
			p.enqueuePolicyStatus(quota)
		}
	}
	if engine.IsFailure(p.decision.Scheduled().Reason) {
		p.failing.add(p.record)
	}
}

// enqueueEvicted is for the templates of a policy that may have stayed on a cluster for its workloads.
func (p *pass) enqueueEvicted(s *policyState) {
	for id := range s.results {
		if status := p.state.Decided(id); status != nil && slices.ContainsFunc(status.Clusters, func(c placement.Copy) bool { return c.Role == placement.RoleEvicted }) {
			p.enqueue(id)
		}
	}
}

// shrunk reports whether a decision may have freed capacity or quota.
func shrunk(last, next *placement.PlacementStatus) bool {
	return slices.ContainsFunc(last.Clusters, func(was placement.Copy) bool {
		is := copyOn(next, was.Name)
		return was.Role == placement.RolePlaced && was.Replicas != nil && (is == nil || is.Role != was.Role || ptr.Deref(is.Replicas, 0) < *was.Replicas ||
			!ptr.Equal(is.RaiseTo, was.RaiseTo) || was.Usage != nil && !equality.Semantic.DeepEqual(is.Usage, was.Usage) ||
			!equality.Semantic.DeepEqual(last.Basis.Request, next.Basis.Request))
	})
}
