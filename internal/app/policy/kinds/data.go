package kinds

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// HoldsData reports whether deleting a copy of obj may delete data that the hub cannot make again.
func HoldsData(obj *unstructured.Unstructured) bool {
	spec := read(obj).at("spec")
	switch gk := kindOf(obj); {
	case gk == volumeClaim, gk == volume, gk == crd, gk == namespace, gk.Group == "snapshot.storage.k8s.io" && gk.Kind != "VolumeSnapshotClass":
		return true
	case gk == statefulSet:
		return deletesClaims(spec, "whenDeleted")
	case Custom(gk):
		return makesClaims(spec)
	default:
		return false
	}
}

// LosesDataWhenScaledDown reports whether obj's controller deletes the claims of the replicas that are taken away.
func LosesDataWhenScaledDown(obj *unstructured.Unstructured) bool {
	return deletesClaims(read(obj).at("spec"), "whenScaled")
}

func deletesClaims(spec field, when string) bool {
	return len(spec.at("volumeClaimTemplates").list()) > 0 && spec.at("persistentVolumeClaimRetentionPolicy", when).text() == "Delete"
}

// makesClaims reports whether a custom kind has a template for claims, which its controller may delete with it.
func makesClaims(spec field) (found bool) {
	walk(spec, maxTemplateDepth, func(key string, _ field) (descend bool) {
		found = found || key == "volumeClaimTemplates" || key == "volumeClaimTemplate"
		return key != "ephemeral" // Such a claim goes with its Pod in any case.
	})
	return found
}
