package core_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// BenchmarkCachedRead gives the price of caching objects encoded, on 1,000 Pods of 100 apps.
func BenchmarkCachedRead(b *testing.B) {
	ctx, fleet := b.Context(), servers.Fork(b, "east")
	east := fleet.Member("east")
	require.NoError(b, east.Join(ctx))
	for n := range 1000 {
		require.NoError(b, east.Client().Create(ctx, pod(fleet.Namespace, n)))
	}

	for _, keepDecoded := range []bool{false, true} {
		hub, err := fleet.NewManager(manager.Options{})
		require.NoError(b, err)
		watcher, err := multicluster.NewWatcher(hub, multicluster.Options{
			Namespaces: []string{fleet.Namespace},
			Cache:      multicluster.CacheOptions{KeepDecoded: keepDecoded, Scopes: []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}},
		})
		require.NoError(b, err)
		stop := run(b, hub)
		var reader client.Client
		await.That(b, func(c *assert.CollectT) {
			reader, err = watcher.Client("east")
			require.NoError(c, err)
			require.NoError(c, reader.Get(ctx, client.ObjectKeyFromObject(pod(fleet.Namespace, 999)), &corev1.Pod{}))
		})

		key := client.ObjectKeyFromObject(pod(fleet.Namespace, 0))
		for name, read := range map[string]func() error{
			"get":     func() error { return reader.Get(ctx, key, &corev1.Pod{}) },
			"list":    func() error { return reader.List(ctx, &corev1.PodList{}) },
			"list-10": func() error { return reader.List(ctx, &corev1.PodList{}, client.MatchingLabels{"app": "app-0"}) },
		} {
			b.Run(fmt.Sprintf("%s/decoded=%t", name, keepDecoded), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, read())
				}
			})
		}
		stop()
	}
}

func pod(namespace string, n int) *corev1.Pod {
	app := "app-" + strconv.Itoa(n%100)
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	container := corev1.Container{Name: app, Image: app + ":1.0", Resources: corev1.ResourceRequirements{Requests: size, Limits: size}}
	for setting := range 8 {
		container.Env = append(container.Env, corev1.EnvVar{Name: "SETTING_" + strconv.Itoa(setting), Value: app})
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pod-" + strconv.Itoa(n), Labels: map[string]string{"app": app, "tier": "web", "version": "v1"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
}
