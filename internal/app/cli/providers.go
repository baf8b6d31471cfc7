package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
)

// providerFlags say where clusters come from, besides the hub's Secrets.
type providerFlags struct {
	kubeconfigs []string
	profiles    providers.ClusterProfileOptions
}

func (p *providerFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&p.kubeconfigs, "cluster-kubeconfig", nil, "a kubeconfig file, or a folder of them, of which each context is a cluster; may be repeated")
	flags.StringVar(&p.profiles.ProviderFile, "clusterprofile-provider-file", "", "take clusters from the hub's ClusterProfiles, with the credential plugins that this file names")
	flags.StringSliceVar(&p.profiles.Namespaces, "clusterprofile-namespaces", nil, "where the ClusterProfiles are (default: --cluster-namespace)")
}

// providers returns the files first, so they win a name over a ClusterProfile. namespace is that of the cluster Secrets.
func (p *providerFlags) providers(hub *rest.Config, namespace string) (all []multicluster.Provider, err error) {
	if slices.Contains(p.kubeconfigs, "") {
		return nil, errors.New("--cluster-kubeconfig: the path is empty")
	}
	if len(p.kubeconfigs) > 0 {
		all = append(all, providers.Kubeconfig(p.kubeconfigs...))
	}
	profiles := p.profiles
	switch {
	case profiles.ProviderFile == "" && len(profiles.Namespaces) > 0:
		return nil, errors.New("--clusterprofile-namespaces has no effect without --clusterprofile-provider-file")
	case profiles.ProviderFile == "":
		return all, nil
	case len(profiles.Namespaces) == 0:
		profiles.Namespaces = []string{namespace}
	}
	for _, name := range profiles.Namespaces {
		if err := checkNamespace("--clusterprofile-namespaces", name); err != nil {
			return nil, err
		}
	}
	return append(all, providers.ClusterProfile(rest.CopyConfig(hub), profiles)), nil
}

// providedElsewhere returns the KubernetesClusters of the clusters that skein hub has from providers, and that watcher lacks.
// It returns none if the hub has no such kind, or does not let the caller list it.
func providedElsewhere(ctx context.Context, hub client.Reader, watcher *multicluster.Watcher, namespace string) ([]v1alpha1.KubernetesCluster, error) {
	var records v1alpha1.KubernetesClusterList
	if err := hub.List(ctx, &records); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing the KubernetesClusters: %w", err)
	}
	return slices.DeleteFunc(records.Items, func(record v1alpha1.KubernetesCluster) bool {
		_, absent := watcher.ClusterStatus(record.Name)
		return absent == nil || !record.Status.FromProvider() || record.Status.ClusterNamespace != namespace
	}), nil
}
