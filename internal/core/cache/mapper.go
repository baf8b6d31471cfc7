package cache

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// pageMapper answers the one question that clients and caches ask, from the one page of discovery that has the answer.
// The others go to controller-runtime's mapper, which then loads and keeps every group: some 250 KB for each cluster.
type pageMapper struct {
	meta.RESTMapper
	server discovery.ServerResourcesInterface

	mu    sync.RWMutex
	known map[schema.GroupVersionKind]meta.RESTMapping
}

// NewMapper returns a mapper that sends nothing until it is asked.
func NewMapper(config *rest.Config, httpClient *http.Client) (meta.RESTMapper, error) {
	// A mapper's methods take no context, so nothing could end their wait for a rate limiter.
	config = rest.CopyConfig(config)
	config.RateLimiter, config.QPS = nil, -1
	full, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &pageMapper{RESTMapper: full, server: server, known: map[schema.GroupVersionKind]meta.RESTMapping{}}, nil
}

func (m *pageMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if len(versions) != 1 || versions[0] == "" {
		return m.RESTMapper.RESTMapping(kind, versions...)
	}
	gvk := kind.WithVersion(versions[0])
	m.mu.RLock()
	mapping, found := m.known[gvk]
	m.mu.RUnlock()
	if found {
		return &mapping, nil
	}

	mapping, err := m.discover(gvk)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[gvk] = mapping
	return &mapping, nil
}

func (m *pageMapper) discover(gvk schema.GroupVersionKind) (meta.RESTMapping, error) {
	notServed := &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	page, err := m.server.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return meta.RESTMapping{}, notServed
	}
	if err != nil {
		return meta.RESTMapping{}, fmt.Errorf("discovering the resources of %s: %w", gvk.GroupVersion(), err)
	}
	// Where two resources serve one kind, the last counts, as in client-go.
	for _, resource := range slices.Backward(page.APIResources) {
		if subresource := strings.Contains(resource.Name, "/"); subresource || resource.Kind != gvk.Kind {
			continue
		}
		mapping := meta.RESTMapping{Resource: gvk.GroupVersion().WithResource(resource.Name), GroupVersionKind: gvk, Scope: meta.RESTScopeRoot}
		if resource.Namespaced {
			mapping.Scope = meta.RESTScopeNamespace
		}
		return mapping, nil
	}
	// controller-runtime's mapper also knows a kind in lower case, and as a list.
	if kind := strings.TrimSuffix(gvk.Kind, "List"); kind != gvk.Kind || kind == strings.ToLower(kind) {
		mapping, err := m.RESTMapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		if err != nil {
			return meta.RESTMapping{}, err
		}
		return *mapping, nil
	}
	return meta.RESTMapping{}, notServed
}
