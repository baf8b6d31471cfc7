package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/skein/skein/internal/app/search/catalog"
)

// discover describes the selected kinds as an API server would, so that clients can resolve the names of those that the hub lacks.
func (a *api) discover(w *response, path string) error {
	kinds, out := a.catalog.Selected(), json.NewEncoder(w)
	prefix, groupVersion, _ := strings.Cut(path, "/")
	switch page := resourcesOf(kinds, groupVersion); {
	case path == "api":
		return out.Encode(metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case path == "apis":
		return out.Encode(groupsOf(kinds))
	case path == "api/v1", prefix == "apis" && len(page.APIResources) > 0:
		return out.Encode(page)
	default:
		return refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "no ResourceRegistry caches anything under /%s", path)
	}
}

func resourcesOf(kinds []*catalog.Kind, groupVersion string) metav1.APIResourceList {
	page := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion, APIResources: []metav1.APIResource{}}
	for _, kind := range kinds {
		resource, described := kind.Resource()
		taken := slices.IndexFunc(page.APIResources, func(other metav1.APIResource) bool { return other.Name == resource.Name })
		resource.Verbs = []string{"get", "list", "watch"}
		switch {
		case kind.GVK.GroupVersion().String() != groupVersion:
		case taken < 0:
			page.APIResources = append(page.APIResources, resource)
		case described:
			page.APIResources[taken] = resource
		}
	}
	return page
}

// groupsOf prefers each group's most stable version.
func groupsOf(kinds []*catalog.Kind) metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}, Groups: []metav1.APIGroup{}}
	for _, kind := range kinds {
		if kind.GVK.Group == "" {
			continue
		}
		if len(list.Groups) == 0 || list.Groups[len(list.Groups)-1].Name != kind.GVK.Group {
			list.Groups = append(list.Groups, metav1.APIGroup{Name: kind.GVK.Group})
		}
		group, served := &list.Groups[len(list.Groups)-1], metav1.GroupVersionForDiscovery{GroupVersion: kind.GVK.GroupVersion().String(), Version: kind.GVK.Version}
		if !slices.Contains(group.Versions, served) {
			group.Versions = append(group.Versions, served)
		}
		if len(group.Versions) == 1 || version.CompareKubeAwareVersionStrings(served.Version, group.PreferredVersion.Version) > 0 {
			group.PreferredVersion = served
		}
	}
	return list
}
