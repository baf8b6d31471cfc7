package engine

import (
	"cmp"
	"encoding/hex"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/schedule"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/content"
)

// Policy is an object of one of the five kinds, defaulted, validated and ready for use. It never changes.
type Policy struct {
	ID ID
	// Invalid says why it has no effect.
	Invalid field.ErrorList
	// Ineffective has a sentence for each of its parts that has none.
	Ineffective []string
	Selectors   []match.Selector

	created    metav1.Time
	version    string
	reschedule string
	deleting   bool

	// One of these is set, unless it is invalid.
	propagation *propagation
	rules       []overrideRule
	quota       *policy.FederatedResourceQuota
}

// propagation is a PropagationSpec without its selectors.
type propagation struct {
	*policy.PropagationSpec
	terms  []term
	rules  *schedule.Rules
	digest string // of the placement
}

type term struct {
	name string
	match.Affinity
}

type overrideRule struct {
	path       string
	clusters   match.Affinity
	overriders *policy.Overriders
}

// NewPolicy leaves obj as it is. It returns nil for an object of any other kind.
func NewPolicy(obj client.Object) *Policy {
	p := &Policy{
		created: obj.GetCreationTimestamp(), version: obj.GetResourceVersion(), deleting: obj.GetDeletionTimestamp() != nil,
		reschedule: obj.GetAnnotations()[placement.RescheduleAnnotation],
	}
	name := func(kind string) { p.ID = PolicyID(kind, obj.GetNamespace(), obj.GetName()) }
	var err error
	switch obj := content.Copy(obj).(type) {
	case *policy.PropagationPolicy:
		name(policy.KindPropagationPolicy)
		err = p.setPropagation(&obj.Spec)
	case *policy.ClusterPropagationPolicy:
		name(policy.KindClusterPropagationPolicy)
		err = p.setPropagation(&obj.Spec)
	case *policy.OverridePolicy:
		name(policy.KindOverridePolicy)
		err = p.setOverride(&obj.Spec)
	case *policy.ClusterOverridePolicy:
		name(policy.KindClusterOverridePolicy)
		err = p.setOverride(&obj.Spec)
	case *policy.FederatedResourceQuota:
		name(policy.KindFederatedResourceQuota)
		if p.Invalid = validate.Quota(obj); len(p.Invalid) == 0 {
			p.quota, p.Ineffective = obj, unenforced(obj)
		}
	default:
		return nil
	}
	switch {
	case err != nil:
		return p.refused(field.InternalError(field.NewPath("spec"), err))
	case p.ID.Namespace == "" && !clusterScoped(p.ID.Kind): // Its selectors would reach into every namespace.
		return p.refused(field.Required(field.NewPath("metadata", "namespace"), ""))
	default:
		return p
	}
}

func (p *Policy) refused(why *field.Error) *Policy {
	return &Policy{ID: p.ID, Invalid: append(p.Invalid, why), deleting: p.deleting}
}

// IsOverride reports whether it is of one of the two override kinds.
func (p *Policy) IsOverride() bool {
	return p.ID.Kind == policy.KindOverridePolicy || p.ID.Kind == policy.KindClusterOverridePolicy
}

func (p *Policy) setPropagation(spec *policy.PropagationSpec) (err error) {
	if p.Invalid = validate.Propagation(spec, p.ID.Namespace); len(p.Invalid) > 0 {
		return nil
	}
	p.Ineffective = validate.Ineffective(spec)
	if p.Selectors, err = match.NewSelectors(spec.ResourceSelectors, p.ID.Namespace); err != nil {
		return err
	}
	spec.ResourceSelectors = nil
	p.propagation, err = newPropagation(spec)
	return err
}

func newPropagation(spec *policy.PropagationSpec) (p *propagation, err error) {
	p = &propagation{PropagationSpec: spec}
	if p.rules, err = schedule.NewRules(&spec.Placement); err != nil {
		return nil, err
	}
	if p.digest, err = shortDigest(spec.Placement); err != nil {
		return nil, err
	}
	terms := spec.Placement.ClusterAffinities
	if len(terms) == 0 {
		terms = []policy.ClusterAffinityTerm{{ClusterAffinity: *cmp.Or(spec.Placement.ClusterAffinity, &policy.ClusterAffinity{})}}
	}
	for _, each := range terms {
		affinity, err := match.NewAffinity(&each.ClusterAffinity)
		if err != nil {
			return nil, err
		}
		p.terms = append(p.terms, term{each.AffinityName, affinity})
	}
	return p, nil
}

func (p *Policy) setOverride(spec *policy.OverrideSpec) (err error) {
	if p.Invalid = validate.Override(spec, p.ID.Namespace); len(p.Invalid) > 0 {
		return nil
	}
	if p.Selectors, err = match.NewSelectors(spec.ResourceSelectors, p.ID.Namespace); err != nil {
		return err
	}
	add := func(path string, target *policy.ClusterAffinity, overriders *policy.Overriders) error {
		clusters, err := match.NewAffinity(target)
		p.rules = append(p.rules, overrideRule{path: path, clusters: clusters, overriders: overriders})
		return err
	}
	if len(spec.OverrideRules) == 0 {
		return add("overriders", spec.TargetCluster, &spec.Overriders)
	}
	for n, rule := range spec.OverrideRules {
		if err := add(fmt.Sprintf("overrideRules[%d]", n), rule.TargetCluster, &rule.Overriders); err != nil {
			return err
		}
	}
	return nil
}

func shortDigest[T any](value T) (string, error) {
	digest, err := content.DigestOf(value)
	return hex.EncodeToString(digest[:8]), err
}
