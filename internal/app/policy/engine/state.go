// Package engine decides, for each template, which policy claims it, which clusters get it and what each copy looks like. It does no I/O and
// reads no clock, so the hub and skein plan come to the same result.
package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/override"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/suggest"
)

// Options apply to all templates.
type Options struct {
	// ClusterNamespace holds the cluster Secrets. Objects in it are never templates.
	ClusterNamespace string
	// AllNamespaces sends every Namespace to every cluster, with no policy.
	AllNamespaces bool
}

// State is the clusters, the policies and the decisions that have been made. It is not safe for concurrent use.
type State struct {
	opts     Options
	clusters []*Cluster // by name
	// recovered has the clusters that have just come back from an outage, and when.
	recovered map[string]time.Time

	policies                map[ID]*Policy
	propagations, overrides match.Index[*Policy]
	quotas                  map[string]map[ID]*Policy // by namespace
	// refused are the policies whose last edit was refused because it names an unknown cluster.
	refused sets.Set[ID]

	scalePaths map[schema.GroupVersionKind]string
	schemas    map[schema.GroupVersionKind]content.Fields
	hubs       map[string]Hub // by namespace

	decisions    map[ID]*placement.PlacementStatus
	referrers    map[ID]sets.Set[ID]
	usageTracker usageTracker
	workloads    workloadCounts
}

// NewState returns a State with no clusters, policies or decisions.
func NewState(opts Options) *State {
	return &State{
		opts: opts, recovered: map[string]time.Time{}, policies: map[ID]*Policy{}, quotas: map[string]map[ID]*Policy{},
		decisions: map[ID]*placement.PlacementStatus{}, referrers: map[ID]sets.Set[ID]{}, usageTracker: newUsageTracker(), workloads: workloadCounts{},
		refused: sets.New[ID](), scalePaths: map[schema.GroupVersionKind]string{}, schemas: map[schema.GroupVersionKind]content.Fields{}, hubs: map[string]Hub{},
	}
}

// Change says which decisions a change to a cluster may affect.
type Change int

// The changes.
const (
	NoChange Change = iota
	// Capacity affects only the decisions that have failed.
	Capacity
	AnyChange
)

// SetCluster adds or replaces a cluster.
func (w *State) SetCluster(c *Cluster, now time.Time) Change {
	n, found := w.findCluster(c.Name)
	if !found {
		w.clusters = slices.Insert(w.clusters, n, c)
		w.retryRefused()
		return AnyChange
	}
	old := w.clusters[n]
	w.clusters[n] = c
	maps.DeleteFunc(w.recovered, func(_ string, at time.Time) bool { return now.Sub(at) > recoveryTime })
	if c.Ready() && !old.downSince.IsZero() && now.Sub(old.downSince) > recoveryTime {
		w.recovered[c.Name] = now.Truncate(time.Second)
	}
	change := NoChange
	if !maps.Equal(old.free, c.free) {
		w.usageTracker.expire(c.Name, now.Add(-startUpTime))
		change = Capacity
	}
	if !c.sameButForCapacity(old) && !w.onlyUnusedLabelsDiffer(old, c) {
		change = AnyChange
		w.retryRefused()
	}
	return change
}

// RemoveCluster removes a cluster that has left the fleet.
func (w *State) RemoveCluster(name string) Change {
	n, found := w.findCluster(name)
	if !found {
		return NoChange
	}
	w.clusters = slices.Delete(w.clusters, n, n+1)
	delete(w.usageTracker.reserved, name)
	return AnyChange
}

// Cluster returns the named cluster, or nil if it is not in the fleet.
func (w *State) Cluster(name string) *Cluster {
	if n, found := w.findCluster(name); found {
		return w.clusters[n]
	}
	return nil
}

// nearestClusters returns the end of a message about a name that no cluster has.
func (w *State) nearestClusters(name string) string {
	names := make([]string, len(w.clusters))
	for n, c := range w.clusters {
		names[n] = c.Name
	}
	return suggest.InParentheses(name, names)
}

func (w *State) findCluster(name string) (int, bool) {
	return slices.BinarySearchFunc(w.clusters, name, func(c *Cluster, name string) int { return cmp.Compare(c.Name, name) })
}

// Policy returns a policy as it is in force, or nil if there is none.
func (w *State) Policy(id ID) *Policy { return w.policies[id] }

// SetPolicy adds or replaces a policy, valid or not. One that is being deleted counts as gone.
// An edit is judged against the fleet, so the clusters must be set first.
func (w *State) SetPolicy(written *Policy) {
	p := w.effectivePolicy(written, w.policies[written.ID])
	if w.RemovePolicy(p.ID); p.meta.DeletionTimestamp != nil {
		return
	}
	if w.policies[p.ID] = p; p.Refused != nil {
		w.refused.Insert(p.ID)
	}
	switch {
	case p.propagation != nil:
		w.propagations.Add(p, p.Selectors)
	case p.rules != nil:
		w.overrides.Add(p, p.Selectors)
	case p.ID.Kind == policy.KindFederatedResourceQuota:
		if w.quotas[p.ID.Namespace] == nil {
			w.quotas[p.ID.Namespace] = map[ID]*Policy{}
		}
		w.quotas[p.ID.Namespace][p.ID] = p
	}
}

// RemovePolicy removes a policy, if it exists.
func (w *State) RemovePolicy(id ID) {
	p := w.policies[id]
	if p == nil {
		return
	}
	delete(w.policies, id)
	w.refused.Delete(id)
	w.propagations.Remove(p, p.Selectors)
	w.overrides.Remove(p, p.Selectors)
	if delete(w.quotas[id.Namespace], id); len(w.quotas[id.Namespace]) == 0 {
		delete(w.quotas, id.Namespace)
	}
}

// Selects reports whether a propagation policy selects the subject.
func (w *State) Selects(subject match.Subject) bool { return len(w.matchingPolicies(subject)) > 0 }

// OverridesNeedDefaults reports whether an override policy that may select the subject has a rule for which a server's defaults matter.
func (w *State) OverridesNeedDefaults(subject match.Subject) bool {
	return slices.ContainsFunc(w.overrides.Candidates(subject), func(p *Policy) bool {
		return slices.ContainsFunc(p.rules, func(rule overrideRule) bool { return override.NeedsDefaults(rule.overriders) })
	})
}

// InvalidOverrides returns those of a template's overrides that exist, and of which no valid spec is known.
func (w *State) InvalidOverrides(id ID, overrides []placement.Reference) []placement.Reference {
	return slices.DeleteFunc(slices.Clone(overrides), func(ref placement.Reference) bool {
		override := w.policies[PolicyID(ref.Kind, id.Namespace, ref.Name)]
		return override == nil || override.Spec != nil
	})
}

// Decided returns the last decision about a template, which the caller must not change, or nil.
func (w *State) Decided(id ID) *placement.PlacementStatus { return w.decisions[id] }

// Referrers returns the templates that have id as a dependency.
func (w *State) Referrers(id ID) []ID { return w.referrers[id].UnsortedList() }

// SetDecision stores a decision that was made earlier, or forgets the template's decision if status is nil.
func (w *State) SetDecision(id ID, status *placement.PlacementStatus) {
	if old := w.decisions[id]; old != nil {
		w.usageTracker.count(id, old, -1)
		w.workloads.count(id, old, -1)
		for _, ref := range old.Dependencies {
			if dependency := id.Dependency(ref); w.referrers[dependency].Delete(id).Len() == 0 {
				delete(w.referrers, dependency)
			}
		}
		delete(w.decisions, id)
	}
	if status == nil {
		return
	}
	w.decisions[id] = status
	w.usageTracker.count(id, status, 1)
	w.workloads.count(id, status, 1)
	for _, ref := range status.Dependencies {
		dependency := id.Dependency(ref)
		if w.referrers[dependency] == nil {
			w.referrers[dependency] = sets.New[ID]()
		}
		w.referrers[dependency].Insert(id)
	}
}

// Excludes reports whether an object of this name can never be a template.
func (w *State) Excludes(id ID) bool {
	namespace := id.Namespace
	if id.GroupKind == namespaceKind {
		namespace = id.Name
	}
	switch {
	case namespace != "" && namespace == w.opts.ClusterNamespace, namespace == "karmada-system", namespace == "karmada-cluster":
		return true
	case strings.HasPrefix(namespace, "kube-"), strings.HasPrefix(namespace, "karmada-es-"):
		return true
	default:
		return ExcludesKind(id.GroupKind)
	}
}

// ExcludesKind reports whether no object of a kind can be a template.
func ExcludesKind(kind schema.GroupKind) bool {
	switch kind.Group {
	case "events.k8s.io", "coordination.k8s.io", placement.SchemeGroupVersion.Group, "multicluster.skein.dev", policy.SchemeGroupVersion.Group:
		return true
	default:
		return strings.HasSuffix(kind.Group, ".karmada.io") || kind == schema.GroupKind{Kind: "Event"}
	}
}
