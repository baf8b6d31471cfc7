package enroll

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/joined"
)

// shortToken lets the account renew its own token, revokes the tokens that may outlast lifetime, and returns a new one.
func (a *account) shortToken(ctx context.Context, lifetime time.Duration) (token, error) {
	rule := rbacv1.PolicyRule{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{a.key().Name}}
	if _, err := a.grantRules(ctx, renewalRole, a.namespace, []rbacv1.PolicyRule{rule}); err != nil {
		return token{}, err
	}
	if err := a.prune(ctx, []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Secret")}, nil); err != nil {
		return token{}, err
	}
	change := a.recordLifetime
	if a.hasLongerTokens(lifetime) {
		change = a.recreate
	}
	if err := change(ctx, lifetime); err != nil {
		return token{}, err
	}
	return a.requestToken(ctx, lifetime)
}

// endRenewal prepares the account for a long token.
func (a *account) endRenewal(ctx context.Context) error {
	if err := a.recordLifetime(ctx, 0); err != nil {
		return err
	}
	return a.prune(ctx, namespacedRBACKinds(), func(obj client.Object) bool { return obj.GetName() != a.rbacName(renewalRole) })
}

// hasLongerTokens goes by the ServiceAccount's own annotation, since the hub's Secret may have been lost or restored.
func (a account) hasLongerTokens(lifetime time.Duration) bool {
	if a.existing == nil {
		return false
	}
	recorded, err := joined.Lifetime(a.existing)
	return err != nil || recorded == 0 || recorded > lifetime
}

// recordLifetime must come before a token of that lifetime is issued. 0 stands for a long one.
func (a *account) recordLifetime(ctx context.Context, lifetime time.Duration) error {
	return a.annotate(ctx, joined.LifetimeAnnotation, formatLifetime(lifetime))
}

// annotate deletes the ServiceAccount's annotation if value is empty.
func (a *account) annotate(ctx context.Context, key, value string) error {
	before := a.existing.DeepCopy()
	if before.Annotations[key] == value {
		return nil
	}
	setAnnotation(&a.existing.ObjectMeta, key, value)
	if err := a.Patch(ctx, a.existing, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("writing ServiceAccount %s: %w", a.key(), err)
	}
	return nil
}

// recreate gives the ServiceAccount a new UID, which is the only way to revoke a requested token. Bindings go by its name, and stay.
func (a *account) recreate(ctx context.Context, lifetime time.Duration) error {
	ctx = context.WithoutCancel(ctx) // An interrupt must not come between the two requests.
	old, next := a.existing, a.existing.DeepCopy()
	if err := a.Delete(ctx, old, client.Preconditions{UID: &old.UID}); err != nil {
		return fmt.Errorf("deleting ServiceAccount %s to revoke its tokens: %w", a.key(), err)
	}
	next.ObjectMeta = metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name, Labels: old.Labels, Annotations: old.Annotations, OwnerReferences: old.OwnerReferences}
	setAnnotation(&next.ObjectMeta, joined.LifetimeAnnotation, formatLifetime(lifetime))
	if err := a.Create(ctx, next); err != nil {
		return fmt.Errorf("making ServiceAccount %s again, so the next join must be given its roles: %w", a.key(), err)
	}
	a.existing = next
	a.say("Made ServiceAccount %s again, which revokes its earlier tokens.", a.key())
	return nil
}

// formatLifetime is empty for a long token.
func formatLifetime(lifetime time.Duration) string {
	if lifetime == 0 {
		return ""
	}
	return lifetime.String()
}

// setAnnotation deletes the annotation if value is empty.
func setAnnotation(meta *metav1.ObjectMeta, key, value string) {
	if metav1.SetMetaDataAnnotation(meta, key, value); value == "" {
		delete(meta.Annotations, key)
	}
}
