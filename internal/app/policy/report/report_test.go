package report_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/report"
)

func lease(renewed time.Time) string {
	return fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: skein-policy, namespace: skein-system}, spec: {renewTime: %q}}`, renewed.UTC().Format(metav1.RFC3339Micro))
}

// hubWith has a controller that is running, and refuses to read the forbidden kinds.
func hubWith(t *testing.T, forbidden []string, documents ...string) client.Reader {
	return hubWithOnly(t, forbidden, append(documents, lease(time.Now()))...)
}

func hubWithOnly(t *testing.T, forbidden []string, documents ...string) client.Reader {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), multicluster.AddToScheme(scheme), placement.AddToScheme(scheme), policy.AddToScheme(scheme)))
	hub := fake.NewClientBuilder().WithScheme(scheme)
	for _, document := range documents {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), obj), document)
		hub.WithObjects(obj)
	}
	return hub.WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
		if gvk, err := apiutil.GVKForObject(list, scheme); err == nil && slices.Contains(forbidden, strings.TrimSuffix(gvk.Kind, "List")) {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
		}
		return c.List(ctx, list, opts...)
	}, Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		if gvk, err := apiutil.GVKForObject(obj, scheme); err == nil && slices.Contains(forbidden, gvk.Kind) {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
		}
		return c.Get(ctx, key, obj, opts...)
	}}).Build()
}

// cluster takes the status of the condition Ready.
func cluster(name, env, ready string) string {
	state, reason := "Ready", "Connected"
	if ready != "True" {
		state, reason = "Disconnected", "Unreachable"
	}
	return fmt.Sprintf(`{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: %s, labels: {env: %s}},
		status: {state: %s, conditions: [{type: Ready, status: %q, reason: %s, message: timeout}]}}`, name, env, state, ready, reason)
}

// placed is the Placement of a ConfigMap in shop.
func placed(name, status string) string {
	return fmt.Sprintf(`{apiVersion: placement.skein.dev/v1alpha1, kind: Placement, metadata: {name: %s.configmap, namespace: shop},
		spec: {apiVersion: v1, kind: ConfigMap, name: %[1]s}, status: {%s}}`, name, status)
}

func propagation(name string, observed int, conditions string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: %s, namespace: shop, generation: 2},
		status: {conditions: [{type: Valid, status: "True", observedGeneration: %d}, %s]}}`, name, observed, conditions)
}

func about(name string) report.Query {
	return report.Query{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Name: name}
}

func problems(t *testing.T, hub client.Reader, q report.Query) (r *report.Report, lines []string) {
	q.ClusterNamespace = "skein-system"
	r, err := report.Read(t.Context(), hub, q)
	require.NoError(t, err)
	for _, p := range r.Problems {
		lines = append(lines, fmt.Sprint(p.Name, " ", p.Clusters, " ", p.Reason))
	}
	return r, lines
}

func TestTheFleetsProblems(t *testing.T) {
	hub := hubWith(t, nil, cluster("east", "prod", "True"), cluster("north", "prod", "True"), cluster("west", "prod", "Unknown"),
		placed("stale", `clusters: [{name: west, role: Placed, state: Applied, healthy: true}]`),
		placed("unreachable", `clusters: [{name: west, role: Placed, state: Unreachable}]`),
		placed("broken", `clusters: [{name: east, role: Placed, state: Applied, healthy: false, healthReason: Bad, healthMessage: "Pod a: bad"},
			{name: north, role: Placed, state: Forbidden, healthy: false, healthReason: Bad, healthMessage: "Pod b: bad"}]`),
		placed("intended", `conditions: [{type: Scheduled, status: "False", reason: AwaitingEdit}], clusters: [{name: east, role: Placed, state: Suspended},
			{name: gone, role: Removing, state: Unreachable, leftAt: "2026-01-01T00:00:00Z"}, {name: north, role: Evicted, state: Held, healthy: false}]`),
		placed("refused", `conditions: [{type: Scheduled, status: "False", reason: QuotaExceeded}]`),
		propagation("edited", 1, ""), propagation("typo", 2, `{type: Matched, status: "False", reason: NoTemplate}`),
		propagation("well", 2, `{type: Effective, status: "False", reason: IgnoredFields}, {type: Healthy, status: "False", reason: Unhealthy}`))

	r, lines := problems(t, hub, report.Query{})
	assert.Equal(t, []string{
		"west [west] Unreachable", "edited [] NotObserved", "typo [] NoTemplate", "broken [east north] Bad", "broken [north] Forbidden", "refused [] QuotaExceeded",
	}, lines)
	assert.Equal(t, "timeout (copies there: 2)", r.Problems[0].Message)
	assert.Equal(t, []string{"west"}, r.MissingClusters)

	r, lines = problems(t, hub, report.Query{Clusters: []string{"east"}})
	assert.Equal(t, []string{"broken [east] Bad"}, lines)
	assert.Empty(t, r.MissingClusters)

	r, _ = problems(t, hub, about("stale"))
	assert.Equal(t, []report.Copy{{Name: "west", Role: "Placed", State: "Unreachable", Message: "the cluster is not ready", Why: "it fits the rule"}}, r.Templates[0].Clusters)

	_, err := report.Read(t.Context(), hub, report.Query{Clusters: []string{"nroth"}})
	assert.EqualError(t, err, `the fleet has no cluster "nroth"; did you mean north?`)
}

func TestClustersShareALineOnlyIfTheirMessagesDifferByThePodAlone(t *testing.T) {
	for _, c := range []struct {
		east, west string
		lines      int
	}{
		{"the cluster lacks the ConfigMap a", "the cluster lacks the Secret b", 2},
		{"Pod a-1, container main: cannot pull x", "Pod a-2, container main: cannot pull y", 2},
		{"Pod a-1, container main: cannot pull x", "Pod a-2, container main: cannot pull x", 1},
		{`pods "a-1" is forbidden: exceeded quota: cpu`, `pods "a-2" is forbidden: exceeded quota: memory`, 2},
		{`pods "a-1" is forbidden: exceeded quota: cpu`, `pods "a-2" is forbidden: exceeded quota: cpu`, 1},
		{"the cluster lacks the ConfigMap a", "", 2},
	} {
		const unhealthy = "role: Placed, state: Applied, healthy: false, healthReason: Bad"
		hub := hubWith(t, nil, placed("a", fmt.Sprintf(`clusters: [{name: east, %s, healthMessage: %q}, {name: west, %[1]s, healthMessage: %[3]q}]`, unhealthy, c.east, c.west)))
		_, lines := problems(t, hub, report.Query{})
		assert.Len(t, lines, c.lines, c)
	}
}

func TestAClusterThatHasNotJoinedIsNamed(t *testing.T) {
	hub := hubWith(t, nil, cluster("east", "prod", "True"), strings.Replace(cluster("west", "prod", "False"), "Disconnected", "Unregistered", 1),
		placed("menu", `clusters: [{name: east, role: Placed, state: Applied}], basis: {spec: {}}`))
	r, lines := problems(t, hub, report.Query{})
	assert.Equal(t, []string{"west [west] Unregistered"}, lines)
	assert.Empty(t, r.MissingClusters)

	r, lines = problems(t, hub, about("menu"))
	assert.Empty(t, lines)
	assert.Equal(t, []report.LeftOut{{Clusters: []string{"west"}, Count: 1, Why: "it has not joined"}}, r.Templates[0].LeftOut)
}

func TestEachClusterHasItsRule(t *testing.T) {
	hub := hubWith(t, nil, cluster("a", "prod", "True"), cluster("b", "test", "True"), cluster("lab-1", "test", "True"), cluster("lab-2", "test", "True"),
		cluster("spare-1", "prod", "True"), cluster("spare-2", "prod", "True"),
		placed("menu", `clusters: [{name: a, role: Placed}, {name: b, role: Placed}],
			rejected: [{reason: its labels do not match, count: 2, clusters: [lab-1]}, {reason: a taint, count: 2, clusters: [spare-1]}],
			basis: {replicas: 3, spec: {placement: {clusterAffinity: {labelSelector: {matchLabels: {env: prod}}},
				replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {clusterNames: [a]}, weight: 2}]}}}}}`))
	r, _ := problems(t, hub, about("menu"))
	assert.Equal(t, "it fits the rule, with weight 2", r.Templates[0].Clusters[0].Why)
	assert.Equal(t, "it was chosen earlier, and now its labels do not match", r.Templates[0].Clusters[1].Why)
	assert.Equal(t, []report.LeftOut{
		{Clusters: []string{"lab-1", "lab-2"}, Count: 2, Why: "its labels do not match"}, {Clusters: []string{"spare-1", "spare-2"}, Count: 2, Why: "a taint"},
	}, r.Templates[0].LeftOut)
}

func TestATemplateThatTheHubHasNotActedOnIsNotWell(t *testing.T) {
	template := func(name string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: shop}}`
	}
	hub := hubWith(t, nil, template("edited"), template("unselected"), placed("edited", `conditions: [{type: Scheduled, status: "True"}], basis: {edit: earlier}`),
		template("lazy"), placed("lazy", `conditions: [{type: Scheduled, status: "False", reason: AwaitingEdit}], basis: {edit: earlier}`))
	for name, want := range map[string]string{"edited": "NotObserved", "lazy": "NotObserved", "unselected": "NotPlaced"} {
		_, lines := problems(t, hub, about(name))
		assert.Equal(t, []string{name + " [] " + want}, lines)
	}
}

func TestATenantGetsAnAnswerAboutItsNamespace(t *testing.T) {
	forbidden := []string{"KubernetesCluster", "ClusterPropagationPolicy", "ClusterOverridePolicy"}
	menu := placed("menu", `clusters: [{name: west, role: Placed, state: Unreachable}]`)
	r, lines := problems(t, hubWith(t, forbidden, menu), report.Query{Namespace: "shop"})
	assert.Equal(t, []string{"menu [west] Unreachable"}, lines)
	assert.Equal(t, []string{"west"}, r.MissingClusters)
	assert.Empty(t, r.MissingKinds)

	r, _ = problems(t, hubWith(t, append(forbidden, "OverridePolicy"), menu), report.Query{Namespace: "shop"})
	assert.Equal(t, []string{"OverridePolicy"}, r.MissingKinds)

	_, err := report.Read(t.Context(), hubWith(t, forbidden), report.Query{})
	assert.ErrorContains(t, err, "pass -n")
}

func TestAControllerThatHasStoppedIsTheFirstProblem(t *testing.T) {
	menu := placed("menu", `clusters: [{name: east, role: Placed, state: Conflict}]`)
	for _, hub := range []client.Reader{hubWithOnly(t, nil, menu, lease(time.Now().Add(-time.Hour))), hubWithOnly(t, nil, menu)} {
		for _, q := range []report.Query{{}, about("menu")} {
			r, lines := problems(t, hub, q)
			assert.Equal(t, []string{"skein-policy [] ControllerStopped", "menu [east] Conflict"}, lines)
			assert.Equal(t, report.ControllerStopped, r.Controller)
		}
	}

	r, lines := problems(t, hubWithOnly(t, nil), report.Query{})
	assert.Empty(t, lines, "a hub with no policies needs no policy controller")
	assert.Equal(t, report.ControllerUnknown, r.Controller)

	unreadable := hubWith(t, []string{"Lease"}, menu)
	r, _ = problems(t, unreadable, report.Query{})
	assert.Equal(t, []string{"Lease"}, r.MissingKinds)
	r, _ = problems(t, unreadable, report.Query{Namespace: "shop"})
	assert.Empty(t, r.MissingKinds)
	assert.Contains(t, strings.Join(r.Warnings, ""), "as last stored")
}
