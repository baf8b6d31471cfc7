package contrib_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
	"github.com/skein/skein/test/internal/await"
)

// translateServices gives west a Service for each ConfigMap on east, and a ConfigMap with that Service's address, which the Service owns.
// The input's value is the Service's clusterIP, and its label namespace moves both outputs.
func (r *rig) translateServices() *translate.Translation {
	t := translate.New(r.fleet.Namespace, r.watcher, translate.Options{})
	inputs := translate.Watch[*corev1.ConfigMap](t, translate.InputOptions{Clusters: func(name string) bool { return name == "east" }})
	services := translate.Write[*corev1.Service](t, translate.OutputOptions{Recreate: true})
	addresses := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
	r.must(t.Each(r.ctx, inputs.Keys(), func(_ context.Context, key translate.Key, run *translate.Run) error {
		in, found := inputs.Get(run, "east", key)
		if !found || key.Namespace != r.fleet.Namespace {
			return nil
		}
		if namespace := in.Labels["namespace"]; namespace != "" {
			key.Namespace = namespace
		}
		name := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
		services.Add(run, "west", &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{ClusterIP: in.Data["value"], Ports: []corev1.ServicePort{{Port: 80}}}})
		if live, found := services.Get(run, "west", key); found {
			name.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: key.Name}}
			addresses.Add(run, "west", &corev1.ConfigMap{ObjectMeta: name, Data: map[string]string{"value": live.Spec.ClusterIP}})
		}
		return r.note("ran %s", key.Name)
	}))
	return t
}

func (r *rig) awaitOutputs(t *translate.Translation, want ...translate.State) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		var states []translate.State
		report := t.Report()
		for _, key := range report.Keys {
			for _, output := range key.Outputs {
				states = append(states, output.State)
			}
		}
		assert.Equal(c, want, states, "%+v", report)
	})
}

func TestTranslationReadsBackAndRecreates(t *testing.T) {
	r := newRig(t)
	r.put(r.east, "web", "")
	translation := r.translateServices()
	r.start()
	r.awaitOutputs(translation, translate.StateCurrent, translate.StateCurrent)
	first := get(r, r.west, "web", &corev1.Service{})
	require.NotEmpty(t, first.Spec.ClusterIP)
	r.awaitValues(r.west, "web="+first.Spec.ClusterIP)

	r.put(r.east, "web", corev1.ClusterIPNone)
	r.awaitValues(r.west, "web=None")
	second := get(r, r.west, "web", &corev1.Service{})
	assert.NotEqual(t, first.UID, second.UID)
	assert.Equal(t, second.UID, get(r, r.west, "web", &corev1.ConfigMap{}).OwnerReferences[0].UID)
}

func TestTranslationRestartsWithoutAWrite(t *testing.T) {
	r := newRig(t)
	r.put(r.east, "web", "")
	translation := r.translateServices()
	r.start()
	r.awaitOutputs(translation, translate.StateCurrent, translate.StateCurrent)
	r.stop()

	r = rigOn(t, r.fleet)
	requests := r.requests(r.west, func() {
		translation = r.translateServices()
		r.east.Cut()
		r.start()
		r.awaitOutputs(translation, translate.StateHeld, translate.StateHeld)
		r.east.Heal()
		r.awaitOutputs(translation, translate.StateCurrent, translate.StateCurrent)
	})
	assert.Positive(t, requests["GET"])
	assert.Zero(t, requests["PATCH"]+requests["DELETE"], requests)

	r.must(r.east.Client().Delete(r.ctx, r.configMap("", "web", "")))
	r.awaitOutputs(translation)
	assert.Empty(t, r.values(r.west))
}

func TestTranslationWaitsForANamespace(t *testing.T) {
	var namespace string
	r := newRig(t, func(o *multicluster.Options) {
		namespace = o.Namespaces[0] + "-later"
		o.Cache.Scopes[0].Namespaces = []string{o.Namespaces[0], namespace}
	})
	in := r.configMap("", "web", "")
	in.Labels = map[string]string{"namespace": namespace}
	r.must(r.east.Client().Create(r.ctx, in))
	translation := r.translateServices()
	r.start()
	r.awaitOutputs(translation, translate.StateWaiting)
	assert.Empty(t, r.awaitState("west", multicluster.StateReady).Stuck)

	r.must(r.west.Client().Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	r.awaitOutputs(translation, translate.StateCurrent, translate.StateCurrent)
	r.must(r.west.Client().Get(r.ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, &corev1.ConfigMap{}))
}

func TestTranslationRunsOnlyOnTheLeader(t *testing.T) {
	r := newRig(t)
	leader, standby := r.replica(), r.replica()
	leader.start()
	await.Value(t, leader.hub.Elected())
	r.put(r.east, "web", corev1.ClusterIPNone)
	standby.translateServices()
	standby.start()
	standby.awaitCached(r.east, "web", &corev1.ConfigMap{})
	r.await(func(c *assert.CollectT) {
		status, err := standby.watcher.ClusterStatus("west")
		require.NoError(c, err)
		assert.Equal(c, multicluster.StateReady, status.State)
		assert.Empty(c, status.Pending)
	})
	assert.Empty(t, standby.noted())
	assert.Empty(t, r.values(r.west))

	leader.stop()
	r.awaitValues(r.west, "web=None")
}

func TestTranslationRefusesAShardedWatcher(t *testing.T) {
	r := newRig(t, func(o *multicluster.Options) { o.Sharding = &multicluster.Sharding{} })
	translation := translate.New("whole", r.watcher, translate.Options{})
	keys := translate.Watch[*corev1.ConfigMap](translation, translate.InputOptions{}).Keys()
	err := translation.Each(r.ctx, keys, func(context.Context, translate.Key, *translate.Run) error { return nil })
	require.ErrorContains(t, err, "this watcher is sharded")
}
