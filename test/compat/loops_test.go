package compat_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// runFinalizerLoop runs a loop with a finalizer over the namespace guarded, and reports what it finalizes.
func runFinalizerLoop(t *testing.T) <-chan string {
	finalized := make(chan string, 10)
	clusters := watch(t, multicluster.Options{})
	hubOnly := reconcile.Options{Clusters: func(name string) bool { return name == multicluster.LocalCluster }}
	require.NoError(t, reconcile.NewLoop[*corev1.ConfigMap]("guard", clusters, hubOnly).Add(t.Context(), reconcile.Hooks[*corev1.ConfigMap]{
		FinalizerName: "example.com/cleanup",
		Finalize: func(_ context.Context, _ string, obj *corev1.ConfigMap) error {
			finalized <- obj.Name
			return nil
		},
	}, predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetNamespace() == "guarded" })))
	return finalized
}

func TestALoopFinalizesWhatWasDeletedDuringTheUpgrade(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		guarded := restore(t, r.objects("finalizer.yaml")...)[0]
		require.NoError(t, servers.Hub.Client().Delete(t.Context(), guarded))
		require.Equal(t, guarded.GetName(), await.Value(t, runFinalizerLoop(t)))
		awaitGone(t, guarded)
	})
}
