package enroll

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/joined"
)

// allowRenewal lets the account request its own tokens.
func (a account) allowRenewal(ctx context.Context) error {
	rule := rbacv1.PolicyRule{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{a.key().Name}}
	_, err := a.grantRules(ctx, renewalRole, a.namespace, []rbacv1.PolicyRule{rule})
	return err
}

// shortToken revokes the tokens that may outlast lifetime, and returns a new one.
func (a *account) shortToken(ctx context.Context, lifetime time.Duration) (token, error) {
	change := a.recordLifetime
	if a.hasLongerTokens(lifetime) {
		change = a.recreate
	}
	if err := change(ctx, lifetime); err != nil {
		return token{}, err
	}
	return a.requestToken(ctx, lifetime)
}

// pruneUnused deletes what only the other kind of token needs. The hub must have the new token first.
func (a account) pruneUnused(ctx context.Context, lifetime time.Duration) error {
	if lifetime != 0 {
		return a.prune(ctx, []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Secret")}, nil)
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

// successor returns the ServiceAccount that recreate makes.
func (a account) successor(lifetime time.Duration) *corev1.ServiceAccount {
	next := a.existing.DeepCopy()
	next.ObjectMeta = metav1.ObjectMeta{Namespace: next.Namespace, Name: next.Name, Labels: next.Labels, Annotations: next.Annotations, OwnerReferences: next.OwnerReferences}
	setAnnotation(&next.ObjectMeta, joined.LifetimeAnnotation, formatLifetime(lifetime))
	return next
}

// tryRecreate has the member check both requests in a dry run, so that no account is deleted that cannot be made again.
func (a account) tryRecreate(ctx context.Context, lifetime time.Duration) error {
	if len(a.existing.Finalizers) > 0 {
		return fmt.Errorf("remove its finalizers first: %s", strings.Join(a.existing.Finalizers, ", "))
	}
	return errors.Join(a.Delete(ctx, a.existing.DeepCopy(), client.DryRunAll), client.IgnoreAlreadyExists(a.Create(ctx, a.successor(lifetime), client.DryRunAll)))
}

// recreate gives the ServiceAccount a new UID, which is the only way to revoke a requested token. Bindings go by its name, and stay.
func (a *account) recreate(ctx context.Context, lifetime time.Duration) error {
	old, next := a.existing, a.successor(lifetime)
	if err := a.Delete(ctx, old, client.Preconditions{UID: &old.UID}); err != nil {
		return fmt.Errorf("deleting ServiceAccount %s to revoke its tokens: %w", a.key(), err)
	}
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
