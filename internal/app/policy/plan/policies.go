package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/manifests"
)

// loadedPolicy keeps the spec that the engine hides. A quota has neither.
type loadedPolicy struct {
	*engine.Policy
	object      client.Object
	propagation *policy.PropagationSpec
	override    *policy.OverrideSpec
}

func policyKinds() []string {
	return []string{
		policy.KindPropagationPolicy, policy.KindClusterPropagationPolicy, policy.KindOverridePolicy, policy.KindClusterOverridePolicy, policy.KindFederatedResourceQuota,
	}
}

func (in *input) addPolicy(doc manifests.Document) error {
	id := engine.PolicyID(doc.Object.GetKind(), cmp.Or(doc.Object.GetNamespace(), in.opts.Namespace), doc.Object.GetName())
	doc = inNamespace(doc, id.Namespace)
	if isNew, err := in.register(id, doc); !isNew {
		return err
	}
	p, err := decodePolicy(doc)
	if err != nil {
		return err
	}
	in.policies[id] = p
	var faults []error
	for _, fault := range p.Invalid {
		faults = append(faults, fmt.Errorf("%s: %s: %w", doc.Source, id, fault))
	}
	return errors.Join(faults...)
}

// Check returns what is wrong with one policy or quota.
func Check(doc manifests.Document) (field.ErrorList, error) {
	p, err := decodePolicy(doc)
	if err != nil {
		return nil, err
	}
	return p.Invalid, nil
}

func decodePolicy(doc manifests.Document) (*loadedPolicy, error) {
	switch version := policy.SchemeGroupVersion; doc.Object.GroupVersionKind() {
	case version.WithKind(policy.KindPropagationPolicy):
		return loadPolicy(manifests.Decode[policy.PropagationPolicy](doc))
	case version.WithKind(policy.KindClusterPropagationPolicy):
		return loadPolicy(manifests.Decode[policy.ClusterPropagationPolicy](doc))
	case version.WithKind(policy.KindOverridePolicy):
		return loadPolicy(manifests.Decode[policy.OverridePolicy](doc))
	case version.WithKind(policy.KindClusterOverridePolicy):
		return loadPolicy(manifests.Decode[policy.ClusterOverridePolicy](doc))
	case version.WithKind(policy.KindFederatedResourceQuota):
		return loadPolicy(manifests.Decode[policy.FederatedResourceQuota](doc))
	default:
		return nil, unknownKind(doc, version.String()+" "+strings.Join(policyKinds(), ", "))
	}
}

func loadPolicy(obj client.Object, err error) (*loadedPolicy, error) {
	if err != nil {
		return nil, err
	}
	p := &loadedPolicy{Policy: engine.NewPolicy(obj), object: obj}
	switch obj := obj.(type) {
	case *policy.PropagationPolicy:
		p.propagation = &obj.Spec
	case *policy.ClusterPropagationPolicy:
		p.propagation = &obj.Spec
	case *policy.OverridePolicy:
		p.override = &obj.Spec
	case *policy.ClusterOverridePolicy:
		p.override = &obj.Spec
	}
	return p, nil
}

// eachClusterList visits the lists of clusters' names in the spec.
func (p *loadedPolicy) eachClusterList(visit func(path string, names []string)) {
	affinity := func(path string, a *policy.ClusterAffinity) {
		if a != nil {
			visit(path+".clusterNames", a.ClusterNames)
			visit(path+".exclude", a.ExcludeClusters)
		}
	}
	if spec := p.override; spec != nil {
		affinity("spec.targetCluster", spec.TargetCluster)
		for n, rule := range spec.OverrideRules {
			affinity(fmt.Sprintf("spec.overrideRules[%d].targetCluster", n), rule.TargetCluster)
		}
	}
	spec := p.propagation
	if spec == nil {
		return
	}
	affinity("spec.placement.clusterAffinity", spec.Placement.ClusterAffinity)
	for n, term := range spec.Placement.ClusterAffinities {
		affinity(fmt.Sprintf("spec.placement.clusterAffinities[%d]", n), &term.ClusterAffinity)
	}
	if scheduling := spec.Placement.ReplicaScheduling; scheduling != nil && scheduling.WeightPreference != nil {
		for n, weight := range scheduling.WeightPreference.StaticWeightList {
			affinity(fmt.Sprintf("spec.placement.replicaScheduling.weightPreference.staticWeightList[%d].targetCluster", n), &weight.TargetCluster)
		}
	}
	if spec.Suspension != nil && spec.Suspension.DispatchingOnClusters != nil {
		visit("spec.suspension.dispatchingOnClusters.clusterNames", spec.Suspension.DispatchingOnClusters.ClusterNames)
	}
}
