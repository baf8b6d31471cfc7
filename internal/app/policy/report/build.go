package report

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
)

// stored is a Placement, and the name of its template.
type stored struct {
	*placement.Placement
	id engine.ID
}

// member is what a report needs of a KubernetesCluster.
type member struct {
	match.Traits
	status multicluster.KubernetesClusterStatus
}

func (m *member) hasNotJoined() bool { return m.status.State == multicluster.StateUnregistered }

// builder makes a Report from the objects that it is given. It does no I/O.
type builder struct {
	Report
	query    Query
	clusters sets.Set[string]
	// fleet is nil if it is not known. down are those of its clusters that are not ready.
	fleet map[string]*member
	down  sets.Set[string]

	// unread counts, by cluster, the copies that cannot be read.
	unread map[string]int
	// used are the policies of the templates that are covered.
	used sets.Set[engine.ID]
	// These are for a query with a name: what it names, what may be a dependency of that, and what needs each dependency.
	shown        []stored
	dependencies map[engine.ID]stored
	referrers    map[engine.ID][]engine.ID
}

func newBuilder(q Query) *builder {
	return &builder{
		query: q, clusters: sets.New(q.Clusters...), down: sets.New[string](), unread: map[string]int{}, used: sets.New[engine.ID](),
		dependencies: map[engine.ID]stored{}, referrers: map[engine.ID][]engine.ID{},
	}
}

func (b *builder) setFleet(records map[string]*multicluster.KubernetesCluster) {
	b.fleet = make(map[string]*member, len(records))
	for name, record := range records {
		b.fleet[name] = &member{match.TraitsOf(record), record.Status}
		if !meta.IsStatusConditionTrue(record.Status.Conditions, multicluster.ConditionReady) {
			b.down.Insert(name)
		}
	}
}

func (b *builder) covers(cluster string) bool { return len(b.clusters) == 0 || b.clusters.Has(cluster) }

func (b *builder) asksForPolicy() bool { return b.query.Kind.Group == policy.SchemeGroupVersion.Group }

func (b *builder) isSubject(id engine.ID) bool {
	return id.GroupKind == b.query.Kind.GroupKind() && id.Name == b.query.Name
}

// policiesOf returns the policy that has claimed a template, its overrides, and the quota that refuses it.
func policiesOf(p stored) (ids []engine.ID) {
	if owner, claimed := engine.PolicyOf(p.id, &p.Status); claimed {
		ids = append(ids, owner)
	}
	for _, ref := range p.Status.Overrides {
		ids = append(ids, engine.PolicyID(ref.Kind, p.id.Namespace, ref.Name))
	}
	if quota := p.Status.Basis.RefusedBy; quota != "" {
		ids = append(ids, engine.PolicyID(policy.KindFederatedResourceQuota, p.id.Namespace, quota))
	}
	return ids
}

func (b *builder) add(record *placement.Placement) {
	id, valid := b.query.TemplateOf(record)
	if !valid {
		return
	}
	p := stored{record, id}
	policies := policiesOf(p)
	if b.query.Name == "" {
		if len(b.clusters) == 0 || slices.ContainsFunc(p.Status.Clusters, func(c placement.Copy) bool { return b.covers(c.Name) }) {
			b.cover(p, policies)
		}
		return
	}
	for _, ref := range p.Status.Dependencies {
		b.referrers[id.Dependency(ref)] = append(b.referrers[id.Dependency(ref)], id)
	}
	// What is kept is copied, or it would keep its whole page of the list in memory.
	byOwnName := b.query.Kind.Group == placement.SchemeGroupVersion.Group && record.Name == b.query.Name
	if byOwnName || b.isSubject(id) || slices.ContainsFunc(policies, b.isSubject) {
		b.shown = append(b.shown, stored{record.DeepCopy(), id})
		b.cover(p, policies)
	} else if id.Group == "" && slices.Contains(kinds.DependencyKinds(), id.Kind) && !meta.IsStatusConditionTrue(p.Status.Conditions, placement.ConditionApplied) {
		b.dependencies[id] = stored{record.DeepCopy(), id}
	}
}

func (b *builder) cover(p stored, policies []engine.ID) {
	b.Checked.Templates++
	b.used.Insert(policies...)
	b.addTemplateProblems(p)
	for n := range p.Status.Clusters {
		if c := &p.Status.Clusters[n]; b.covers(c.Name) && b.cannotRead(c) {
			b.unread[c.Name]++
		}
	}
	b.addCopyProblems(p, b.covers)
}

// cannotRead also goes by the cluster's own status, which the Placements follow only after a while.
func (b *builder) cannotRead(c *placement.Copy) bool {
	return c.LeftAt == nil && c.Role != placement.RoleAvoided && (c.State == placement.StateUnreachable || b.down.Has(c.Name))
}

// finish is called after the last add.
func (b *builder) finish(policies []storedPolicy) {
	needed := map[engine.ID]sets.Set[string]{}
	for _, p := range b.shown {
		t := b.templateOf(p)
		b.Templates = append(b.Templates, t)
		for _, ref := range p.Status.Dependencies {
			id := p.id.Dependency(ref)
			if _, behind := b.dependencies[id]; behind && needed[id] == nil {
				needed[id] = sets.New[string]()
			}
			for n := 0; needed[id] != nil && n < len(t.Clusters); n++ {
				needed[id].Insert(t.Clusters[n].Name)
			}
		}
	}
	for id, clusters := range needed {
		b.addCopyProblems(b.dependencies[id], clusters.Has)
	}
	ofTemplates := b.Problems
	slices.SortStableFunc(ofTemplates, func(x, y Problem) int { return x.id().Compare(y.id()) })

	b.Problems, b.MissingClusters = []Problem{}, slices.Sorted(maps.Keys(b.unread))
	for _, name := range slices.Sorted(maps.Keys(b.fleet)) {
		if b.covers(name) {
			b.Checked.Clusters++
			b.addClusterProblem(b.fleet[name])
		}
	}
	for _, p := range policies {
		b.addPolicy(p)
	}
	b.Problems = append(b.Problems, ofTemplates...)
}

func (b *builder) addPolicy(p storedPolicy) {
	named := b.isSubject(p.id)
	if named {
		b.Policies = append(b.Policies, Policy{objectOf(p.id), p.status.Matched, p.status.Claimed, p.status.Applied})
	}
	unfiltered := b.query.Name == "" && len(b.clusters) == 0 && (b.query.Namespace == "" || p.id.Namespace != "")
	if named || unfiltered || b.used.Has(p.id) {
		b.Checked.Policies++
		b.addPolicyProblems(p, named)
	}
}
