package kinds

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Health is like Healthy, but returns nil for a custom workload whose status does not show its health. replicasPath is its Workload's Path.
func Health(live *unstructured.Unstructured, replicasPath string) *bool {
	healthy := Healthy(live)
	if !healthy || !Custom(kindOf(live)) || replicasPath == "" && !RunsPods(live) {
		return &healthy
	}
	root := read(live)
	status, wanted := root.at("status"), root.at(splitPath(cmp.Or(replicasPath, defaultReplicasPath))...).integer()
	for _, key := range []string{"readyReplicas", "availableReplicas"} {
		if ready, counted := status.at(key).value.(int64); counted {
			return new(ready >= wanted)
		}
	}
	// A ready count of 0 is often omitted, so a status with only the total of replicas does not show health.
	saysReady := trueCondition(status, "Ready").present() || trueCondition(status, "Available").present()
	if len(status.object()) == 0 || wanted > 0 && status.at("replicas").present() && !saysReady {
		return nil
	}
	return &healthy
}

// Healthy reports whether a member's copy is working. A missing copy is not healthy.
func Healthy(live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	root := read(live)
	status := root.at("status")
	count := func(key string) int32 { return status.at(key).count() }
	var healthy bool
	switch kindOf(live) {
	case deployment, statefulSet:
		desired, updated := root.at("spec", "replicas").countOr(1), count("updatedReplicas")
		healthy = observed(root) && updated >= replicasToUpdate(root, desired) && count("availableReplicas") >= max(desired, updated)
	case replicaSet:
		healthy = observed(root) && count("availableReplicas") >= root.at("spec", "replicas").countOr(1)
	case daemonSet:
		desired, updated := count("desiredNumberScheduled"), count("updatedNumberScheduled")
		healthy = observed(root) && updated >= replicasToUpdate(root, desired) && count("numberAvailable") >= max(desired, updated)
	case service:
		healthy = !isLoadBalancer(root) || hasAddress(status)
	case ingress:
		healthy = hasAddress(status)
	case pod:
		phase := status.at("phase").text()
		healthy = phase == "Succeeded" || phase == "Running" && trueCondition(status, "Ready").present()
	case volumeClaim:
		healthy = status.at("phase").text() == "Bound"
	case budget:
		healthy = count("currentHealthy") >= count("desiredHealthy")
	default:
		return !Custom(kindOf(live)) || healthyByConvention(root)
	}
	return healthy && root.err() == nil
}

// replicasToUpdate returns how many replicas a rollout updates by itself. The others wait for the user, maybe for good.
func replicasToUpdate(root field, desired int32) int32 {
	strategy := root.at("spec", "updateStrategy")
	if root.at("spec", "paused").isTrue() || strategy.at("type").text() == "OnDelete" {
		return 0
	}
	return desired - strategy.at("rollingUpdate", "partition").count()
}

// healthyByConvention reads the fields that kstatus reads, and the condition Available. A status without them counts as healthy.
func healthyByConvention(root field) bool {
	status := root.at("status")
	if root.at("metadata", "deletionTimestamp").present() {
		return false
	}
	if generation, is := status.at("observedGeneration").value.(int64); is && generation < root.at("metadata", "generation").integer() {
		return false
	}
	return !slices.ContainsFunc(status.at("conditions").items(), func(condition field) bool {
		switch holds := condition.at("status").text() == "True"; condition.at("type").text() {
		case "Reconciling", "Stalled":
			return holds
		case "Ready", "Available":
			return !holds
		}
		return false
	})
}

func observed(root field) bool {
	return root.at("status", "observedGeneration").integer() >= root.at("metadata", "generation").integer()
}

func isLoadBalancer(root field) bool { return root.at("spec", "type").text() == "LoadBalancer" }

func hasAddress(status field) bool {
	return slices.ContainsFunc(status.at("loadBalancer", "ingress").items(), func(entry field) bool {
		return entry.at("ip").text() != "" || entry.at("hostname").text() != ""
	})
}

// trueCondition returns the condition, or an absent field unless it is true.
func trueCondition(status field, conditionType string) field {
	for _, condition := range status.at("conditions").items() {
		if condition.at("type").text() == conditionType && condition.at("status").text() == "True" {
			return condition
		}
	}
	return field{first: status.first}
}
