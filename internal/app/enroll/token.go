package enroll

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	year          = 365 * 24 * time.Hour
	tokenLifetime = 10 * year
	// tokenControllerWait is how long a cluster gets to fill in a token Secret. One without controllers never does.
	tokenControllerWait = 10 * time.Second
)

// token is a ServiceAccount's. expires is zero if it never does.
type token struct {
	value   string
	expires time.Time
}

func (t token) lasts() bool { return t.expires.IsZero() || time.Until(t.expires) > year }

// issueToken asks for a token of ten years. Where the server grants less than one,
// as managed clusters do, it falls back on a token Secret, which does not expire.
func (a account) issueToken(ctx context.Context, owner *corev1.ServiceAccount) (token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	if err := a.SubResource("token").Create(ctx, owner, request); err != nil {
		return token{}, fmt.Errorf("requesting a token: %w", err)
	}
	requested := token{value: request.Status.Token, expires: request.Status.ExpirationTimestamp.Time}
	if requested.lasts() {
		return requested, nil
	}

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: owner.Name + "-token"}, Type: corev1.SecretTypeServiceAccountToken}
	if err := a.put(ctx, secret, func() { metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountNameKey, owner.Name) }); err != nil {
		return token{}, err
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, tokenControllerWait, true, func(ctx context.Context) (bool, error) {
		err := a.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	})
	switch {
	case err == nil:
		return token{value: string(secret.Data[corev1.ServiceAccountTokenKey])}, nil
	case wait.Interrupted(err) && ctx.Err() == nil:
		return requested, nil
	default:
		return token{}, fmt.Errorf("waiting for the token in Secret %s: %w", secret.Name, err)
	}
}

// withToken returns the member's address and CA, with nothing of the administrator's.
func (m member) withToken(value string) *rest.Config {
	config := rest.AnonymousClientConfig(m.config)
	config.BearerToken = value
	return config
}

// accepts reports whether the member takes value for a token of owner. Any failure counts as no.
func (m member) accepts(ctx context.Context, value string, owner *corev1.ServiceAccount) bool {
	c, err := client.New(m.withToken(value), client.Options{Mapper: m.RESTMapper()})
	review := &authenticationv1.SelfSubjectReview{}
	return err == nil && c.Create(ctx, review) == nil && review.Status.UserInfo.UID == string(owner.UID)
}
