package compat_test

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/hub"
)

// adminFile stands for the path of the kubeconfig that join was given.
const adminFile = "/etc/skein/member.kubeconfig"

// joined returns the hub's Secrets, pointed at the test's server, and the administrator that they name.
func joined(t *testing.T, r release) ([]*object, enroll.Admin) {
	path, err := hub.WriteKubeconfig(t.TempDir(), servers.Hub.Config())
	require.NoError(t, err)
	secrets := r.objects("join-hub.yaml")
	for _, secret := range secrets {
		clusters, err := kubeconfig.Read(decode[*corev1.Secret](t, secret), kubeconfig.Options{})
		require.NoError(t, err)
		require.Len(t, clusters, 1)
		require.NoError(t, clusters[0].Err)
		config := rest.AnonymousClientConfig(servers.Hub.Config())
		config.BearerToken = clusters[0].Config.BearerToken
		file, err := kubeconfig.FromRESTConfig(clusters[0].Name, config)
		require.NoError(t, err)
		data, err := clientcmd.Write(*file)
		require.NoError(t, err)
		require.NoError(t, unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString(data), "data", "kubeconfig"))

		annotations := secret.GetAnnotations()
		for key, value := range annotations {
			annotations[key] = strings.ReplaceAll(value, adminFile, path)
		}
		secret.SetAnnotations(annotations)
	}
	return secrets, enroll.Admin{Config: servers.Hub.Config(), File: path, Context: "hub"}
}

func enrolment(t *testing.T) enroll.Hub {
	return enroll.Hub{Client: servers.Hub.Client(), Namespace: servers.Namespace, Say: t.Logf}
}

func TestLeaveRemovesAllThatJoinMade(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		secrets, admin := joined(t, r)
		made := restore(t, slices.Concat(secrets, r.objects("resources.yaml", "KubernetesCluster"), r.objects("join-members.yaml"))...)
		load := func(file, context string) (enroll.Admin, error) {
			require.Equal(t, []string{admin.File, admin.Context}, []string{file, context})
			return admin, nil
		}
		for _, secret := range secrets {
			require.NoError(t, enrolment(t).Leave(t.Context(), enroll.LeaveOptions{Name: secret.GetName(), Load: load}))
		}
		awaitGone(t, made...)
	})
}

func TestJoiningAgainKeepsTheAccounts(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		secrets, admin := joined(t, r)
		restore(t, slices.Concat(secrets, r.objects("resources.yaml", "KubernetesCluster"), r.objects("join-members.yaml", "ClusterRole"))...)
		accounts := restore(t, r.objects("join-members.yaml", "ServiceAccount", "ClusterRoleBinding", "RoleBinding")...)
		for _, secret := range secrets {
			require.NoError(t, enrolment(t).Join(t.Context(), enroll.JoinOptions{Name: secret.GetName(), Admin: admin}))
		}
		requireUntouched(t, accounts...)
		require.Len(t, list(t, servers.Hub, "v1", "ServiceAccount"), len(secrets))
	})
}

func TestAnotherHubLeavesTheAccountsAlone(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		secrets, admin := joined(t, r)
		made := restore(t, r.objects("join-members.yaml")...)
		other := enrolment(t)
		other.Namespace = "another-hub"
		for _, secret := range secrets {
			name, annotations := secret.GetName(), secret.GetAnnotations()
			leaving := enroll.LeaveOptions{Name: name, Admin: &admin, AccountNamespace: annotations["skein.dev/account-namespace"]}
			require.NoError(t, other.Join(t.Context(), enroll.JoinOptions{Name: name, Admin: admin, AccountNamespace: leaving.AccountNamespace}))
			require.NoError(t, other.Leave(t.Context(), leaving))
			require.ErrorContains(t, other.Leave(t.Context(), leaving), "belongs to another hub")
		}
		requireUntouched(t, made...)

		// Once its Secret is gone, the hub that made an account must identify itself.
		for _, secret := range secrets {
			annotations := secret.GetAnnotations()
			require.NoError(t, enrolment(t).Leave(t.Context(), enroll.LeaveOptions{
				Name: secret.GetName(), Admin: &admin, AccountNamespace: annotations["skein.dev/account-namespace"],
				JoinedBy: cmp.Or(annotations["skein.dev/joined-by"], "none"),
			}))
		}
		awaitGone(t, made...)
	})
}
