package validate_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/yaml"
)

func allExamples() []example {
	return slices.Concat(propagationExamples(), placementExamples(), overrideExamples(), quotaExamples())
}

func (e example) object(t *testing.T) *unstructured.Unstructured {
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", policy.SchemeGroupVersion, e.kind, cmp.Or(e.objectName, "example"), e.spec)
	documents, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(text))
	require.NoError(t, err)
	object := documents[0].Object
	if !strings.HasPrefix(e.kind, "Cluster") {
		object.SetNamespace("default")
	}
	return object
}

func decode[T any](t *testing.T, object *unstructured.Unstructured) *T {
	typed, err := yaml.Decode[T](yaml.Document{Object: object})
	require.NoError(t, err)
	return typed
}

// check returns the object with its defaults, and what is wrong with it.
func check(t *testing.T, object *unstructured.Unstructured) (client.Object, field.ErrorList) {
	switch object.GetKind() {
	case policy.KindPropagationPolicy, policy.KindClusterPropagationPolicy:
		typed := decode[policy.PropagationPolicy](t, object)
		return typed, validate.Propagation(&typed.Spec, typed.Namespace)
	case policy.KindOverridePolicy, policy.KindClusterOverridePolicy:
		typed := decode[policy.OverridePolicy](t, object)
		return typed, validate.Override(&typed.Spec, typed.Namespace)
	default:
		typed := decode[policy.FederatedResourceQuota](t, object)
		return typed, validate.Quota(typed)
	}
}

func toUnstructured(t *testing.T, typed client.Object) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func TestValidatorNamesTheField(t *testing.T) {
	for _, e := range allExamples() {
		t.Run(e.kind+"/"+e.name, func(t *testing.T) {
			defaulted, errs := check(t, e.object(t))
			if e.path != "" {
				require.Len(t, errs, 1)
				assert.Equal(t, e.path, errs[0].Field)
				return
			}
			require.Empty(t, errs)
			again, errs := check(t, toUnstructured(t, defaulted))
			assert.Empty(t, errs)
			assert.True(t, equality.Semantic.DeepEqual(defaulted, again), "a second pass changed %+v to %+v", defaulted, again)
		})
	}
}

func defaultedSpec(t *testing.T, e example) *policy.PropagationSpec {
	spec := &decode[policy.PropagationPolicy](t, e.object(t)).Spec
	require.Empty(t, validate.Propagation(spec, "default"))
	return spec
}

func TestDefaults(t *testing.T) {
	const imports = "{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport}"
	const always = "preemption: Never, conflictResolution: Abort, schedulerName: default-scheduler, propagateDeps: true"
	for given, want := range map[string]string{
		"": "",
		"placement: {clusterTolerations: [{key: a}, {operator: Exists}]}":                               "placement: {clusterTolerations: [{key: a, operator: Equal}, {operator: Exists}]}",
		"placement: {spreadConstraints: [{}, {spreadByLabel: a}]}":                                      "placement: {spreadConstraints: [{spreadByField: cluster, minGroups: 1}, {spreadByLabel: a, minGroups: 1}]}",
		"placement: {replicaScheduling: {}}":                                                            "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}}",
		"placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}":                           "placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}",
		"failover: {cluster: {}}":                                                                       "failover: {cluster: {purgeMode: Gracefully}}",
		"failover: {cluster: {purgeMode: Immediately}}":                                                 "failover: {cluster: {purgeMode: Directly}}",
		"failover: {application: {decisionConditions: {}, purgeMode: Graciously}}":                      "failover: {application: {decisionConditions: {tolerationSeconds: 300}, purgeMode: Gracefully, gracePeriodSeconds: 600}}",
		"failover: {application: {decisionConditions: {tolerationSeconds: 0}, purgeMode: Immediately}}": "failover: {application: {decisionConditions: {tolerationSeconds: 0}, purgeMode: Directly}}",
	} {
		wanted := decode[policy.PropagationPolicy](t, selecting("", imports, always, want).object(t))
		assert.Equal(t, &wanted.Spec, defaultedSpec(t, selecting("", imports, given)), given)
	}
}

func TestIneffective(t *testing.T) {
	const (
		spread  = "spreadConstraints: [{maxGroups: 2}], "
		static  = "staticWeightList: [{weight: 1}]"
		weights = "spec.placement.replicaScheduling.weightPreference"
	)
	for e, want := range map[example][]string{
		propagating("association", "association: true"):                                                                                         {"spec.association"},
		propagating("priority", "schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: a}"):                             {"spec.schedulePriority"},
		selecting("name and labels", "{apiVersion: v1, kind: Pod, labelSelector: {}}, {apiVersion: v1, kind: Pod, name: a, labelSelector: {}}"): {"spec.resourceSelectors[1].labelSelector"},
		failingOver("application state", "decisionConditions: {}, "+preserved):                                                                  {"spec.failover.application.statePreservation"},
		propagating("cluster state", "failover: {cluster: {"+preserved+"}}"):                                                                    {"spec.failover.cluster.statePreservation"},
		placing("overflow", overflow+", "+aggregated):                                                                                           {"spec.placement.clusterAffinities[0].overflowAffinities"},
		placing("workloads", "workloadAffinity: {affinity: {groupByLabelKey: a}}"):                                                              {"spec.placement.workloadAffinity"},
		placing("spread with equal weights", spread+"replicaScheduling: {}"):                                                                    {"spec.placement.spreadConstraints"},
		placing("spread with dynamic weights", spread+"replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"):              nil,
		placing("spread when aggregated", spread+aggregated):                                                                                    nil,
		placing("spread when duplicated", spread):                                                                                               nil,
		dividing("static weights", "weightPreference: {"+static+"}"):                                                                            nil,
		dividing("both weights", "weightPreference: {dynamicWeight: AvailableReplicas, "+static+"}"):                                            {weights + ".staticWeightList"},
		dividing("weights when duplicated", "replicaSchedulingType: Duplicated, weightPreference: {"+static+"}"):                                {weights},
		dividing("weights when aggregated", "replicaDivisionPreference: Aggregated, weightPreference: {"+static+"}"):                            {weights},
	} {
		var paths []string
		for _, sentence := range validate.Ineffective(defaultedSpec(t, e)) {
			paths = append(paths, strings.Fields(sentence)[0])
		}
		assert.Equal(t, want, paths, e.name)
	}
}

func TestErrorsKeepTheirOrder(t *testing.T) {
	object := overriding("", "overriders: {labelsOverrider: [{operator: add, value: {"+numbered("'bad key #': a", 20)+"}}]}").object(t)
	_, first := check(t, object)
	_, second := check(t, object)
	require.Len(t, first, 20)
	assert.Equal(t, first, second)
}
