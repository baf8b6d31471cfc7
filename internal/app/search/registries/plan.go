package registries

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
)

// plan is what one state of a registry asks for. One that is invalid or being deleted selects nothing.
type plan struct {
	*search.ResourceRegistry
	invalid   error
	clusters  int
	selection catalog.Selection
	backend   *search.OpenSearch
	// refusals are the clusters that forbid a watch of all namespaces, where the catalog has only some.
	refusals map[schema.GroupVersionKind][]catalog.Standing
}

func newPlan(registry *search.ResourceRegistry, clusters []match.Traits, namespaced func(schema.GroupVersionKind) bool) *plan {
	spec := &registry.Spec
	p := &plan{ResourceRegistry: registry, selection: catalog.Selection{}, refusals: map[schema.GroupVersionKind][]catalog.Standing{}}
	affinity, err := match.NewAffinity(&spec.TargetCluster)
	if errs := validate.Registry(spec); len(errs) > 0 {
		err = errs.ToAggregate()
	}
	if p.invalid = err; err != nil || p.deleting() {
		return p
	}
	if spec.BackendStore != nil {
		p.backend = spec.BackendStore.OpenSearch
	}

	wanted := map[schema.GroupVersionKind]catalog.Namespaces{}
	for _, selector := range spec.ResourceSelectors {
		gvk := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
		if !namespaced(gvk) {
			selector.Namespace = metav1.NamespaceAll
		}
		wanted[gvk], p.selection[gvk] = wanted[gvk].With(selector.Namespace), catalog.Scope{}
	}
	for n := range clusters {
		if affinity.Matches(&clusters[n]) {
			p.clusters++
			for gvk, namespaces := range wanted {
				p.selection[gvk][clusters[n].Name] = namespaces
			}
		}
	}
	return p
}

func (p *plan) deleting() bool { return p.DeletionTimestamp != nil }

// current reports whether an entry of the status is for the backend in the spec.
func (p *plan) current(entry search.Indexed) bool {
	return reflect.DeepEqual(p.backend, &entry.OpenSearch)
}

// claims go by the status, so nothing is written anywhere before the hub has a record of it.
func (p *plan) claims() (claims []index.Claim) {
	for _, entry := range p.Status.Indexed {
		for _, kind := range entry.Kinds {
			claims = append(claims, p.claim(entry, kind))
		}
	}
	return claims
}

func (p *plan) claim(entry search.Indexed, kind search.Kind) index.Claim {
	gvk := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	claim := index.Claim{Place: index.Place{Store: entry.ClusterUUID, GVK: gvk}, Backend: entry.OpenSearch}
	if p.current(entry) {
		claim.Scope = p.selection[gvk]
	}
	// Until new addresses have answered, they may be those of the same cluster.
	moving := p.backend != nil && !slices.ContainsFunc(p.Status.Indexed, p.current)
	claim.Held = !p.deleting() && (p.invalid != nil || moving)
	return claim
}

// retiring reports whether all that is left of a claim is to delete its documents.
func retiring(claim index.Claim) bool { return claim.Scope == nil && !claim.Held }
