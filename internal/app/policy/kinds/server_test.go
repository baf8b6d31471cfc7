package kinds

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

func TestOnAServer(t *testing.T) {
	suite.SkipIfShort(t)
	fleet := fleettest.New(t, fleettest.Options{})
	t.Run("scopes", func(t *testing.T) { testScopes(t, fleet) })
	t.Run("statuses", func(t *testing.T) { testStatuses(t, fleet) })
	t.Run("copies", func(t *testing.T) { testCopies(t, fleet) })
	t.Run("defaults", func(t *testing.T) { testDefaults(t, fleet) })
	t.Run("retain", func(t *testing.T) { testRetain(t, fleet) })
}

// validSpec returns the least that a server accepts.
func validSpec(t *testing.T, kind string) content.Fields {
	const (
		containers = `containers: [{name: a, image: a}]`
		jobSpec    = `template: {spec: {restartPolicy: Never, ` + containers + `}}`
	)
	switch kind {
	case "Pod":
		return fields(t, containers)
	case "Job":
		return fields(t, jobSpec)
	case "CronJob":
		return fields(t, `schedule: "@daily", jobTemplate: {spec: {`+jobSpec+`}}`)
	case "Service":
		return fields(t, `ports: [{port: 80}]`)
	case "Ingress":
		return fields(t, `defaultBackend: {service: {name: a, port: {number: 80}}}`)
	case "PersistentVolumeClaim":
		return fields(t, `accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}`)
	case "PodDisruptionBudget":
		return fields(t, `minAvailable: 1`)
	case "HorizontalPodAutoscaler":
		return fields(t, `maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}`)
	}
	return fields(t, `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {`+containers+`}}`)
}

func testScopes(t *testing.T, fleet *fleettest.Fleet) {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(fleet.Hub.Config()).ServerPreferredResources()
	require.NoError(t, err)
	require.NotEmpty(t, lists)
	for _, list := range lists {
		for _, served := range list.APIResources {
			clusterScoped, known := ClusterScoped(schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind).GroupKind())
			require.True(t, known && clusterScoped != served.Namespaced, served.Kind)
		}
	}
}

// A server must accept each status and return it unchanged, or it would be written for ever.
func testStatuses(t *testing.T, fleet *fleettest.Fleet) {
	server := fleet.Hub.Client()
	for name, g := range aggregations() {
		t.Run(name, func(t *testing.T) {
			template := parse(t, g.template)
			template.SetNamespace(fleet.Namespace)
			template.SetName("status-" + name)
			if template.Object["spec"] == nil {
				template.Object["spec"] = validSpec(t, template.GetKind())
			}
			require.NoError(t, server.Create(t.Context(), template))
			status, err := Aggregate(template, copiesWith(t, g.statuses...), true)
			require.NoError(t, err)
			template.Object["status"] = status
			require.NoError(t, server.Status().Update(t.Context(), template))
			require.Equal(t, status, template.Object["status"])
		})
	}
}

// What a server has filled in on a template must not keep its copy from being made, or applied again.
func testCopies(t *testing.T, fleet *fleettest.Fleet) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Service", "Pod", "PersistentVolumeClaim"} {
		t.Run(kind, func(t *testing.T) {
			template := parse(t, kind+` metadata: {namespace: default, name: copied}`)
			template.Object["spec"] = validSpec(t, kind)
			require.NoError(t, fleet.Hub.Client().Create(t.Context(), template))
			template.SetNamespace(fleet.Namespace)
			made := deliver(t, fleet, template, nil)
			require.Equal(t, made.Object["spec"], deliver(t, fleet, template, made).Object["spec"])
		})
	}
}
