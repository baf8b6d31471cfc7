package provider

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
)

// FollowLabels overlays the labels of the hub's KubernetesCluster objects until ctx ends. It returns once those have been listed, or ctx has ended.
// Call it before Run, so that no cluster ever lacks its labels.
func (r *Registry) FollowLabels(ctx context.Context, goroutines *goroutine.Group, hub *cluster.HubClient) error {
	example := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "multicluster.skein.dev/v1alpha1", Kind: "KubernetesCluster"}}
	informer, err := hub.Informer(ctx, goroutines, example, cache.Settings{
		Transforms: []func(client.Object){func(obj client.Object) { obj.SetAnnotations(nil) }},
	})
	if err != nil {
		return err
	}
	listed := make(chan struct{})
	markListed := sync.OnceFunc(func() { close(listed) })
	_, err = cluster.OnChange(informer,
		func(record *metav1.PartialObjectMetadata) { r.setOverlay(ctx, record.Name, record.Labels) },
		func(record *metav1.PartialObjectMetadata) { r.setOverlay(ctx, record.Name, nil) },
		func(health cache.Health) {
			noCRD := meta.IsNoMatchError(health.Err)
			switch {
			case noCRD || health.Live:
				r.setLabelsError(nil)
			case health.Err != nil:
				r.setLabelsError(fmt.Errorf("cannot watch the hub's KubernetesClusters for their labels: %w", health.Err))
			}
			if noCRD || health.Synced {
				markListed()
			}
		})
	if err != nil {
		return err
	}
	select {
	case <-listed:
	case <-ctx.Done():
	}
	return nil
}

func (r *Registry) setOverlay(ctx context.Context, name string, labels map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || maps.Equal(labels, r.overlays[name]) {
		return
	}
	if r.overlays[name] = labels; len(labels) == 0 {
		delete(r.overlays, name)
	}
	r.resolve(name)
}

func (r *Registry) setLabelsError(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.labelsErr == nil {
		r.fleet.Log().Error("Cannot follow the clusters' labels", zap.Error(err))
	}
	r.labelsErr = err
}
