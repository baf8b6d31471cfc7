package live

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// checkLazyPolicies fails while a new template or edit would be decided on with an outdated lazy policy. The policy's event may still be on
// the way, and its change would then wait for yet another edit.
func (p *pass) checkLazyPolicies(ctx context.Context) error {
	var cached map[engine.ID]string
	p.update(func() {
		if template, _ := p.templateOf(p.record); template != nil {
			cached = p.state.LazyPolicies(template.Unstructured)
		}
	})
	for id, version := range cached {
		found := &metav1.PartialObjectMetadataList{}
		if err := p.listPolicy(ctx, id, found); err != nil {
			return err
		}
		if len(found.Items) == 0 || engine.VersionOf(&found.Items[0]) == version {
			continue
		}
		whole := &unstructured.UnstructuredList{}
		if err := p.listPolicy(ctx, id, whole); err != nil {
			return err
		}
		if len(whole.Items) > 0 && decodes(&whole.Items[0]) {
			return fmt.Errorf("the cache has yet to show the last change of %s", id)
		}
	}
	return nil
}

// listPolicy reads one policy from the server. The account may list policies, but need not be allowed to get one.
func (p *pass) listPolicy(ctx context.Context, id engine.ID, into client.ObjectList) error {
	into.GetObjectKind().SetGroupVersionKind(policy.SchemeGroupVersion.WithKind(id.Kind + "List"))
	if err := p.hub.GetAPIReader().List(ctx, into, client.InNamespace(id.Namespace), client.MatchingFields{"metadata.name": id.Name}); err != nil {
		return fmt.Errorf("reading %s: %w", id, err)
	}
	return nil
}

// decodes reports whether a policy can reach the cache. If not, its last readable state stays in effect.
func decodes(stored *unstructured.Unstructured) bool {
	encoded, err := stored.MarshalJSON()
	return err == nil && json.Unmarshal(encoded, &policy.PropagationPolicy{}) == nil
}

// confirmWait reads from the server a template that has begun to wait for an edit, since an earlier edit's event may still be on the way.
func (p *pass) confirmWait(ctx context.Context) error {
	if !p.decision.NeedsConfirmation() {
		return nil
	}
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(p.gvk)
	if err := p.hub.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(p.template), found); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.update(func() { p.decision.ConfirmWait(found) })
	return nil
}
