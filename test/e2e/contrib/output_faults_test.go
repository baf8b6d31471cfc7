package contrib_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

func TestHungMemberIsPendingAndThenGetsTheNewestSnapshot(t *testing.T) {
	r := running(t, func(o *multicluster.Options) { o.ProbeTimeout, o.RequestTimeout = time.Hour, time.Hour })
	applier, opts := skoutput.NewApplier(r.clients), noInput()
	apply := func(value string) map[string]error {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		_, err := r.output(r.configMap("east", "a", value), r.configMap("west", "a", value)).ApplyMultiCluster(ctx, applier, opts)
		return multicluster.ErrorsByCluster(err)
	}
	r.apply(applier, r.configMap("west", "old", "0"))
	r.west.Hang()
	opts.PendingAfter = 0
	require.ErrorIs(t, apply("1")["west"], skoutput.ErrPending)

	// However long a call would wait, it does not wait for a cluster that is behind.
	opts.PendingAfter = time.Hour
	for _, value := range []string{"2", "3"} {
		failures := apply(value)
		require.ErrorIs(t, failures["west"], skoutput.ErrPending)
		r.awaitValues(r.east, "a="+value)
	}
	assert.Equal(t, []string{"old=0"}, r.values(r.west))

	r.west.Heal()
	r.awaitValues(r.west, "a=3")
	r.await(func(c *assert.CollectT) { assert.Empty(c, apply("3")) })
}

// It is not parallel, since a restore affects every fork of the server.
func TestRestoredMemberIsWrittenAndPrunedAgain(t *testing.T) {
	for name, restore := range map[string]fleettest.RestoreOptions{"plain": {}, "bumped": {BumpRevision: true}} {
		t.Run(name, func(t *testing.T) {
			r := rigOn(t, servers.Fork(t))
			r.start()
			r.awaitState("east", multicluster.StateReady)
			r.awaitState("west", multicluster.StateReady)
			applier := skoutput.NewApplier(r.clients)
			r.apply(applier, r.configMap("east", "edited", "1"), r.configMap("east", "pruned-before", "1"), r.configMap("east", "pruned-after", "1"))
			backup, err := r.east.Backup(r.ctx)
			r.must(err)
			r.apply(applier, r.configMap("east", "edited", "2"), r.configMap("east", "new", "2"), r.configMap("east", "pruned-after", "2"))
			r.awaitCached(r.east, "pruned-after", &corev1.ConfigMap{})

			r.east.Cut()
			r.must(r.east.Restore(r.ctx, backup, restore))
			r.east.Heal()
			r.awaitCached(r.east, "pruned-after", &corev1.ConfigMap{})
			require.Equal(t, []string{"edited=1", "pruned-after=1", "pruned-before=1"}, r.values(r.east))

			snap := r.output(r.configMap("east", "edited", "2"), r.configMap("east", "new", "2"))
			r.await(func(c *assert.CollectT) {
				report, err := snap.ApplyMultiCluster(r.ctx, applier, noInput())
				assert.NoError(c, err)
				assert.Equal(c, skoutput.Counts{Unchanged: 2}, report["east"])
				assert.Equal(c, []string{"edited=2", "new=2"}, r.values(r.east))
			})
		})
	}
}

func TestRepeatedEnvNamesAndPortsAreWrittenAsTheyAre(t *testing.T) {
	r := running(t)
	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{ObjectMeta: r.meta("east", "web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "web", Image: "web", WorkingDir: "/srv",
			Env:   []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "$(A)"}, {Name: "A", Value: "$(A)2"}},
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 80, Protocol: "TCP"}, {Name: "metrics", ContainerPort: 80, Protocol: "TCP"}},
		}}}},
	}}
	desired, applier := &web.Spec.Template.Spec.Containers[0], skoutput.NewApplier(r.clients)
	apply := func(want skoutput.Counts) *appsv1.Deployment {
		t.Helper()
		builder := skoutput.NewBuilder("test", sets.KindOf[*appsv1.Deployment](appsv1.SchemeGroupVersion))
		skoutput.Get[*appsv1.Deployment](builder).Insert(web)
		snap, err := builder.Build(r.owner())
		r.must(err)
		report, err := snap.ApplyMultiCluster(r.ctx, applier, noInput())
		r.must(err)
		assert.Equal(t, want, report["east"])
		r.awaitCached(r.east, "web", &appsv1.Deployment{})
		stored := get(r, r.east, "web", &appsv1.Deployment{})
		got := stored.Spec.Template.Spec.Containers[0]
		assert.Equal(t, []any{desired.Env, desired.Ports, desired.WorkingDir}, []any{got.Env, got.Ports, got.WorkingDir})
		return stored
	}
	written, unchanged := skoutput.Counts{Written: 1}, skoutput.Counts{Unchanged: 1}
	apply(written)
	apply(unchanged)
	applier = skoutput.NewApplier(r.clients)
	edited := apply(unchanged)

	pod := &edited.Spec.Template.Spec
	pod.Containers = append(pod.Containers, corev1.Container{Name: "theirs", Image: "theirs"})
	pod.Containers[0].Env[2].Value, pod.Containers[0].TTY = "drifted", true
	pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	r.must(r.east.Client().Update(r.ctx, edited))
	r.awaitCached(r.east, "web", &appsv1.Deployment{})
	apply(written)

	desired.WorkingDir, desired.Env = "", []corev1.EnvVar{{Name: "A", Value: "3"}, {Name: "A", Value: "4"}}
	apply(written)
	apply(unchanged)

	// With no duplicates left it is applied again, and what was patched still goes when it is left out.
	desired.Env, desired.Ports = nil, desired.Ports[:1]
	containers := apply(written).Spec.Template.Spec.Containers
	require.Len(t, containers, 2, "others' items stay")
	assert.True(t, containers[0].TTY, "others' fields stay")
	assert.Len(t, containers[0].Resources.Limits, 1, "also in a struct that the output leaves empty")
}

func TestBackgroundWorkEndsWhenItsClusterLeaves(t *testing.T) {
	r := running(t, func(o *multicluster.Options) { o.ProbeTimeout, o.RequestTimeout = time.Hour, time.Hour })
	applier, opts := skoutput.NewApplier(r.clients), noInput()
	r.apply(applier)
	r.west.Hang()
	opts.Timeout, opts.PendingAfter = time.Hour, 0
	_, err := r.output(r.configMap("west", "a", "1")).ApplyMultiCluster(r.ctx, applier, opts)
	require.ErrorIs(t, err, skoutput.ErrPending)

	r.must(r.west.Leave(r.ctx))
	r.await(func(c *assert.CollectT) { assert.Equal(c, []string{"east"}, r.clients.ListClusters()) })
	r.west.Heal()
	r.must(r.west.Join(r.ctx))
	r.await(func(c *assert.CollectT) {
		_, err := r.output(r.configMap("west", "b", "1")).ApplyMultiCluster(r.ctx, applier, noInput())
		assert.NoError(c, err)
	})
	assert.Equal(t, []string{"b=1"}, r.values(r.west))
}
