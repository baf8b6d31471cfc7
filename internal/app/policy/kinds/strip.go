package kinds

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

const (
	boundByController = "pv.kubernetes.io/bound-by-controller"
	tokenVolumePrefix = "kube-api-access-"
)

// Strip returns a deep copy of template without what belongs to the hub alone.
func Strip(template *unstructured.Unstructured) *unstructured.Unstructured {
	obj := template.DeepCopy()
	delete(obj.Object, "status")
	stripKind(obj)
	stripMetadata(content.Map(obj.Object, "metadata"))
	if path := PodSpecPath(kindOf(obj)); len(path) > 1 {
		// Older servers and kubectl write "creationTimestamp: null" in Pod templates.
		dropNulls(content.Map(content.Map(obj.Object, path[:len(path)-1]...), "metadata"))
	}
	return obj
}

func stripMetadata(metadata content.Fields) {
	drop(metadata, "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink", "ownerReferences", "finalizers", "generateName")
	dropNulls(metadata)
	drop(content.Map(metadata, "annotations"), corev1.LastAppliedConfigAnnotation, placement.RescheduleAnnotation, origin.Annotation)
	for _, key := range []string{"labels", "annotations"} {
		maps.DeleteFunc(content.Map(metadata, key), func(name string, value any) bool { return value == nil || isMark(name) })
		dropIfEmpty(metadata, key)
	}
}

func isMark(key string) bool {
	prefix, _, qualified := strings.Cut(key, "/")
	return key == KarmadaLabel || qualified && (prefix == "propagationpolicy.karmada.io" || prefix == "clusterpropagationpolicy.karmada.io" || prefix == "placement.skein.dev")
}

func stripKind(obj *unstructured.Unstructured) {
	spec := content.Map(obj.Object, "spec")
	labels := content.Map(obj.Object, "metadata", "labels")
	annotations := content.Map(obj.Object, "metadata", "annotations")
	switch kindOf(obj) {
	case deployment:
		drop(annotations, "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")
	case daemonSet:
		// Each server counts this for itself.
		drop(annotations, "deprecated.daemonset.template.generation")
	case service:
		if spec["clusterIP"] != corev1.ClusterIPNone && !slices.Contains(read(obj).at("spec", "clusterIPs").list(), any(corev1.ClusterIPNone)) {
			drop(spec, "clusterIP", "clusterIPs")
		}
		// The hub's port may be taken on a member, and cannot change there.
		drop(spec, "healthCheckNodePort")
	case job:
		stripJob(spec, labels)
	case serviceAccount:
		dropNamed(read(obj), "secrets", startsWith(obj.GetName()+"-token-"))
	case secret:
		if obj.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			drop(obj.Object, "data")
			drop(annotations, corev1.ServiceAccountUIDKey)
			// The hub's record of when its own token was used.
			drop(labels, "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since")
		}
	case volumeClaim:
		// A claim that says it is bound to a volume that the member lacks is Lost there.
		if annotations[boundByController] != nil {
			drop(spec, "volumeName")
		}
		drop(annotations, boundByController, "pv.kubernetes.io/bind-completed", "volume.kubernetes.io/selected-node",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner", "volume.kubernetes.io/storage-resizer")
	case volume:
		// With the UID of the hub's claim, a member would treat the volume as Released, and might delete its data.
		if annotations[boundByController] != nil {
			drop(spec, "claimRef")
		}
		drop(content.Map(spec, "claimRef"), "uid", "resourceVersion")
		drop(annotations, boundByController)
	case pod:
		stripPod(read(obj).at("spec"))
	case namespace:
		drop(spec, "finalizers")
		dropIfEmpty(obj.Object, "spec")
		drop(labels, corev1.LabelMetadataName)
	case clusterRole:
		// The member's controller fills these in from the member's roles.
		if obj.Object["aggregationRule"] != nil {
			drop(obj.Object, "rules")
		}
	}
}

func stripJob(spec, labels content.Fields) {
	// A member would delete the finished Job, which would then be put back and run again.
	drop(spec, "ttlSecondsAfterFinished")
	if spec["manualSelector"] == true {
		return
	}
	generated := []string{"controller-uid", batchv1.ControllerUidLabel, "job-name", batchv1.JobNameLabel}
	drop(labels, generated...)

	selector := content.Map(spec, "selector")
	drop(content.Map(selector, "matchLabels"), "controller-uid", batchv1.ControllerUidLabel)
	dropIfEmpty(selector, "matchLabels")
	dropIfEmpty(spec, "selector")

	podMetadata := content.Map(spec, "template", "metadata")
	drop(content.Map(podMetadata, "labels"), generated...)
	dropIfEmpty(podMetadata, "labels")
}

func stripPod(spec field) {
	// nodeName refers to a node of the hub. A member's admission computes the next three, and refuses other values. A Pod cannot be created
	// with ephemeral containers.
	drop(spec.object(), "nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers")
	// The member injects a token volume of its own.
	dropNamed(spec, "volumes", startsWith(tokenVolumePrefix))
	for _, list := range containerLists {
		for _, container := range spec.at(list).items() {
			dropNamed(container, "volumeMounts", startsWith(tokenVolumePrefix))
		}
	}
}

func drop(fields content.Fields, keys ...string) {
	for _, key := range keys {
		delete(fields, key)
	}
}

func dropNulls(fields content.Fields) {
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
}

func dropIfEmpty(fields content.Fields, key string) {
	if inner, ok := fields[key].(content.Fields); ok && len(inner) == 0 {
		delete(fields, key)
	}
}

func startsWith(prefix string) func(string) bool {
	return func(name string) bool { return strings.HasPrefix(name, prefix) }
}

// dropNamed removes the items with unwanted names from a list, and the list itself if that empties it.
func dropNamed(parent field, key string, unwanted func(name string) bool) {
	items := parent.at(key).items()
	var kept []any
	for _, item := range items {
		if !unwanted(item.at("name").text()) {
			kept = append(kept, item.value)
		}
	}
	switch len(kept) {
	case len(items):
	case 0:
		delete(parent.object(), key)
	default:
		parent.object()[key] = kept
	}
}
