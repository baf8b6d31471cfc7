package compat_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/kubeconfig"
)

// sampleToken stands for every credential in the samples.
const sampleToken = "sample-token"

// Each sample's cluster is named after its convention.
func TestClusterSecretsAreFoundAndRead(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, obj := range restore(t, r.objects("secrets.yaml")...) {
			secret := decode[*corev1.Secret](t, obj)
			clusters, err := kubeconfig.Read(secret, kubeconfig.Options{Conventions: kubeconfig.Conventions()})
			require.NoError(t, err)
			require.Len(t, clusters, 1, secret.Name)
			cluster := clusters[0]
			require.NoError(t, cluster.Err)
			require.Equal(t, "https://"+cluster.Name+".example.com", cluster.Config.Host)
			require.Equal(t, sampleToken, cluster.Config.BearerToken)
			require.Equal(t, []string{"orders", "shop"}, cluster.Namespaces)
			_, err = cert.ParseCertsPEM(cluster.Config.CAData)
			require.NoError(t, err)

			selection := &client.ListOptions{Namespace: secret.Namespace}
			selection.LabelSelector, selection.FieldSelector, err = kubeconfig.Convention(cluster.Name).Selectors()
			require.NoError(t, err)
			var found corev1.SecretList
			require.NoError(t, servers.Hub.Client().List(t.Context(), &found, selection))
			require.Len(t, found.Items, 1)
			require.Equal(t, secret.UID, found.Items[0].UID)
		}
	})
}

func TestEveryConventionHasASample(t *testing.T) {
	var sampled []kubeconfig.Convention
	for _, r := range releases(t) {
		for _, obj := range r.objects("secrets.yaml") {
			clusters, err := kubeconfig.Read(decode[*corev1.Secret](t, obj), kubeconfig.Options{Conventions: kubeconfig.Conventions()})
			require.NoError(t, err)
			for _, cluster := range clusters {
				sampled = append(sampled, kubeconfig.Convention(cluster.Name))
			}
		}
	}
	require.Subset(t, sampled, kubeconfig.Conventions(), "see docs/compatibility.md")
}
