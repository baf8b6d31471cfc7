package projection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/await"
)

const managedBy = "app.kubernetes.io/managed-by"

// awaitRegistration waits until the group's APIService is as the shared server wants it, with these owners.
func (r *fixture) awaitRegistration(owners ...projection) (service *registrationv1.APIService) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		service = r.apiService("$group")
		require.NoError(c, r.refresh(service))
		assert.Equal(c, "skein", service.Labels[managedBy])
		require.NotNil(c, service.Spec.Service)
		assert.Equal(c, home+"/"+account, service.Spec.Service.Namespace+"/"+service.Spec.Service.Name)
		assert.Equal(c, []int32{1000, 15}, []int32{service.Spec.GroupPriorityMinimum, service.Spec.VersionPriority})
		assert.NotEmpty(c, service.Spec.CABundle)
		assert.False(c, service.Spec.InsecureSkipTLSVerify)

		var want, got []types.UID
		for _, owner := range owners {
			want = append(want, owner.GetUID())
		}
		for _, owner := range service.OwnerReferences {
			got = append(got, owner.UID)
		}
		assert.ElementsMatch(c, want, got)
	})
	return service
}

func TestAPIServiceLastsAsLongAsItsProjections(t *testing.T) {
	r := newParallelFixture(t)
	orders := r.serveOrders()
	service := r.awaitRegistration(orders)

	drift := `{"spec": {"versionPriority": 1, "caBundle": null, "insecureSkipTLSVerify": true}}`
	require.NoError(t, fleet.Hub.Client().Patch(t.Context(), service, client.RawPatch(types.MergePatchType, []byte(drift))))
	r.delete(r.awaitRegistration(orders))
	service = r.awaitRegistration(orders)

	broken := r.project("invoices", as("invoices"), "mapping: {name: null}")
	r.awaitRegistration(orders, broken)
	orders.delete()
	assert.Equal(t, service.UID, r.awaitRegistration(broken).UID)
	broken.delete()
	r.awaitGone(service)
}

func TestAnothersAPIServiceIsNeverTaken(t *testing.T) {
	t.Parallel()
	for name, other := range map[string]string{
		"a CRD's": crd("$group", "{type: object}"),
		"another server's": `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$group, labels: {` + managedBy + `: kube-crisp}},
			spec: {group: $group, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $ns, name: absent}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newParallelFixture(t)
			existing := r.applyWithCleanup(other)
			before, after := r.apiService("$group"), r.apiService("$group")
			await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.refresh(before)) })

			p := r.project("invoices", as("invoices")).await("Registered", "False GroupAlreadyServed").await("Ready", "False NotRegistered")
			p.awaitEvents("Warning GroupAlreadyServed")
			p.delete()
			r.resync()
			require.NoError(t, r.refresh(after))
			after.Status, after.ResourceVersion, after.ManagedFields = before.Status, before.ResourceVersion, before.ManagedFields
			assert.Equal(t, before, after)

			p = r.project("invoices", as("invoices")).await("Registered", "False GroupAlreadyServed")
			r.delete(existing)
			p.await("Registered", "True Routed").await("Ready", "True Serving")
			r.awaitRegistration(p)
		})
	}
}

func TestGroupOutsideTheSuffixesIsNotServed(t *testing.T) {
	r := newParallelFixture(t)
	// It ends in the allowed suffix, but not after a dot. A server with other flags has registered it.
	const group = "$ns.notexample.com"
	r.applyWithCleanup(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.` + group + `, labels: {` + managedBy + `: skein}},
		spec: {group: ` + group + `, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: ` + home + `, name: ` + account + `}}}`)

	r.project("orders", "resource: {group: "+group+"}").await("Ready", "False GroupNotAllowed").awaitEvents("Warning GroupNotAllowed")
	r.awaitGone(r.apiService(group))
	assert.NotRegexp(t, "^200", get(t, shared.direct(r.admin), r.expand("/apis/"+group+"/v1/orders")))
}

func TestUnroutedGroupSaysWhy(t *testing.T) {
	r := newFixture(t)
	p := r.serveOrders()
	service := r.read("{apiVersion: v1, kind: Service, metadata: {namespace: " + home + ", name: " + account + "}, spec: {type: ExternalName, externalName: localhost}}")

	r.delete(service)
	p.await("Registered", "False NotRouted: .*"+account).await("Ready", "False NotRegistered")
	require.NoError(t, fleet.Hub.Client().Create(t.Context(), service))
	p.await("Registered", "True Routed").await("Ready", "True Serving")
	p.awaitEvents("Normal Serving", "Warning NotRouted", "Normal Serving")
}
