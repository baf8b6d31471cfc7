package deploy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// assertDenied takes requests of the form "VERB RESOURCE.GROUP [NAMESPACE]".
func assertDenied(t *testing.T, namespace, account string, requests ...string) {
	t.Helper()
	get(t, fleet.Hub, &corev1.ServiceAccount{ObjectMeta: named(namespace, account)})
	for _, request := range requests {
		words := append(strings.Fields(request), metav1.NamespaceAll)
		resource := schema.ParseGroupResource(words[1])
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + namespace + ":" + account,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: words[0], Group: resource.Group, Resource: resource.Resource, Namespace: words[2]},
		}}
		create(t, fleet.Hub, review)
		assert.False(t, review.Status.Allowed, "%s may %s", account, request)
	}
}

func TestAccountsGetOnlyWhatTheValuesNeed(t *testing.T) {
	t.Parallel()
	assertDenied(t, home, "skein-yes-hub", "get secrets default", "update secrets "+home, "list services", "update deployments.apps default",
		"create roles.rbac.authorization.k8s.io "+home, "create customresourcedefinitions.apiextensions.k8s.io", "update leases.coordination.k8s.io "+home)
	assertDenied(t, home, "skein-yes-sync", "get secrets "+home, "list configmaps default", "update configmaps "+exported,
		"create serviceaccounts "+imported, "list poddisruptionbudgets.policy "+exported)
	assertDenied(t, home, "skein-yes-projection", "get secrets "+home, "update secrets "+datasources, "update customresourceprojections.crisp.kubecrisp.io")
}

func TestPodsAreRestrictedAndReadOnly(t *testing.T) {
	t.Parallel()
	create(t, fleet.Hub, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
	var deployments appsv1.DeploymentList
	require.NoError(t, fleet.Hub.Client().List(t.Context(), &deployments, client.InNamespace(home)))
	require.Len(t, deployments.Items, 3)
	for _, deployment := range deployments.Items {
		admit := func() error {
			return fleet.Hub.Client().Create(t.Context(), &corev1.Pod{ObjectMeta: named("restricted", deployment.Name), Spec: deployment.Spec.Template.Spec}, client.DryRunAll)
		}
		require.NoError(t, admit())
		container := &deployment.Spec.Template.Spec.Containers[0]
		assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
		container.SecurityContext = nil
		require.ErrorContains(t, admit(), "violates PodSecurity", "the server must be enforcing the level")
	}
}
