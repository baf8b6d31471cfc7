package cli

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
)

// findKind resolves a name as kubectl does (svc, services, Service, deployments.v1.apps), on the hub or else on any member.
func findKind(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, resource string) (schema.GroupVersionKind, error) {
	gvk, err := kindOn(hub, resource)
	if !meta.IsNoMatchError(err) {
		return gvk, err
	}
	status, err := awaitProbes(ctx, watcher)
	if err != nil {
		return gvk, err
	}
	var unasked []string
	for _, c := range status.Clusters {
		mgr, err := watcher.Cluster(c.Name)
		if err == nil {
			if gvk, err = kindOn(mgr, resource); err == nil {
				return gvk, nil
			}
		}
		if !meta.IsNoMatchError(err) {
			unasked = append(unasked, c.Name)
		}
	}
	err = fmt.Errorf("neither the hub nor a member serves a resource called %q", resource)
	if len(unasked) > 0 {
		err = fmt.Errorf("%w (%s could not be asked)", err, strings.Join(unasked, ", "))
	}
	return gvk, err
}

func kindOn(mgr manager.Manager, resource string) (schema.GroupVersionKind, error) {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	cached := memory.NewMemCacheClient(server)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(resource))
	if versioned != nil {
		if gvk, err := mapper.KindFor(*versioned); !meta.IsNoMatchError(err) {
			return gvk, err
		}
	}
	return mapper.KindFor(unversioned.WithVersion(""))
}
