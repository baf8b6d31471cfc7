package enroll

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/pkg/kubeconfig"
)

// registration is a cluster's Secret, empty if there is none, and what it holds.
type registration struct {
	secret  *corev1.Secret
	cluster kubeconfig.Cluster
}

// eachSecret visits the hub's cluster Secrets, with the clusters in them. One that two conventions select comes twice.
func (h Hub) eachSecret(ctx context.Context, opts kubeconfig.Options, visit func(*corev1.Secret, []kubeconfig.Cluster) error) error {
	conventions, err := opts.Enabled()
	if err != nil {
		return err
	}
	for _, convention := range conventions {
		options := &client.ListOptions{Namespace: h.Namespace}
		if options.LabelSelector, options.FieldSelector, err = convention.Selectors(); err != nil {
			return err
		}
		var secrets corev1.SecretList
		if err := h.Client.List(ctx, &secrets, options); err != nil {
			return fmt.Errorf("listing the hub's Secrets: %w", err)
		}
		for _, secret := range secrets.Items {
			clusters, err := kubeconfig.Read(&secret, opts)
			if err == nil {
				err = visit(&secret, clusters)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// findSecret returns the Secret that holds the name, empty if there is none, and the credentials in it if they are usable.
func (h Hub) findSecret(ctx context.Context, name string, opts kubeconfig.Options) (*corev1.Secret, *rest.Config, error) {
	found, config := &corev1.Secret{}, (*rest.Config)(nil)
	err := h.eachSecret(ctx, opts, func(secret *corev1.Secret, clusters []kubeconfig.Cluster) error {
		switch n := slices.IndexFunc(clusters, func(c kubeconfig.Cluster) bool { return c.Name == name }); {
		case secret.Name == name && len(clusters) == 1 && clusters[0].Name == "":
			// A running watcher keeps such a Secret's cluster under its last good name.
			return fmt.Errorf("its Secret %s/%s must be corrected or deleted first: %w", h.Namespace, name, clusters[0].Err)
		case n < 0 || secret.UID == found.UID:
		case len(clusters) > 1:
			return fmt.Errorf("its Secret %s holds other clusters too; remove the key %s from it first", secret.Name, name)
		case found.Name != "":
			return fmt.Errorf("both Secret %s and Secret %s claim the name; delete one of them first", found.Name, secret.Name)
		default:
			found, config = secret, clusters[n].Config
		}
		return nil
	})
	return found, config, err
}

// secretNamed returns an empty Secret if there is none. It lists, so that leave needs no right to get Secrets.
func (h Hub) secretNamed(ctx context.Context, name string) (*corev1.Secret, error) {
	var secrets corev1.SecretList
	if err := h.Client.List(ctx, &secrets, client.InNamespace(h.Namespace), client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, fmt.Errorf("reading Secret %s/%s on the hub: %w", h.Namespace, name, err)
	}
	if len(secrets.Items) == 0 {
		return &corev1.Secret{}, nil
	}
	return &secrets.Items[0], nil
}

// otherOwner returns the tool that keeps its own record of a cluster in secret, if any does.
func otherOwner(secret *corev1.Secret) (string, error) {
	if madeByJoin(secret) {
		return "", nil
	}
	for _, owner := range []struct {
		convention kubeconfig.Convention
		tool       string
	}{{kubeconfig.ArgoCD, "Argo CD"}, {kubeconfig.ClusterAPI, "Cluster API"}, {kubeconfig.Istio, "Istio"}} {
		clusters, err := kubeconfig.Read(secret, kubeconfig.Options{Conventions: []kubeconfig.Convention{owner.convention}})
		if err != nil || len(clusters) > 0 {
			return owner.tool, err
		}
	}
	return "", nil
}

// namesOf returns the names under which the hub knows config's server.
func (h Hub) namesOf(ctx context.Context, config *rest.Config, opts kubeconfig.Options) (sets.Set[string], error) {
	names := sets.New[string]()
	return names, h.eachSecret(ctx, opts, func(_ *corev1.Secret, clusters []kubeconfig.Cluster) error {
		for _, c := range clusters {
			if sameServer(config, c.Config) {
				names.Insert(c.Name)
			}
		}
		return nil
	})
}

// earlierJoin returns what join would overwrite, and fails if the name or the Secret is in other use.
func (h Hub) earlierJoin(ctx context.Context, name string, opts kubeconfig.Options) (registration, error) {
	holder, _, err := h.findSecret(ctx, name, opts)
	if err == nil && holder.Name != "" && holder.Name != name {
		err = fmt.Errorf("the name belongs to Secret %s/%s; run skein cluster leave first, or choose another name", h.Namespace, holder.Name)
	}
	if err != nil {
		return registration{}, err
	}
	secret := &corev1.Secret{}
	if err := h.Client.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: name}, secret); err != nil {
		return registration{secret: secret}, client.IgnoreNotFound(err)
	}
	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{})
	if err == nil && (len(clusters) != 1 || clusters[0].Name != name) {
		err = fmt.Errorf("the hub's Secret %s/%s serves another purpose; choose another name", h.Namespace, name)
	}
	if err != nil {
		return registration{}, err
	}
	return registration{secret, clusters[0]}, checkNotDeleted(secret)
}

// checkNotDeleted keeps join from writing to a Secret that would go, with the new token, once its finalizers do.
func checkNotDeleted(secret *corev1.Secret) error {
	if secret.DeletionTimestamp == nil {
		return nil
	}
	return fmt.Errorf("its Secret %s/%s is still being deleted, and waits for %s; finish that with skein cluster leave, and then join",
		secret.Namespace, secret.Name, strings.Join(secret.Finalizers, ", "))
}

// sameServer reports whether config is sure to lead where the hub's stored credentials do.
func sameServer(config, stored *rest.Config) bool {
	return stored != nil && strings.TrimRight(config.Host, "/") == stored.Host && transport.SameRoute(config, stored)
}
