package registries

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
)

// hubDiscoveryTimeout bounds the wait for the hub's discovery, which an aggregated API may hang.
const hubDiscoveryTimeout = 3 * time.Second

// formOf chooses Go types for Kubernetes' own kinds, which then arrive as protobuf, and unstructured for the rest.
func formOf(gvk schema.GroupVersionKind, scheme *runtime.Scheme) (kind.Kind, error) {
	known, _ := builtin.Scheme.New(gvk) // The error says only that it is not one of them.
	if example, ok := known.(client.Object); ok && builtin.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
		return kind.Of(example, scheme)
	}
	return kind.For[*unstructured.Unstructured](scheme, gvk)
}

// describe asks a server for the names of a kind that has none yet. The kind's spelling must be exact.
func describe(ctx context.Context, server manager.Manager, k *catalog.Kind) error {
	if _, described := k.Resource(); described {
		return nil
	}
	asked, err := discovery.NewDiscoveryClientForConfigAndClient(server.GetConfig(), server.GetHTTPClient())
	if err != nil {
		return err
	}
	page, err := asked.ServerResourcesForGroupVersionWithContext(ctx, k.GVK.GroupVersion().String())
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, resource := range cmp.Or(page, &metav1.APIResourceList{}).APIResources {
		if resource.Kind == k.GVK.Kind && !strings.Contains(resource.Name, "/") && slices.Contains(resource.Verbs, "watch") {
			k.Describe(resource)
			return nil
		}
	}
	return &meta.NoKindMatchError{GroupKind: k.GVK.GroupKind(), SearchedVersions: []string{k.GVK.Version}}
}

// askHub looks the kinds up in the hub's discovery. The hub's names win over the members', since its RBAC decides who may search.
func (c *Controller) askHub(ctx context.Context, kinds sets.Set[schema.GroupVersionKind]) {
	ctx, cancel := context.WithTimeout(ctx, hubDiscoveryTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for gvk := range kinds {
		asking.Go(func() {
			if err := describe(ctx, c.hub, c.Catalog.Kind(gvk)); err != nil && !meta.IsNoMatchError(err) {
				logging.From(ctx).Info("The hub cannot describe a kind; the members will", zap.Stringer("kind", gvk), zap.Error(err))
			}
		})
	}
	asking.Wait()
}
