package policy_test

import (
	"fmt"
	"strings"
)

// Paths of fields.
const (
	value     = ".data.value"
	replicas  = ".spec.replicas"
	deletedAt = ".metadata.deletionTimestamp"
	uid       = ".metadata.uid"
	hubMark   = `.metadata.labels.skein\.dev/hub`
	image     = ".spec.template.spec.containers[0].image"
)

func only(clusters string) string {
	return "placement: {clusterAffinity: {clusterNames: [" + clusters + "]}}"
}

// propagation takes the kinds to select, and the rest of the spec.
func propagation(name, spec string, kinds ...string) string {
	var selectors []string
	for _, kind := range kinds {
		selectors = append(selectors, fmt.Sprintf("{apiVersion: %s, kind: %s}", apiVersionOf(kind), kind))
	}
	return fmt.Sprintf("apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy\nmetadata: {name: %s}\nspec: {resourceSelectors: [%s], %s}",
		name, strings.Join(selectors, ", "), spec)
}

// override is named o.
func override(rules string) string {
	return fmt.Sprintf("apiVersion: policy.karmada.io/v1alpha1\nkind: OverridePolicy\nmetadata: {name: o}\nspec: {overrideRules: [%s]}", rules)
}

func namespace(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}"
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}", name, value)
}

// quota is named q.
func quota(spec string) string {
	return "apiVersion: policy.karmada.io/v1alpha1\nkind: FederatedResourceQuota\nmetadata: {name: q}\nspec: {" + spec + "}"
}

const (
	claim       = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	jobTemplate = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: first}]}}"
)

// job takes more of its spec, with a comma at the end.
func job(name, spec string) string {
	return "apiVersion: batch/v1\nkind: Job\nmetadata: {name: " + name + "}\nspec: {" + spec + " " + jobTemplate + "}"
}

// mounting is the Deployment a, with the claim as a volume.
func mounting(replicas int) string {
	return strings.Replace(deployment("a", replicas, ""), "spec: {containers", "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers", 1)
}

// deployment takes more of its one container.
func deployment(name string, replicas int, container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: main, image: "images.example.com/shop:1", %s}]}`, name, replicas, container)
}
