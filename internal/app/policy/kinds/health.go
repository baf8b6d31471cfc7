package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Healthy reports whether a member's copy does its work. A kind that skein does not know always does; a missing copy never.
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
		updated := count("updatedReplicas")
		healthy = observed(root) && updated >= root.at("spec", "replicas").countOr(1) && count("availableReplicas") >= updated
	case replicaSet:
		healthy = observed(root) && count("availableReplicas") >= root.at("spec", "replicas").countOr(1)
	case daemonSet:
		updated := count("updatedNumberScheduled")
		healthy = observed(root) && updated >= count("desiredNumberScheduled") && count("numberAvailable") >= updated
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
		return true
	}
	return healthy && root.err() == nil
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
