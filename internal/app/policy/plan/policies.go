package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

// loadedPolicy is a policy from a file or from the hub.
type loadedPolicy struct {
	*engine.Policy
	// onHub is the hub's, if this one comes from a file and is an edit of it.
	onHub *engine.Policy
}

func (in *input) addPolicy(doc yaml.Document) error {
	id := engine.PolicyID(doc.Object.GetKind(), cmp.Or(doc.Object.GetNamespace(), in.opts.Namespace), doc.Object.GetName())
	doc = inNamespace(doc, id.Namespace)
	if isNew, err := in.register(id, doc); !isNew {
		return err
	}
	p, err := in.decodeGivenPolicy(doc)
	if err != nil {
		return err
	}
	in.policies[id] = p
	var problems []error
	for _, problem := range p.Invalid {
		problems = append(problems, fmt.Errorf("%s: %s: %w", doc.Source, id, problem))
	}
	return errors.Join(problems...)
}

// decodeGivenPolicy makes a file's policy newer than each of the hub's templates, even if this machine's clock is behind.
func (in *input) decodeGivenPolicy(doc yaml.Document) (*loadedPolicy, error) {
	doc = inNamespace(doc, doc.Object.GetNamespace())
	doc.Object.SetCreationTimestamp(metav1.NewTime(in.opts.Now.AddDate(1, 0, 0)))
	return decodePolicy(doc)
}

// Check returns what is wrong with one policy or quota.
func Check(doc yaml.Document) (field.ErrorList, error) {
	p, err := decodePolicy(doc)
	if err != nil {
		return nil, err
	}
	return p.Invalid, nil
}

func decodePolicy(doc yaml.Document) (*loadedPolicy, error) {
	switch version := policy.SchemeGroupVersion; doc.Object.GroupVersionKind() {
	case version.WithKind(policy.KindPropagationPolicy):
		return loadPolicy(yaml.Decode[policy.PropagationPolicy](doc))
	case version.WithKind(policy.KindClusterPropagationPolicy):
		return loadPolicy(yaml.Decode[policy.ClusterPropagationPolicy](doc))
	case version.WithKind(policy.KindOverridePolicy):
		return loadPolicy(yaml.Decode[policy.OverridePolicy](doc))
	case version.WithKind(policy.KindClusterOverridePolicy):
		return loadPolicy(yaml.Decode[policy.ClusterOverridePolicy](doc))
	case version.WithKind(policy.KindFederatedResourceQuota):
		return loadPolicy(yaml.Decode[policy.FederatedResourceQuota](doc))
	default:
		return nil, unknownKind(doc, version.String()+" "+strings.Join(engine.PolicyKinds(), ", "), engine.PolicyKinds()...)
	}
}

func loadPolicy(obj client.Object, err error) (*loadedPolicy, error) {
	if err != nil {
		return nil, err
	}
	return &loadedPolicy{Policy: engine.NewPolicy(obj)}, nil
}

// propagation returns the empty spec for a policy of another kind, or with no valid spec.
func (p *loadedPolicy) propagation() *policy.PropagationSpec {
	if p.Spec == nil || p.Spec.Propagation == nil {
		return &policy.PropagationSpec{}
	}
	return p.Spec.Propagation
}
