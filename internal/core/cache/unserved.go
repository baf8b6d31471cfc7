package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// confirmGoneInterval spaces out the requests of Settings.ConfirmGone, which list all CRDs.
const confirmGoneInterval = 5 * time.Minute

// notServed stands in for a 404 on a collection, which callers would take for a missing object.
func notServed(gvk schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

// clearIfGone follows the news that the server does not serve the kind, and returns the error to report.
// A CRD that was deleted while nobody watched took its objects with it, and no list will ever show that.
func (i *Informer) clearIfGone(ctx context.Context, namespaces []*namespaceStore) error {
	i.mu.Lock()
	remain := slices.ContainsFunc(namespaces, func(s *namespaceStore) bool { return len(s.keys()) > 0 })
	for l := range i.listeners {
		remain = remain || len(l.known) > 0
	}
	due := i.settings.ConfirmGone && !i.HasSynced() && time.Since(i.askedIfGone) > confirmGoneInterval
	i.mu.Unlock()
	if !remain && !due {
		return notServed(i.kind.GVK)
	}
	gone, err := i.cache.kindIsGone(ctx, i.kind.GVK)
	if err != nil {
		return fmt.Errorf("%w; checking whether its objects remain: %s", notServed(i.kind.GVK), err.Error())
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.askedIfGone = time.Now()
	if gone {
		for _, s := range namespaces {
			s.replace(nil)
		}
	}
	return notServed(i.kind.GVK)
}

// kindIsGone tells a kind that was removed from one that is merely not served at this version.
// Without the permission to see CRDs, that cannot be told, and the answer is no.
func (c *Cache) kindIsGone(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	switch defined, err := c.hasCRD(ctx, gvk.GroupKind()); {
	case defined || apierrors.IsForbidden(err):
		return false, nil
	case err != nil:
		return false, err
	}

	server, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.opts.HTTPClient)
	if err != nil {
		return false, err
	}
	_, lists, err := server.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return false, err
	}
	for version, err := range failed {
		if version.Group == gvk.Group {
			return false, err
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind() == gvk.GroupKind() {
				return false, nil
			}
		}
	}
	return true, nil
}

func (c *Cache) hasCRD(ctx context.Context, kind schema.GroupKind) (found bool, err error) {
	const apiVersion, crdKind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
	all := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: crdKind + "List"}}
	// A CRD is named after its plural, which a server that does not serve the kind will not tell.
	err = content.EachListed(ctx, c.live, all, func(candidate *metav1.PartialObjectMetadata) error {
		if _, group, _ := strings.Cut(candidate.Name, "."); found || group != kind.Group {
			return nil
		}
		crd := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": crdKind}}
		if err := c.live.Get(ctx, client.ObjectKey{Name: candidate.Name}, crd); err != nil {
			return client.IgnoreNotFound(err)
		}
		defines, _, err := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		found = defines == kind.Kind
		return err
	})
	return found, err
}
