package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/content"
)

const reasonCrashLoop = "CrashLoopBackOff"

// crashLoopReset is how long a container must run for the kubelet to forget its crashes.
const crashLoopReset = 10 * time.Minute

// PodSelector returns the selector of a workload's Pods, or nil if it has none that can be read.
func PodSelector(live *unstructured.Unstructured) labels.Selector {
	var spec metav1.LabelSelector
	if !RunsPods(live) || runtime.DefaultUnstructuredConverter.FromUnstructured(content.Map(live.Object, "spec", "selector"), &spec) != nil {
		return nil
	}
	if selector, err := metav1.LabelSelectorAsSelector(&spec); err == nil && !selector.Empty() {
		return selector
	}
	return nil
}

// IsUnreadyPodOf reports whether a Pod that the workload's selector matches is one that the workload waits for.
func IsUnreadyPodOf(p *corev1.Pod, workload string) bool {
	if owner := metav1.GetControllerOf(p); owner != nil && !strings.HasPrefix(owner.Name, workload) {
		return false // The name of a Deployment's ReplicaSet starts with the Deployment's.
	}
	ready := slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return !ready && p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

// PodCause says what keeps a Pod from being ready, if its status tells.
func PodCause(p *corev1.Pod) Cause {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return Cause{cmp.Or(c.Reason, corev1.PodReasonUnschedulable), fmt.Sprintf("Pod %s: %s", p.Name, cmp.Or(c.Message, "it has no node"))}
		}
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if cause := containerCause(c); cause.Reason != "" {
			return Cause{cause.Reason, fmt.Sprintf("Pod %s, container %s: %s", p.Name, c.Name, cause.Message)}
		}
	}
	return Cause{}
}

// containerCause quotes only why a pull or the configuration failed. What a container or its start reports may have the values of Secrets.
func containerCause(c corev1.ContainerStatus) Cause {
	var waiting corev1.ContainerStateWaiting
	if c.State.Waiting != nil {
		waiting = *c.State.Waiting
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		return Cause{waiting.Reason, strings.TrimSuffix(fmt.Sprintf("cannot pull %s: %s", c.Image, waiting.Message), ": ")}
	case "CreateContainerConfigError":
		return Cause{waiting.Reason, waiting.Message}
	case "ContainerCreating", "PodInitializing":
		return Cause{}
	case "", reasonCrashLoop:
	default:
		return Cause{waiting.Reason, "it cannot be started; see the Pod's status"}
	}
	if running := c.State.Running; running != nil && time.Since(running.StartedAt.Time) > crashLoopReset {
		return Cause{}
	}
	// A container that keeps crashing is in turn running, terminated and waiting. All three give one cause.
	if last := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); !c.Ready && last != nil && (last.ExitCode != 0 || waiting.Reason != "") {
		return Cause{reasonCrashLoop, fmt.Sprintf("it has exited with code %d (%s)", last.ExitCode, cmp.Or(last.Reason, "Error"))}
	}
	if waiting.Reason != "" {
		return Cause{reasonCrashLoop, "it keeps exiting"}
	}
	return Cause{}
}

// EventCause reads a Warning about a workload or a Pod. It knows the causes that show nowhere else, such as a quota that refuses a StatefulSet's Pods.
func EventCause(event *corev1.Event) Cause {
	switch event.Reason {
	case "FailedCreate":
		return refusal(event.Reason, event.Message)
	case "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox":
		return Cause{event.Reason, fmt.Sprintf("Pod %s: %s", event.InvolvedObject.Name, event.Message)}
	}
	return Cause{}
}

func describePod(live *unstructured.Unstructured, unhealthy bool) Description {
	switch phase := corev1.PodPhase(read(live).at("status", "phase").text()); {
	case phase == corev1.PodSucceeded:
		return Description{}
	case phase == corev1.PodFailed:
		return Description{Cause: Cause{Failed, "it has failed"}}
	case !unhealthy:
		return Description{Desired: new(int32(1)), Ready: new(int32(1))}
	}
	d := Description{Desired: new(int32(1)), Ready: new(int32(0)), Cause: Cause{ReasonNotReady, "it is not ready"}}
	// The spec is left out, since its quantities may be slow to parse.
	if typed, err := content.As(&corev1.Pod{}, content.Fields{"status": live.Object["status"]}); err == nil {
		typed.Name = live.GetName()
		d.Cause = cmp.Or(PodCause(typed), d.Cause)
	}
	return d
}
