package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAppsOfDifferentClustersShareNoIdentifyingValue(t *testing.T) {
	seen := map[string]bool{}
	for _, namespace := range []string{"different-0", "different-1", "different-10"} {
		for number := range 50 {
			app := NewApp(namespace, number)
			deployment := app.deployment()
			container := deployment.Spec.Template.Spec.Containers[0]
			values := []string{
				deployment.Name, deployment.Spec.Template.Annotations["checksum/config"],
				container.Image, container.Env[0].Value, container.Env[1].Value,
			}
			for _, p := range app.pods {
				status := app.podStatus(p, deployment.CreationTimestamp)
				values = append(values, app.pod(p, "owner").Name, status.PodIP, status.ContainerStatuses[0].ContainerID)
			}
			for _, value := range values {
				require.False(t, seen[value], "%q appears twice", value)
				seen[value] = true
			}
		}
	}
}

func TestAnAppIsTheSameInEveryRun(t *testing.T) {
	require.Equal(t, NewApp("shop", 7), NewApp("shop", 7))
}
