package kinds

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/skein/skein/internal/kube/content"
)

// fields parses the inside of a YAML flow mapping.
func fields(t *testing.T, text string) content.Fields {
	var parsed content.Fields
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &parsed), text)
	return parsed
}

// parse reads an object that is written as its kind, a space and its other fields.
func parse(t *testing.T, text string) *unstructured.Unstructured {
	kind, rest, _ := strings.Cut(text, " ")
	obj := &unstructured.Unstructured{Object: fields(t, rest)}
	obj.SetKind(kind)
	if obj.GetAPIVersion() == "" {
		obj.SetAPIVersion(apiVersionOf(kind))
	}
	return obj
}

func apiVersionOf(kind string) string {
	switch kind {
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet":
		return "apps/v1"
	case "Job", "CronJob":
		return "batch/v1"
	case "Ingress":
		return "networking.k8s.io/v1"
	case "EndpointSlice":
		return "discovery.k8s.io/v1"
	case "PodDisruptionBudget":
		return "policy/v1"
	case "HorizontalPodAutoscaler":
		return "autoscaling/v2"
	case "ClusterRole":
		return "rbac.authorization.k8s.io/v1"
	}
	return "v1"
}
