package engine_test

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// start is the time at which each test begins.
func start() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

// doc is a manifest.
type doc map[string]any

// with merges in the fields of a YAML flow mapping, given without its braces. A null removes a field.
func (d doc) with(fields ...string) doc {
	merged := runtime.DeepCopyJSON(d)
	for _, text := range fields {
		var patch map[string]any
		data, err := yaml.YAMLToJSONStrict([]byte("{" + text + "}"))
		if err == nil {
			err = json.Unmarshal(data, &patch)
		}
		if err != nil {
			panic(fmt.Sprintf("%s: %v", text, err))
		}
		merge(merged, patch)
	}
	return merged
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		old, wasMap := into[key].(map[string]any)
		switch fields, isMap := value.(map[string]any); {
		case value == nil:
			delete(into, key)
		case wasMap && isMap:
			merge(old, fields)
		default:
			into[key] = value
		}
	}
}

func (d doc) spec(fields ...string) doc {
	for _, text := range fields {
		d = d.with("spec: {" + text + "}")
	}
	return d
}

func (d doc) meta(fields string) doc { return d.with("metadata: {" + fields + "}") }

func (d doc) object() *unstructured.Unstructured { return &unstructured.Unstructured{Object: d} }

// manifest is in the namespace shop, if its kind has one.
func manifest(apiVersion, kind, name string) doc {
	metadata := map[string]any{"name": name}
	if !strings.Contains(kind, "Cluster") && kind != "Namespace" {
		metadata["namespace"] = "shop"
	}
	return doc{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
}

// cluster is ready, and serves the kinds that the tests use.
func cluster(name string, spec ...string) doc {
	serves := func(groupVersion string, kinds ...string) any {
		var resources []any
		for _, kind := range kinds {
			resources = append(resources, map[string]any{"kind": kind})
		}
		return map[string]any{"groupVersion": groupVersion, "resources": resources}
	}
	d := manifest("multicluster.skein.dev/v1alpha1", "KubernetesCluster", name)
	d["status"] = map[string]any{
		"conditions": []any{map[string]any{"type": "Ready", "status": "True"}},
		"apiEnablements": []any{
			serves("apps/v1", "Deployment"), serves("batch/v1", "Job"), serves("v1", "ConfigMap", "Namespace", "Pod", "Service", "PersistentVolumeClaim", "PersistentVolume"),
			serves("apiextensions.k8s.io/v1", "CustomResourceDefinition"), serves("example.com/v1", "Database"),
		},
	}
	return d.spec(spec...)
}

func clusters(names ...string) (fleet []doc) {
	for _, name := range names {
		fleet = append(fleet, cluster(name))
	}
	return fleet
}

// room gives a cluster the capacity for that many replicas of a deployment.
func (d doc) room(replicas int) doc {
	return d.with(fmt.Sprintf("status: {resourceSummary: {allocatable: {cpu: %d, pods: 1000}}}", replicas))
}

// down gives Ready the status False or Unknown, since the start.
func (d doc) down(status string) doc {
	return d.with(fmt.Sprintf("status: {conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}", status, start().Format(time.RFC3339)))
}

const podSpec = "containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 1}}}], volumes: [{name: v, configMap: {name: conf}}]"

// deployment asks for one CPU for each replica, and refers to conf.
func deployment(name string, replicas int) doc {
	return manifest("apps/v1", "Deployment", name).spec(fmt.Sprintf("replicas: %d, template: {spec: {%s}}", replicas, podSpec))
}

func web(replicas int) doc { return deployment("web", replicas) }
func conf() doc            { return manifest("v1", "ConfigMap", "conf") }

func policyOf(kind, name string) doc { return manifest(policy.SchemeGroupVersion.String(), kind, name) }

func pp(name string, spec ...string) doc {
	return policyOf(policy.KindPropagationPolicy, name).spec(deployments).spec(spec...)
}

func cpp(name string, spec ...string) doc {
	return policyOf(policy.KindClusterPropagationPolicy, name).spec(deployments).spec(spec...)
}

func op(name string, spec ...string) doc {
	return policyOf(policy.KindOverridePolicy, name).spec(spec...)
}

func cop(name string, spec ...string) doc {
	return policyOf(policy.KindClusterOverridePolicy, name).spec(spec...)
}

func quota(spec ...string) doc { return policyOf(policy.KindFederatedResourceQuota, "q").spec(spec...) }

// Parts of specs.
const (
	deployments = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]"
	configMaps  = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]"
	byName      = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]"
	byLabels    = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {}}]"
	preempts    = byName + ", preemption: Always"
	lazy        = "activationPreference: Lazy"
	withDeps    = "propagateDeps: true"
	evenly      = "placement: {replicaScheduling: {}}"
	byRoom      = "placement: {replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}}"
	aggregated  = "placement: {replicaScheduling: {replicaDivisionPreference: Aggregated}}"
	oneCluster  = "placement: {spreadConstraints: [{maxGroups: 1}]}"
	aThenB      = "placement: {clusterAffinities: [{affinityName: first, clusterNames: [a]}, {affinityName: second, clusterNames: [b]}]}"
	drained     = "taints: [{key: drain, effect: NoExecute}]"
)

func on(names string) string       { return "placement: {clusterAffinity: {clusterNames: [" + names + "]}}" }
func spread(list string) string    { return "placement: {spreadConstraints: [" + list + "]}" }
func tolerates(list string) string { return "placement: {clusterTolerations: [" + list + "]}" }

func weights(list string) string {
	return "placement: {replicaScheduling: {weightPreference: {staticWeightList: [" + list + "]}}}"
}

func failsOver(fields string) string {
	return withDeps + ", failover: {application: {decisionConditions: {tolerationSeconds: 60}, " + fields + "}}"
}

// labels is the spec of an override that sets the label "by".
func labels(value string) string {
	return "overriders: {labelsOverrider: [{operator: add, value: {by: " + value + "}}]}"
}
