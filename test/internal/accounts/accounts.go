// Package accounts lets a test act as a ServiceAccount.
package accounts

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Config requests a token for an existing ServiceAccount, and returns a copy of route with that token as its only credential.
func Config(ctx context.Context, admin client.Client, route *rest.Config, namespace, name string) (*rest.Config, error) {
	account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, &authenticationv1.TokenRequest{}
	if err := admin.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(route)
	config.BearerToken = request.Status.Token
	return config, nil
}
