package enroll

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/core/transport"
)

const (
	year = 365 * 24 * time.Hour
	// tokenControllerWait is how long a cluster gets to fill in a token Secret. One without controllers never does.
	tokenControllerWait = 10 * time.Second
)

// token is a ServiceAccount's. expires is zero if it never does.
type token struct {
	value   string
	expires time.Time
}

func (t token) lasts() bool { return t.expires.IsZero() || time.Until(t.expires) > year }

func (a account) requestToken(ctx context.Context, lifetime time.Duration) (token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	if err := a.SubResource("token").Create(ctx, a.existing, request); err != nil {
		return token{}, fmt.Errorf("requesting a token: %w", err)
	}
	return token{value: request.Status.Token, expires: request.Status.ExpirationTimestamp.Time}, nil
}

// longLivedToken returns stored if that is long-lived and works, and otherwise asks for a token of ten years.
// Where the server grants less than one, as managed clusters do, it falls back on a token Secret, which does not expire.
func (a account) longLivedToken(ctx context.Context, stored token, reachable *rest.Config) (token, error) {
	if stored.lasts() {
		if works, err := a.accepts(ctx, stored.value, reachable); works || err != nil {
			return stored, err
		}
	}
	requested, err := a.requestToken(ctx, joined.MaxLifetime)
	if err != nil || requested.lasts() {
		return requested, err
	}
	// The token controller fills a Secret in once. If the signing key has changed since, only a new Secret gets a token that works.
	for range 2 {
		secret, err := a.tokenSecret(ctx)
		if err != nil {
			return token{}, err
		}
		value := string(secret.Data[corev1.ServiceAccountTokenKey])
		if value == "" {
			break
		}
		if works, err := a.accepts(ctx, value, reachable); works || err != nil {
			return token{value: value}, err
		}
		if err := a.Delete(ctx, secret, client.Preconditions{UID: &secret.UID}); client.IgnoreNotFound(err) != nil {
			return token{}, fmt.Errorf("deleting Secret %s, whose token no longer works: %w", secret.Name, err)
		}
		a.say("Deleted Secret %s/%s on the member, since its token no longer works.", secret.Namespace, secret.Name)
	}
	return requested, nil
}

// tokenSecret makes the account's token Secret, and gives the member's controller time to fill it in.
func (a account) tokenSecret(ctx context.Context) (*corev1.Secret, error) {
	name := a.existing.Name
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: name + "-token"}, Type: corev1.SecretTypeServiceAccountToken}
	if err := a.put(ctx, secret, func() { metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountNameKey, name) }); err != nil {
		return nil, err
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, tokenControllerWait, true, func(ctx context.Context) (bool, error) {
		err := a.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	})
	if err != nil && (!wait.Interrupted(err) || ctx.Err() != nil) {
		return nil, fmt.Errorf("waiting for the token in Secret %s: %w", secret.Name, err)
	}
	return secret, nil
}

// accepts reports whether the member takes value for a token of the account. The administrator asks, since a gateway may not pass the token on.
// If the administrator may not ask, the token is tried at reachable.
func (a account) accepts(ctx context.Context, value string, reachable *rest.Config) (bool, error) {
	if !a.issued(value) {
		return false, nil
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: value}}
	err := a.Create(ctx, review)
	if apierrors.IsForbidden(err) {
		err = try(ctx, reachable, value)
		review.Status.Authenticated = err == nil
	}
	if err != nil && !errors.Is(err, transport.ErrRefused) {
		return false, fmt.Errorf("asking the member whether the account's token works: %w", err)
	}
	return review.Status.Authenticated, nil
}

// issued reports whether value names the account's UID. That identifies a member with no token sent to it, and works with a revoked one.
func (a account) issued(value string) bool {
	claimed, ok := joined.AccountOf(value)
	return ok && a.existing != nil && claimed.UID == a.existing.UID
}
