package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
)

// findKind resolves a name on the hub or else on any member.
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
	mapping, err := mappingOf(server, resource)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapping.GroupVersionKind, nil
}

// mappingOf resolves a name as kubectl does (svc, services, Service, deployments.v1.apps), to a resource that can be watched.
func mappingOf(server discovery.DiscoveryInterface, resource string) (*meta.RESTMapping, error) {
	cached := memory.NewMemCacheClient(server)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(resource))
	gvr, err := mapper.ResourceFor(unversioned.WithVersion(""))
	if versioned != nil && meta.IsNoMatchError(err) {
		gvr, err = mapper.ResourceFor(*versioned)
	}
	if err != nil {
		return nil, err
	}
	served, err := cached.ServerResourcesForGroupVersion(gvr.GroupVersion().String())
	if err != nil {
		return nil, err
	}
	n := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == gvr.Resource && slices.Contains(r.Verbs, "watch") })
	if n < 0 {
		return nil, fmt.Errorf("the API server offers no watch on %s", gvr.GroupResource())
	}
	mapping := &meta.RESTMapping{Resource: gvr, GroupVersionKind: gvr.GroupVersion().WithKind(served.APIResources[n].Kind), Scope: meta.RESTScopeRoot}
	if served.APIResources[n].Namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping, nil
}
