package kinds

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
)

const controllerManager = "kube-controller-manager"

// StatusWriter names a field manager other than own that has written a template's status, or returns "". Karmada does not count, since it runs no Pods.
func StatusWriter(template *unstructured.Unstructured, own string) string {
	for _, entry := range read(template).at("metadata", "managedFields").items() {
		if manager := entry.at("manager").text(); entry.at("subresource").text() == "status" && manager != own && manager != karmadaManager {
			return manager
		}
	}
	return ""
}

// ShowsPods reports whether a workload's status, or a Pod's node, shows that it has or has had Pods.
func ShowsPods(obj *unstructured.Unstructured) bool {
	root := read(obj)
	status := root.at("status")
	switch kindOf(obj) {
	case pod:
		return root.at("spec", "nodeName").text() != ""
	case cronJob:
		return status.at("lastSuccessfulTime").present()
	default:
		return slices.ContainsFunc([]string{"replicas", "currentNumberScheduled", "active", "succeeded", "failed"}, func(key string) bool { return status.at(key).count() > 0 })
	}
}

// ForbidsPods reports whether an enforced ResourceQuota allows no Pods in its namespace.
func ForbidsPods(quota *unstructured.Unstructured) bool {
	root := read(quota)
	if root.at("spec", "scopes").present() || root.at("spec", "scopeSelector").present() {
		return false
	}
	return slices.ContainsFunc([]string{"pods", "count/pods"}, func(key string) bool { return root.at("status", "hard", key).text() == "0" })
}

// DropHubDefaults removes from obj the fields that the hub's admission, allocators and controllers have filled into template, which are those
// that no user's field manager owns. Without managed fields, as in a file, nothing is removed.
func DropHubDefaults(obj, template *unstructured.Unstructured) {
	var keys []string
	switch kindOf(obj) {
	case volumeClaim:
		keys = []string{"storageClassName"}
	case service:
		keys = []string{"ipFamilies", "ipFamilyPolicy"}
	case ingress:
		keys = []string{"ingressClassName"}
	case pod:
		keys = []string{"priorityClassName", "imagePullSecrets"}
	default:
		return
	}
	var owned []content.Fields
	for _, entry := range read(template).at("metadata", "managedFields").items() {
		if !entry.at("subresource").present() && entry.at("manager").text() != controllerManager {
			owned = append(owned, entry.at("fieldsV1", "f:spec").object())
		}
	}
	dropUnowned := func(parent field, key string, path ...string) {
		owns := func(fields content.Fields) bool { return content.Map(fields, path...)["f:"+key] != nil }
		if len(owned) > 0 && parent.at(key).present() && !slices.ContainsFunc(owned, owns) {
			delete(parent.object(), key)
		}
	}
	spec := read(obj).at("spec")
	for _, key := range keys {
		dropUnowned(spec, key)
	}
	for _, port := range spec.at("ports").items() {
		dropUnowned(port, "nodePort", "f:ports", fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, port.at("port").integer(), port.at("protocol").text()))
	}
}
