package registries

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
)

// plan is what one state of a registry asks for. One that is being deleted, or has never been valid, selects nothing.
type plan struct {
	*search.ResourceRegistry
	invalid error
	// lastValid is the last spec that took full effect, if any has. unmatchedEdits say why the current spec does not.
	lastValid      *search.ResourceRegistrySpec
	unmatchedEdits []unmatchedEdit
	clusters       int
	selection      catalog.Selection
	backend        *search.OpenSearch
	// refusals are the clusters that forbid a watch of all namespaces, where the catalog has only some.
	refusals map[schema.GroupVersionKind][]catalog.SourceStatus
	// noFleet means that this process has never found the fleet.
	noFleet bool
	// keepsUnknown means that the registry may just have been restored, or that a source which cannot be read may be hiding clusters.
	keepsUnknown bool
}

// fleetView is what a plan is made from besides its registry.
type fleetView struct {
	clusters []match.Traits
	// resource tells whether a kind has namespaces, and whether any server has said that it exists.
	resource func(schema.GroupVersionKind) (resource metav1.APIResource, described bool)
	// namespace looks for a namespace in clusters.
	namespace func(gvk schema.GroupVersionKind, name string, clusters sets.Set[string]) presence
}

// wanted is what a valid spec selects.
type wanted struct {
	spec     *search.ResourceRegistrySpec
	clusters sets.Set[string]
	kinds    map[schema.GroupVersionKind]catalog.Namespaces
}

func (f fleetView) wantedBy(spec *search.ResourceRegistrySpec) (*wanted, error) {
	if errs := validate.Registry(spec); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	affinity, err := match.NewAffinity(&spec.TargetCluster)
	if err != nil {
		return nil, err
	}
	w := &wanted{spec: spec, clusters: sets.New[string](), kinds: map[schema.GroupVersionKind]catalog.Namespaces{}}
	for _, selector := range spec.ResourceSelectors {
		gvk := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
		if resource, _ := f.resource(gvk); !resource.Namespaced {
			selector.Namespace = metav1.NamespaceAll
		}
		w.kinds[gvk] = w.kinds[gvk].With(selector.Namespace)
	}
	for n := range f.clusters {
		if affinity.Matches(&f.clusters[n]) {
			w.clusters.Insert(f.clusters[n].Name)
		}
	}
	return w, nil
}

func newPlan(registry *search.ResourceRegistry, f fleetView) *plan {
	p := &plan{ResourceRegistry: registry, selection: catalog.Selection{}, refusals: map[schema.GroupVersionKind][]catalog.SourceStatus{}}
	if p.deleting() {
		return p
	}
	var before, now *wanted
	if lastValid := registry.Status.LastValid; lastValid != nil && !reflect.DeepEqual(lastValid, &registry.Spec) {
		before, _ = f.wantedBy(lastValid) // One that is not valid by the current rules has nothing to keep.
	}
	switch now, p.invalid = f.wantedBy(&registry.Spec); {
	case now == nil && before == nil:
		return p
	case now == nil:
		now, p.lastValid = before, before.spec
	case before == nil:
		p.lastValid = now.spec
	default:
		// With no cluster there is nothing to check the edit against yet.
		if p.lastValid, p.unmatchedEdits = now.spec, f.review(before, now); len(p.unmatchedEdits) > 0 || len(f.clusters) == 0 {
			p.lastValid = before.spec.DeepCopy()
			p.lastValid.BackendStore = now.spec.BackendStore
		}
	}
	if store := now.spec.BackendStore; store != nil {
		p.backend = store.OpenSearch
	}
	p.clusters = len(now.clusters)
	for gvk, namespaces := range now.kinds {
		p.selection[gvk] = catalog.Scope{}
		for cluster := range now.clusters {
			p.selection[gvk][cluster] = namespaces
		}
	}
	return p
}

// tellsApart reports whether the spec, or the last valid one, selects only one of two states of a cluster.
func (p *plan) tellsApart(a, b *match.Traits) bool {
	return slices.ContainsFunc([]*search.ResourceRegistrySpec{&p.Spec, p.Status.LastValid}, func(spec *search.ResourceRegistrySpec) bool {
		if spec == nil {
			return false
		}
		affinity, err := match.NewAffinity(&spec.TargetCluster)
		return err == nil && affinity.Matches(a) != affinity.Matches(b)
	})
}

func (p *plan) deleting() bool { return p.DeletionTimestamp != nil }

// current reports whether an entry of the status is for the backend in the spec.
func (p *plan) current(entry search.Indexed) bool {
	return reflect.DeepEqual(p.backend, &entry.OpenSearch)
}

// desiredStates is built from the status, not the spec, so that no document is written before the hub has a record of where it is.
func (p *plan) desiredStates() (desiredStates []index.Desired) {
	for _, entry := range p.Status.Indexed {
		for _, kind := range entry.Kinds {
			desiredStates = append(desiredStates, p.desired(entry, kind))
		}
	}
	return desiredStates
}

func (p *plan) desired(entry search.Indexed, kind search.Kind) index.Desired {
	gvk := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	desired := index.Desired{Location: index.Location{Store: entry.ClusterUUID, GVK: gvk}, Backend: entry.OpenSearch}
	if p.current(entry) {
		desired.Scope = p.selection[gvk]
	}
	// Until the new addresses have answered, they may turn out to be the same OpenSearch cluster, so nothing is purged.
	moving := p.backend != nil && !slices.ContainsFunc(p.Status.Indexed, p.current)
	desired.Held = !p.deleting() && (p.lastValid == nil || moving || p.noFleet)
	desired.KeepsUnknown = p.keepsUnknown && desired.Scope != nil
	return desired
}

// onlyPurges reports whether all that remains to be done for desired is to delete its documents.
func onlyPurges(desired index.Desired) bool { return desired.Scope == nil && !desired.Held }
