package enroll

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/link"
	"github.com/skein/skein/pkg/kubeconfig"
)

// findSecret returns the Secret that holds the name, empty if there is none, and the credentials in it if they are usable.
func (h Hub) findSecret(ctx context.Context, name string, opts kubeconfig.Options) (*corev1.Secret, *rest.Config, error) {
	conventions, err := opts.Enabled()
	if err != nil {
		return nil, nil, err
	}
	found, config := &corev1.Secret{}, (*rest.Config)(nil)
	for _, convention := range conventions {
		options := &client.ListOptions{Namespace: h.Namespace}
		if options.LabelSelector, options.FieldSelector, err = convention.Selectors(); err != nil {
			return nil, nil, err
		}
		var secrets corev1.SecretList
		if err := h.Client.List(ctx, &secrets, options); err != nil {
			return nil, nil, fmt.Errorf("listing the hub's Secrets: %w", err)
		}
		for _, secret := range secrets.Items {
			clusters, err := kubeconfig.Read(&secret, opts)
			n := slices.IndexFunc(clusters, func(c kubeconfig.Cluster) bool { return c.Name == name })
			switch {
			case err != nil:
				return nil, nil, err
			case secret.Name == name && len(clusters) == 1 && clusters[0].Name == "":
				// A running watcher keeps such a Secret's cluster under its last good name.
				return nil, nil, fmt.Errorf("its Secret %s/%s must be corrected or deleted first: %w", h.Namespace, name, clusters[0].Err)
			case n < 0 || secret.UID == found.UID:
			case len(clusters) > 1:
				return nil, nil, fmt.Errorf("its Secret %s holds other clusters too; remove the key %s from it first", secret.Name, name)
			case found.Name != "":
				return nil, nil, fmt.Errorf("both Secret %s and Secret %s claim the name; delete one of them first", found.Name, secret.Name)
			default:
				found, config = &secret, clusters[n].Config
			}
		}
	}
	return found, config, nil
}

// sameServer reports whether config is sure to lead where the hub's stored credentials do.
func sameServer(config, stored *rest.Config) bool {
	return stored != nil && strings.TrimRight(config.Host, "/") == stored.Host && link.SameRoute(config, stored)
}
