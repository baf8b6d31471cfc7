package live

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// readLazyPolicy asks the server for the lazy policy that a new edit of the template has been decided by. If the policy was changed just
// before the template, its event may still be on the way, and the change must then not wait for yet another edit.
func (p *pass) readLazyPolicy(ctx context.Context) error {
	status := p.decision.Status
	id, claimed := engine.PolicyOf(p.id, status)
	if !claimed || status.Basis.Spec == nil || status.Basis.Spec.ActivationPreference != policy.LazyActivation ||
		p.stored != nil && p.stored.Status.Basis.Edit == status.Basis.Edit {
		return nil
	}
	// The account may list policies, but need not be allowed to get one.
	found := &metav1.PartialObjectMetadataList{}
	found.SetGroupVersionKind(policy.SchemeGroupVersion.WithKind(id.Kind + "List"))
	if err := p.hub.GetAPIReader().List(ctx, found, client.InNamespace(id.Namespace), client.MatchingFields{"metadata.name": id.Name}); err != nil {
		return fmt.Errorf("reading %s: %w", id, err)
	}
	if len(found.Items) > 0 {
		p.update(func() { p.record.follows = engine.VersionOf(&found.Items[0]) })
	}
	return nil
}

// withFollows returns a copy of the shared template, which may be nil, with what readLazyPolicy has found.
func (r *record) withFollows(template *engine.Template) *engine.Template {
	if template == nil {
		return nil
	}
	own := *template
	own.Follows = r.follows
	return &own
}
