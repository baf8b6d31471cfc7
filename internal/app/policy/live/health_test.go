package live

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// flow reads the inside of a YAML flow mapping.
func flow[T any](t *testing.T, format string, args ...any) *T {
	value := new(T)
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{"+format+"}", args...), value))
	return value
}

// statefulSet has two replicas, and needs the ConfigMap menu.
func statefulSet(t *testing.T, status string) Outcome {
	live := flow[unstructured.Unstructured](t, `apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop, uid: db, generation: 1}, status: {%s},
		spec: {replicas: 2, selector: {matchLabels: {app: db}}, template: {spec: {volumes: [{configMap: {name: menu}}]}}}`, status)
	return Outcome{Copy: live, Description: kinds.Describe(live, ""), Observation: engine.Observation{Known: true, Healthy: kinds.Health(live, "")}}
}

const (
	running  = "observedGeneration: 1, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2"
	starting = "observedGeneration: 1"
)

func runAlone(t *testing.T, member client.Reader, probe causeProbe) *probeRun {
	t.Helper()
	run := &probeRun{causeProbe: probe}
	runProbes(t.Context(), member, "shop", []*probeRun{run})
	require.NoError(t, run.err)
	return run
}

func TestAHealthyCopyCostsNoRequestUnlessTheHubLacksItsDependency(t *testing.T) {
	_, needed := probeFor(statefulSet(t, running), nil)
	assert.False(t, needed)

	probe, needed := probeFor(statefulSet(t, running), []placement.Reference{{Kind: "ConfigMap", Name: "menu"}})
	require.True(t, needed)
	for labels, wantFinal := range map[string]bool{"": true, HubLabel + ": this": false} {
		member := fake.NewClientBuilder().WithObjects(flow[corev1.ConfigMap](t, `metadata: {name: menu, namespace: shop, labels: {%s}}`, labels)).Build()
		run := runAlone(t, member, probe)
		assert.Zero(t, run.result)
		assert.Equal(t, wantFinal, run.final, "only the member's own is there to stay")
	}
}

func TestACronJobsDependenciesAreCheckedUntilTheyAreFound(t *testing.T) {
	live := flow[unstructured.Unstructured](t, `apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {volumes: [{configMap: {name: menu}}]}}}}}`)
	probe, needed := probeFor(Outcome{Copy: live, Description: kinds.Describe(live, ""), Observation: engine.Observation{Known: true, Healthy: new(true)}}, nil)
	require.True(t, needed)
	member := fake.NewClientBuilder().Build()
	run := runAlone(t, member, probe)
	assert.Equal(t, kinds.Dependency{Kind: "ConfigMap", Name: "menu"}, run.result.missing)
	assert.False(t, run.final)

	require.NoError(t, member.Create(t.Context(), flow[corev1.ConfigMap](t, `metadata: {name: menu, namespace: shop, labels: {%s: this}}`, HubLabel)))
	run = runAlone(t, member, probe)
	assert.Zero(t, run.result)
	assert.True(t, run.final)
}

func TestProbingWhyACopyIsNotReady(t *testing.T) {
	menu := flow[corev1.ConfigMap](t, `metadata: {name: menu, namespace: shop}`)
	pod := func(name string, minute int, status string) client.Object {
		return flow[corev1.Pod](t, `metadata: {name: %s, uid: %[1]s, namespace: shop, labels: {app: db}, creationTimestamp: "2026-01-01T00:%02d:00Z"}, status: {%s}`, name, minute, status)
	}
	pulling := func(image string) string {
		return `containerStatuses: [{name: c, image: ` + image + `, state: {waiting: {reason: ErrImagePull}}}]`
	}
	event := func(about string, minute int, reason, message string) client.Object {
		return flow[corev1.Event](t, `metadata: {name: e%d, namespace: shop}, lastTimestamp: "2026-01-01T00:%02[1]d:00Z", involvedObject: {name: %s, uid: %[2]s}, reason: %s, message: %q`, minute, about, reason, message)
	}
	refused := event("db", 1, "FailedCreate", "exceeded quota: q")
	for name, c := range map[string]struct {
		objects   []client.Object
		forbidden bool
		want      probeResult
	}{
		"a missing dependency comes first": {objects: []client.Object{pod("db-0", 0, pulling("x"))}, want: probeResult{missing: kinds.Dependency{Kind: "ConfigMap", Name: "menu"}}},
		"the newest Pod": {
			objects: []client.Object{menu, pod("db-0", 0, pulling("old")), pod("db-1", 1, pulling("new")), pod("db-2", 2, "")},
			want:    probeResult{cause: kinds.Cause{Reason: "ErrImagePull", Message: "Pod db-1, container c: cannot pull new"}},
		},
		"a quota":               {objects: []client.Object{menu, refused}, want: probeResult{cause: kinds.Cause{Reason: "QuotaExceeded", Message: "exceeded quota: q"}}},
		"a quota that has room": {objects: []client.Object{menu, refused, event("db", 2, "SuccessfulCreate", "")}},
		"a volume": {
			objects: []client.Object{menu, refused, pod("db-0", 0, "phase: Pending"), event("db-0", 3, "FailedMount", "no disk")},
			want:    probeResult{cause: kinds.Cause{Reason: "FailedMount", Message: "Pod db-0: no disk"}},
		},
		"a volume that is mounted": {objects: []client.Object{menu, pod("db-0", 0, "phase: Running"), event("db-0", 3, "FailedMount", "no disk")}},
		"no permission":            {forbidden: true, want: probeResult{podsForbidden: true}},
	} {
		t.Run(name, func(t *testing.T) {
			member := fake.NewClientBuilder().WithObjects(c.objects...).WithIndex(&corev1.Event{}, "involvedObject.uid", func(obj client.Object) []string {
				event, _ := obj.(*corev1.Event)
				return []string{string(event.InvolvedObject.UID)}
			})
			if refusal := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")); c.forbidden {
				member.WithInterceptorFuncs(interceptor.Funcs{
					Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
						return refusal
					},
					List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return refusal },
				})
			}
			probe, needed := probeFor(statefulSet(t, starting), nil)
			require.True(t, needed)
			run := runAlone(t, member.Build(), probe)
			assert.Equal(t, c.want, run.result)
			assert.False(t, run.final)
		})
	}
}

func TestAStoredCauseHoldsUntilItIsCheckedOrTheCopyRecovers(t *testing.T) {
	had := &placement.Copy{Healthy: new(false), HealthReason: "ErrImagePull", HealthMessage: "cannot pull x"}
	for status, want := range map[string]string{starting: "ErrImagePull", running: ""} {
		p, c := &pass{reconciler: &reconciler{diagnoser: &diagnoser{}}}, &placement.Copy{Role: placement.RolePlaced}
		p.setHealth(c, had, statefulSet(t, status))
		assert.Equal(t, want, c.HealthReason)
		assert.Equal(t, want == "", *c.Healthy)
	}
}

func TestOnlyRepeatedScalingIsReportedAndOnlyForAWhile(t *testing.T) {
	scaled := func(replicas int) *unstructured.Unstructured {
		return flow[unstructured.Unstructured](t, `apiVersion: apps/v1, kind: Deployment, spec: {replicas: %d}`, replicas)
	}
	synctest.Test(t, func(t *testing.T) {
		var r reverts
		for range minReverts {
			r.note(scaled(2), scaled(2), "") // Another field was repaired.
			assert.Zero(t, r.reportFor())
			time.Sleep(15 * time.Second)
			r.note(scaled(5), scaled(2), "")
		}
		assert.Equal(t, revertPeriod, r.reportFor())
		time.Sleep(revertPeriod + time.Second)
		assert.Zero(t, r.reportFor())
		r.note(scaled(5), scaled(2), "")
		assert.Zero(t, r.reportFor())
	})
}

func TestDescribeRule(t *testing.T) {
	for status, want := range map[string]string{
		`basis: {}`:         "",
		`basis: {spec: {}}`: "any cluster",
		`basis: {replicas: 2, spec: {placement: {replicaScheduling: {}, spreadConstraints: [{}], clusterAffinity: {exclude: [lab], labelSelector: {matchLabels: {env: prod}}}}}}`: "clusterAffinity (labels env=prod; exclude lab), within spreadConstraints, with the replicas divided evenly",
		`affinity: b, basis: {spec: {placement: {clusterAffinities: [{affinityName: a}, {affinityName: b, clusterNames: [c1, c2, c3, c4, c5]}]}}}`:                                "the term b of clusterAffinities (clusterNames c1, c2, c3, c4 and 1 more)",
	} {
		assert.Equal(t, want, describeRule(flow[placement.PlacementStatus](t, "%s", status)), status)
	}
}
