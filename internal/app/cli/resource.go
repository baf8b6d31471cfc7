package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/util/suggest"
	"github.com/skein/skein/pkg/multicluster"
)

// findKind resolves a name on the hub, which may be nil, or else on any member.
func findKind(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, resource string) (schema.GroupVersionKind, error) {
	var onHub error
	if hub != nil {
		var gvk schema.GroupVersionKind
		if gvk, onHub = kindOn(hub, resource); !meta.IsNoMatchError(onHub) {
			return gvk, onHub
		}
	}
	type answer struct {
		cluster string
		gvk     schema.GroupVersionKind
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Each cluster is asked as soon as it has connected, so that one which is down or hangs delays nothing.
	answers := make(chan answer)
	err := watcher.OnStatusChange(ctx, func(ctx context.Context, cluster string) error {
		a := answer{cluster: cluster}
		status, absent := watcher.ClusterStatus(cluster)
		switch mgr, err := watcher.Cluster(cluster); {
		case status.State == multicluster.StateConnecting:
			return nil
		case err != nil:
			a.err = cmp.Or(absent, errors.New(status.Message))
		default:
			a.gvk, a.err = kindOn(mgr, resource)
		}
		select {
		case answers <- a:
		case <-ctx.Done():
		}
		return nil
	})
	failures := map[string]error{}
	for awaited := sets.New(watcher.ListClusters()...); err == nil && len(awaited) > 0; {
		select {
		case a := <-answers:
			if a.err == nil {
				return a.gvk, nil
			}
			failures[a.cluster] = a.err
			awaited.Delete(a.cluster)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return schema.GroupVersionKind{}, cmp.Or(err, notFoundAnywhere(resource, onHub, failures))
}

// unknownKindError is a server's lack of a resource, with the names that it has in place of it.
type unknownKindError struct {
	error
	nearest []string
}

func (e unknownKindError) Unwrap() error { return e.error }

// notFoundAnywhere gives the nearest names of all servers, and names the clusters that have failed for another reason than lacking the resource.
func notFoundAnywhere(resource string, onHub error, failures map[string]error) error {
	var nearest []string
	for _, failure := range append(slices.Collect(maps.Values(failures)), onHub) {
		if unknown, ok := errors.AsType[unknownKindError](failure); ok {
			nearest = append(nearest, unknown.nearest...)
		}
	}
	err := fmt.Errorf("no cluster was found to serve a resource called %q%s", resource, suggest.Hint(resource, nearest))
	for _, cluster := range slices.Sorted(maps.Keys(failures)) {
		if !meta.IsNoMatchError(failures[cluster]) {
			err = fmt.Errorf("%w\n%s: %w", err, cluster, failures[cluster])
		}
	}
	return err
}

func kindOn(mgr manager.Manager, resource string) (schema.GroupVersionKind, error) {
	direct, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	server := memory.NewMemCacheClient(direct)
	mapping, err := mappingOf(server, resource)
	if meta.IsNoMatchError(err) {
		err = unknownKindError{err, nearestKinds(server, resource)}
	}
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapping.GroupVersionKind, nil
}

// kindHint is suggest.Hint among the names that mappingOf takes.
func kindHint(server discovery.DiscoveryInterface, resource string) string {
	return suggest.Hint(resource, nearestKinds(server, resource))
}

// nearestKinds returns none for a server whose kinds cannot be read.
func nearestKinds(server discovery.DiscoveryInterface, resource string) []string {
	lists, err := server.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil
	}
	var known []string
	for _, list := range lists {
		for _, r := range list.APIResources {
			// Only the nearest of a resource's names is offered.
			names := append([]string{r.Name, strings.ToLower(r.Kind)}, r.ShortNames...)
			if strings.Contains(resource, ".") {
				names = []string{schema.FromAPIVersionAndKind(list.GroupVersion, r.Name).GroupKind().String()}
			}
			if near := suggest.Nearest(resource, names); len(near) > 0 && slices.Contains(r.Verbs, "watch") {
				known = append(known, near[0])
			}
		}
	}
	return known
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
