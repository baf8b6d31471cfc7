package renewal

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/pkg/kubeconfig"
)

const requestTimeout = 30 * time.Second

// requestToken asks with the Secret's credentials, on a connection of its own. The watcher's connection may still have
// earlier credentials, with which the Secret's writer could get the token of any account that those have power over.
func requestToken(ctx context.Context, c kubeconfig.Cluster, account joined.Account, lifetime time.Duration) (string, error) {
	pool, err := transport.NewPool(ctx, c.Config)
	if err != nil {
		return "", err
	}
	defer pool.Close(nil)
	config, err := transport.New(c.Name, pool, requestTimeout, func() {}).Config(c.Config)
	if err != nil {
		return "", err
	}
	member, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	request, err = member.ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the member for a token: %w", err)
	}
	return request.Status.Token, nil
}

// try probes the member with c's credentials.
func try(ctx context.Context, c kubeconfig.Cluster) error {
	pool, err := transport.NewPool(ctx, c.Config)
	if err != nil {
		return err
	}
	defer pool.Close(nil)
	return pool.Probe(ctx, requestTimeout)
}
