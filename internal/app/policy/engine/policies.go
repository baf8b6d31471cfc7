package engine

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/policy/schedule"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/kube/content"
)

// Policy is a propagation policy, an override policy or a quota, defaulted, validated and compiled. It is immutable.
type Policy struct {
	ID ID
	// Invalid and Refused say why it is not in force as written.
	Invalid field.ErrorList
	Refused *Rejection
	// compiledSpec is the spec in force. In a State, that is the last valid one.
	compiledSpec

	meta      metav1.ObjectMeta
	writtenAt time.Time
	// stored is the last valid spec from its status. written is the policy as written, if another spec is in force.
	stored  *policy.ValidSpec
	written *Policy
	// storedRejection is whether its status says that this very edit was refused.
	storedRejection bool
}

// compiledSpec is a policy's spec with its selectors and rules parsed.
type compiledSpec struct {
	// Spec is nil if it is not valid.
	Spec *policy.ValidSpec
	// Ineffective has a sentence for each of its parts that has no effect.
	Ineffective []string
	Selectors   []match.Selector

	// One of these is set. limits is also set for an invalid quota, so that one wrong key does not remove the other limits.
	propagation *propagation
	rules       []overrideRule
	limits      corev1.ResourceList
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

// NewPolicy keeps parts of obj, which nobody may change. It returns nil for an object of any other kind.
func NewPolicy(obj client.Object) *Policy {
	p, spec := &Policy{}, &policy.ValidSpec{}
	var kind string
	var status policy.PolicyStatus
	switch obj := obj.(type) {
	case *policy.PropagationPolicy:
		kind, p.meta, status, spec.Propagation = policy.KindPropagationPolicy, obj.ObjectMeta, obj.Status, &obj.Spec
	case *policy.ClusterPropagationPolicy:
		kind, p.meta, status, spec.Propagation = policy.KindClusterPropagationPolicy, obj.ObjectMeta, obj.Status, &obj.Spec
	case *policy.OverridePolicy:
		kind, p.meta, status, spec.Override = policy.KindOverridePolicy, obj.ObjectMeta, obj.Status, &obj.Spec
	case *policy.ClusterOverridePolicy:
		kind, p.meta, status, spec.Override = policy.KindClusterOverridePolicy, obj.ObjectMeta, obj.Status, &obj.Spec
	case *policy.FederatedResourceQuota:
		kind, p.meta, spec.Quota = policy.KindFederatedResourceQuota, obj.ObjectMeta, &obj.Spec
		status.LastValid, status.Conditions = obj.Status.LastValid, obj.Status.Conditions
	default:
		return nil
	}
	p.ID, p.stored = PolicyID(kind, p.meta.Namespace, p.meta.Name), status.LastValid
	p.writtenAt = specWrittenAt(&p.meta)
	valid := meta.FindStatusCondition(status.Conditions, policy.ConditionValid)
	p.storedRejection = valid != nil && valid.Reason == ReasonUnknownCluster && valid.ObservedGeneration == p.meta.Generation
	p.compiledSpec, p.Invalid = compileSpec(p.ID, spec)
	return p
}

func compileSpec(id ID, spec *policy.ValidSpec) (f compiledSpec, invalid field.ErrorList) {
	var err error
	switch defaulted := spec.DeepCopy(); {
	case id.Namespace == "" && !clusterScoped(id.Kind): // Its selectors would reach into every namespace.
		invalid = field.ErrorList{field.Required(field.NewPath("metadata", "namespace"), "")}
	case id.Kind == policy.KindFederatedResourceQuota && spec.Quota != nil:
		invalid = f.setQuota(id, defaulted.Quota)
	case id.IsOverride() && spec.Override != nil:
		invalid, err = f.setOverride(id, defaulted.Override)
	case id.isPropagation() && spec.Propagation != nil:
		invalid, err = f.setPropagation(id, defaulted.Propagation)
	default:
		invalid = field.ErrorList{field.Required(field.NewPath("spec"), "")}
	}
	if err != nil {
		invalid = field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	if len(invalid) > 0 {
		return compiledSpec{limits: f.limits}, invalid
	}
	f.Spec = spec
	return f, nil
}

func (f *compiledSpec) setPropagation(id ID, spec *policy.PropagationSpec) (invalid field.ErrorList, err error) {
	if invalid = validate.Propagation(spec, id.Namespace); len(invalid) > 0 {
		return invalid, nil
	}
	f.Ineffective = validate.Ineffective(spec)
	if f.Selectors, err = match.NewSelectors(spec.ResourceSelectors, id.Namespace); err != nil {
		return nil, err
	}
	spec.ResourceSelectors = nil
	f.propagation, err = newPropagation(spec)
	return nil, err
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

func (f *compiledSpec) setOverride(id ID, spec *policy.OverrideSpec) (invalid field.ErrorList, err error) {
	if invalid = validate.Override(spec, id.Namespace); len(invalid) > 0 {
		return invalid, nil
	}
	if f.Selectors, err = match.NewSelectors(spec.ResourceSelectors, id.Namespace); err != nil {
		return nil, err
	}
	add := func(path string, target *policy.ClusterAffinity, overriders *policy.Overriders) error {
		clusters, err := match.NewAffinity(target)
		f.rules = append(f.rules, overrideRule{path: path, clusters: clusters, overriders: overriders})
		return err
	}
	if len(spec.OverrideRules) == 0 {
		return nil, add("overriders", spec.TargetCluster, &spec.Overriders)
	}
	for n, rule := range spec.OverrideRules {
		if err := add(fmt.Sprintf("overrideRules[%d]", n), rule.TargetCluster, &rule.Overriders); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (f *compiledSpec) setQuota(id ID, spec *policy.FederatedResourceQuotaSpec) field.ErrorList {
	f.limits, f.Ineffective = spec.Overall, unenforced(spec.Overall)
	return validate.Quota(&policy.FederatedResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: id.Name}, Spec: *spec})
}

func shortDigest[T any](value T) (string, error) {
	digest, err := content.DigestOf(value)
	return hex.EncodeToString(digest[:8]), err
}
