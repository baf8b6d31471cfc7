package kinds

import (
	"cmp"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RetainReplicasLabel leaves a Deployment's replicas to the member, if it is "true".
const RetainReplicasLabel = "resourcetemplate.karmada.io/retain-replicas"

// Retains reports whether Retain may change an object of the kind.
func Retains(gk schema.GroupKind) bool { return retainer(gk) != nil }

// Retain changes desired so that a forced server-side apply of it keeps what the member has decided in live.
// Most of that needs no help: an apply keeps the fields that it has never set, unless they are inside an atomic value.
//
// live is nil for a copy that is yet to be made, to which Retain may add annotations that it needs later.
func Retain(desired, live *unstructured.Unstructured) {
	gk := kindOf(desired)
	if retain := retainer(gk); retain != nil && (live != nil || gk == serviceAccount) {
		retain(read(desired), read(cmp.Or(live, &unstructured.Unstructured{})))
	}
}

func retainer(gk schema.GroupKind) func(desired, live field) {
	switch gk {
	case deployment:
		return retainReplicas
	case service:
		return func(desired, live field) {
			takeIfSet(desired.at("spec"), live.at("spec"), "clusterIP", "clusterIPs", "healthCheckNodePort")
		}
	case ingress:
		return func(desired, live field) { takeIfUnset(desired.at("spec"), live.at("spec"), "ingressClassName") }
	case job:
		return retainJob
	case serviceAccount:
		return retainAccount
	case volumeClaim:
		return func(desired, live field) {
			take(desired.at("spec"), live.at("spec"), "volumeName")
			takeIfUnset(desired.at("spec"), live.at("spec"), "storageClassName")
		}
	case volume:
		return func(desired, live field) { take(desired.at("spec"), live.at("spec"), "claimRef") }
	case pod:
		return func(desired, live field) { retainPod(desired.at("spec"), live.at("spec")) }
	}
	return nil
}

// RetainedReplicas returns the replicas of a Deployment that leaves them to the member, and nil for any other object.
func RetainedReplicas(obj *unstructured.Unstructured) *int32 {
	if kindOf(obj) != deployment || !retainsReplicas(read(obj)) {
		return nil
	}
	return new(read(obj).at("spec", "replicas").countOr(1))
}

// LacksReplicas reports whether a rendered workload has no replicas field, as after an override that removes it. path is the Workload's.
func LacksReplicas(desired *unstructured.Unstructured, path string) bool {
	keys := ReplicasField(kindOf(desired), path)
	return keys != nil && !read(desired).at(keys...).present()
}

// KeepReplicas gives a workload that LacksReplicas those of live.
// An apply without them would remove the field if an earlier apply owns it, and the server would default it to 1.
func KeepReplicas(desired, live *unstructured.Unstructured, path string) {
	keys := ReplicasField(kindOf(desired), path)
	parent, key := keys[:len(keys)-1], keys[len(keys)-1]
	take(read(desired).at(parent...), read(live).at(parent...), key)
}

func retainsReplicas(root field) bool {
	return root.at("metadata", "labels", RetainReplicasLabel).text() == "true"
}

func retainReplicas(desired, live field) {
	if retainsReplicas(desired) {
		take(desired.at("spec"), live.at("spec"), "replicas")
	}
}

func retainJob(desired, live field) {
	// A selector is atomic, and the member has added its Job's UID to it.
	if !desired.at("spec", "manualSelector").isTrue() {
		takeIfSet(desired.at("spec"), live.at("spec"), "selector")
	}
	// Only an Indexed Job's completions can change.
	if live.at("spec", "completionMode").text() != string(batchv1.IndexedCompletion) {
		takeIfSet(desired.at("spec"), live.at("spec"), "completions")
	}
}

// retainPod keeps what the member's admission has added, in its order, since a Pod's spec is almost entirely immutable.
func retainPod(desired, live field) {
	take(desired, live, "nodeName", "serviceAccountName", "serviceAccount", "volumes")
	takeIfUnset(desired, live, "priorityClassName", "imagePullSecrets")
	addExtras(desired, live, "tolerations")
	// A scheduling gate that the member has removed cannot be added again.
	closed := names(live.at("schedulingGates"))
	dropNamed(desired, "schedulingGates", func(gate string) bool { return !slices.Contains(closed, gate) })
	for _, list := range []string{"containers", "initContainers"} {
		for _, container := range desired.at(list).items() {
			for _, running := range live.at(list).items() {
				if running.at("name").text() == container.at("name").text() {
					take(container, running, "volumeMounts")
				}
			}
		}
	}
}

// take copies from live to desired those of the keys that live has.
func take(desired, live field, keys ...string) {
	for _, key := range keys {
		if into, kept := desired.object(), live.at(key); into != nil && kept.present() {
			into[key] = runtime.DeepCopyJSONValue(kept.value)
		}
	}
}

// takeIfUnset copies those of the keys that only live has. An apply would remove one that an earlier apply has set.
func takeIfUnset(desired, live field, keys ...string) {
	for _, key := range keys {
		if !desired.at(key).present() {
			take(desired, live, key)
		}
	}
}

// takeIfSet copies from live to desired those of the keys that both have.
func takeIfSet(desired, live field, keys ...string) {
	for _, key := range keys {
		if desired.at(key).present() {
			take(desired, live, key)
		}
	}
}

// addExtras replaces desired's list, if it has one, with the live list followed by the items that the live list lacks.
func addExtras(desired, live field, key string) {
	wanted := desired.at(key).list()
	if wanted == nil {
		return
	}
	take(desired, live, key)
	merged := desired.at(key).list()
	for _, item := range wanted {
		if !slices.ContainsFunc(merged, func(other any) bool { return reflect.DeepEqual(item, other) }) {
			merged = append(merged, item)
		}
	}
	desired.object()[key] = merged
}

func names(list field) []string {
	var names []string
	for _, item := range list.items() {
		names = append(names, item.at("name").text())
	}
	return names
}
