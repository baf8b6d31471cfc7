package kinds

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The reasons that skein gives for a copy that is not healthy. The others are the member's own, such as ImagePullBackOff.
const (
	ReasonNotObserved       = "NotObserved"
	ReasonRollingOut        = "RollingOut"
	ReasonNotReady          = "NotReady"
	ReasonQuotaExceeded     = "QuotaExceeded"
	ReasonMissingDependency = "MissingDependency"
)

// ReasonScalingReverted is for a copy whose replicas the member keeps changing, while skein keeps undoing that.
const ReasonScalingReverted = "ScalingReverted"

// Cause says why a copy is not healthy. The zero value is no cause.
type Cause struct{ Reason, Message string }

// Generic reports whether the cause says no more than that the copy is not ready, or is none.
func (c Cause) Generic() bool {
	return slices.Contains([]string{"", ReasonNotObserved, ReasonRollingOut, ReasonNotReady, "ProgressDeadlineExceeded"}, c.Reason)
}

// Description is what a member's copy says of itself.
type Description struct {
	// Desired and Ready count a workload's replicas. Each is nil if it is not known.
	Desired, Ready *int32
	// Cause is set if Health is false. It is also set for a failed Job, and for a Deployment that still runs on its old Pods.
	// Those count as healthy for a failover, which would not help them.
	Cause Cause
	// RunsLater is set for a CronJob, whose status does not show whether its Pods can start.
	RunsLater bool
}

// Describe reads a member's copy. replicasPath is its Workload's Path.
// Messages of skein's own have no counts, so that they do not change with each Pod.
func Describe(live *unstructured.Unstructured, replicasPath string) (d Description) {
	root, gk := read(live), kindOf(live)
	status, healthy := root.at("status"), Health(live, replicasPath)
	unhealthy := healthy != nil && !*healthy
	count := func(key string) int32 { return status.at(key).count() }
	switch gk {
	case deployment, statefulSet, replicaSet:
		d.Desired, d.Ready = new(root.at("spec", "replicas").countOr(1)), new(count("readyReplicas"))
		updated := count("updatedReplicas")
		rollingOut := gk != replicaSet && updated < replicasToUpdate(root, *d.Desired) || gk == deployment && count("replicas") > updated
		if root.at("spec", "paused").isTrue() {
			rollingOut = unhealthy
		}
		d.Cause = workloadCause(root, rollingOut)
	case daemonSet:
		d.Desired, d.Ready = new(count("desiredNumberScheduled")), new(count("numberReady"))
		d.Cause = workloadCause(root, count("updatedNumberScheduled") < replicasToUpdate(root, *d.Desired))
	case job:
		return describeJob(live)
	case cronJob:
		d.RunsLater = true
	case pod:
		d = describePod(live, unhealthy)
	default:
		if Custom(gk) && replicasPath != "" {
			d.Desired = new(root.at(splitPath(replicasPath)...).count())
			if key := firstPresent(status, "readyReplicas", "availableReplicas"); key != "" {
				d.Ready = new(count(key))
			}
		}
		if unhealthy {
			d.Cause = otherCause(live)
		}
	}
	if unhealthy {
		d.Cause = cmp.Or(d.Cause, Cause{ReasonNotReady, "some of its replicas are not available"})
	}
	return d
}

func firstPresent(parent field, keys ...string) string {
	for _, key := range keys {
		if parent.at(key).present() {
			return key
		}
	}
	return ""
}

func notObserved() Cause {
	return Cause{ReasonNotObserved, "no controller on the cluster has acted on its last change"}
}

func workloadCause(root field, rollingOut bool) Cause {
	if !observed(root) {
		return notObserved() // Its conditions are those of an earlier spec.
	}
	status := root.at("status")
	if failure := trueCondition(status, "ReplicaFailure"); failure.present() {
		return refusal(cmp.Or(failure.at("reason").text(), "ReplicaFailure"), failure.at("message").text())
	}
	for _, condition := range status.at("conditions").items() {
		if condition.at("reason").text() == "ProgressDeadlineExceeded" {
			return causeOf(condition)
		}
	}
	switch {
	case !rollingOut:
		return Cause{}
	case root.at("spec", "paused").isTrue():
		return Cause{ReasonRollingOut, "its rollout is paused"}
	default:
		return Cause{ReasonRollingOut, "its rollout has not finished"}
	}
}

// refusal tells a ResourceQuota, by the words of its admission plugin, from the other causes for which a Pod is not made.
func refusal(reason, message string) Cause {
	if strings.Contains(message, "exceeded quota: ") {
		reason = ReasonQuotaExceeded
	}
	return Cause{reason, message}
}

func causeOf(condition field) Cause {
	state := "its condition " + condition.at("type").text() + " is " + condition.at("status").text()
	return Cause{cmp.Or(condition.at("reason").text(), ReasonNotReady), cmp.Or(condition.at("message").text(), state)}
}

func describeJob(live *unstructured.Unstructured) Description {
	root := read(live)
	status := root.at("status")
	switch finished := Finished(live); {
	case finished == Failed:
		failure := trueCondition(status, "Failed")
		if !failure.present() {
			failure = trueCondition(status, "FailureTarget")
		}
		return Description{Cause: Cause{cmp.Or(failure.at("reason").text(), Failed), cmp.Or(failure.at("message").text(), "it has failed")}}
	case finished != "":
		return Description{}
	case root.at("spec", "suspend").isTrue():
		return Description{Desired: new(int32(0)), Ready: new(status.at("ready").count())}
	}
	desired, succeeded := root.at("spec", "parallelism").countOr(1), status.at("succeeded").count()
	if completions, has := Completions(live); has {
		desired = min(desired, max(completions-succeeded, 0))
	} else if succeeded > 0 { // No more Pods are started.
		desired = status.at("active").count()
	}
	return Description{Desired: &desired, Ready: new(status.at("ready").count())}
}

func otherCause(live *unstructured.Unstructured) Cause {
	root := read(live)
	status := root.at("status")
	switch kindOf(live) {
	case service, ingress:
		return Cause{"NoAddress", "its load balancer has no address"}
	case volumeClaim:
		return Cause{"NotBound", "it is " + cmp.Or(status.at("phase").text(), "Pending")}
	case budget:
		return Cause{ReasonNotReady, "fewer of its Pods are healthy than it asks for"}
	}
	if root.at("metadata", "deletionTimestamp").present() {
		return Cause{"Terminating", "it is being deleted"}
	}
	if _, has := status.at("observedGeneration").value.(int64); has && !observed(root) {
		return notObserved()
	}
	// Stalled says most, and Reconciling least.
	for _, name := range []string{"Stalled", "Ready", "Available", "Reconciling"} {
		for _, condition := range status.at("conditions").items() {
			if condition.at("type").text() == name && (condition.at("status").text() == "True") == (name == "Stalled" || name == "Reconciling") {
				return causeOf(condition)
			}
		}
	}
	return Cause{}
}
