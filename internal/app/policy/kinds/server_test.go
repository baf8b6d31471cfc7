package kinds

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/fleettest"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), obj))
	return obj
}

func TestServerAcceptsCopiesAndStatuses(t *testing.T) {
	fleet := fleettest.New(t, fleettest.Options{})
	server := fleet.Hub.Client()
	t.Run("scopes", func(t *testing.T) {
		lists, err := discovery.NewDiscoveryClientForConfigOrDie(fleet.Hub.Config()).ServerPreferredResources()
		require.NoError(t, err)
		require.NotEmpty(t, lists)
		for _, list := range lists {
			for _, served := range list.APIResources {
				clusterScoped, known := ClusterScoped(schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind).GroupKind())
				require.True(t, known && clusterScoped != served.Namespaced, served.Kind)
			}
		}
	})
	const (
		aJob  = `apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}`
		pods  = `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`
		start = `startTime: "2026-01-01T00:00:00Z", `
	)
	for name, c := range map[string]struct{ object, status string }{
		"complete": {aJob, start + `succeeded: 1, completionTime: "2026-01-02T00:00:00Z", conditions: [{type: Complete, status: "True"}]`},
		"failed":   {aJob, start + `active: 1, failed: 1, conditions: [{type: Failed, status: "True"}]`},
		"deploy":   {`apiVersion: apps/v1, kind: Deployment, ` + pods, `replicas: 1`},
		"stateful": {`apiVersion: apps/v1, kind: StatefulSet, ` + pods, `replicas: 1`},
		"daemon":   {`apiVersion: apps/v1, kind: DaemonSet, ` + pods, `numberReady: 1`},
		"service":  {`apiVersion: v1, kind: Service, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}`, `loadBalancer: {ingress: [{ip: 192.0.2.1}]}`},
		"pod":      {`apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}`, `phase: Running`},
		"claim":    {`apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, `phase: Bound`},
	} {
		t.Run(name, func(t *testing.T) {
			template := parse(t, c.object+", metadata: {namespace: default, name: "+name+"}")
			require.NoError(t, server.Create(t.Context(), template))
			report := parse(t, "kind: Copy, status: {"+c.status+"}")
			status, err := Aggregate(template, []*unstructured.Unstructured{report, report}, true)
			require.NoError(t, err)
			template.Object["status"] = status
			require.NoError(t, server.Status().Update(t.Context(), template))
			require.Equal(t, status, template.Object["status"])

			apply := func(live *unstructured.Unstructured) *unstructured.Unstructured {
				desired := Strip(template)
				desired.SetNamespace(fleet.Namespace)
				// Within one server, the template holds its node port.
				for _, port := range read(desired).at("spec", "ports").items() {
					drop(port.object(), "nodePort")
				}
				Retain(desired, live)
				require.NoError(t, server.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(desired), client.FieldOwner("skein"), client.ForceOwnership))
				return desired
			}
			live := apply(nil)
			require.NotEmpty(t, live.GetUID())
			require.Equal(t, live.Object["spec"], apply(live).Object["spec"])
		})
	}
}
