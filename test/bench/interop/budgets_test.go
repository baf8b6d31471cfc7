package interop

import (
	"context"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

// location is a namespace of one cluster.
type location struct {
	cluster   *fleettest.Cluster
	namespace string
}

// budgets returns what is there, by name.
func (p location) budgets(ctx context.Context, t require.TestingT) map[string]policyv1.PodDisruptionBudget {
	var list policyv1.PodDisruptionBudgetList
	require.NoError(t, p.cluster.Client().List(ctx, &list, client.InNamespace(p.namespace)))
	byName := map[string]policyv1.PodDisruptionBudget{}
	for _, budget := range list.Items {
		byName[budget.Name] = budget
	}
	return byName
}

func (m *member) create(name string) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: m.sources.namespace, Name: name,
			Labels:          map[string]string{fleetLabel: m.fleet.name, "tier": "web"},
			Annotations:     map[string]string{"example.com/team": "payments"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: name, UID: "only-known-here"}},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		},
	}
	require.NoError(m.fleet.t, m.Client().Create(m.fleet.t.Context(), budget))
	return budget
}

// update changes the spec and an annotation, and drops a label. It fails if a syncer has written to the source.
func (m *member) update(budget *policyv1.PodDisruptionBudget) {
	budget.Spec.MinAvailable.IntVal++
	budget.Annotations["example.com/revision"] = budget.ResourceVersion
	delete(budget.Labels, "tier")
	require.NoError(m.fleet.t, m.Client().Update(m.fleet.t.Context(), budget))
}

func (m *member) updateStatus(budget *policyv1.PodDisruptionBudget) {
	budget.Status.ExpectedPods += 3
	budget.Status.CurrentHealthy += 2
	require.NoError(m.fleet.t, m.Client().Status().Update(m.fleet.t.Context(), budget))
}

func (m *member) delete(budget *policyv1.PodDisruptionBudget) {
	require.NoError(m.fleet.t, m.Client().Delete(m.fleet.t.Context(), budget))
}

// withoutServerFields leaves what a syncer has sent.
func withoutServerFields(budget policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudget {
	budget.Namespace, budget.UID, budget.ResourceVersion, budget.Generation = "", "", "", 0
	budget.CreationTimestamp, budget.ManagedFields = metav1.Time{}, nil
	return budget
}
