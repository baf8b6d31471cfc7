package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// question says what to look for on a member, about a copy whose own status does not tell what is wrong.
type question struct {
	// live is the copy. Nobody may change it.
	live *unstructured.Unstructured
	// unready is unset for a copy that runs well, and has a dependency that the hub lacks.
	unready bool
	// pods is whether its Pods may tell.
	pods         bool
	dependencies []kinds.Dependency
	// hubLacks counts the dependencies that the hub lacks. When one arrives, the question is asked afresh.
	hubLacks int
}

// questionFor takes the dependencies that the hub lacks.
func questionFor(outcome Outcome, missing []placement.Reference) (q question, needed bool) {
	d := outcome.Description
	if !outcome.Known || outcome.Copy == nil || outcome.Finished != "" || !d.Cause.Generic() {
		return q, false
	}
	q = question{live: outcome.Copy, hubLacks: len(missing), unready: d.Cause.Reason != "" || d.Ready != nil && *d.Ready < ptr.Deref(d.Desired, 0)}
	if !q.unready && len(missing) == 0 {
		return q, false
	}
	q.pods = q.unready && d.Cause.Reason != kinds.ReasonNotObserved && kinds.PodSelector(q.live) != nil
	q.dependencies = slices.DeleteFunc(kinds.RequiredDependencies(q.live), func(dependency kinds.Dependency) bool {
		return !q.unready && !slices.Contains(missing, placement.Reference(dependency))
	})
	return q, q.pods || len(q.dependencies) > 0
}

// same ignores changes of the copy's status, which are many during a rollout.
func (q question) same(other question) bool {
	return q.live.GetUID() == other.live.GetUID() && q.live.GetGeneration() == other.live.GetGeneration() &&
		q.unready == other.unready && q.pods == other.pods && q.hubLacks == other.hubLacks && slices.Equal(q.dependencies, other.dependencies)
}

// answer is what was found. The zero value is nothing.
type answer struct {
	missing       kinds.Dependency
	cause         kinds.Cause
	podsForbidden bool
}

// ask reads the member, and passes over what the account may not read. settled is whether there is no need to ask again.
func (q question) ask(ctx context.Context, member client.Reader) (found answer, settled bool, err error) {
	settled = !q.unready
	for _, dependency := range q.dependencies {
		obj := &metav1.PartialObjectMetadata{}
		obj.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(dependency.Kind))
		switch err := member.Get(ctx, client.ObjectKey{Namespace: q.live.GetNamespace(), Name: dependency.Name}, obj); {
		case apierrors.IsNotFound(err):
			return answer{missing: dependency}, false, nil
		case apierrors.IsForbidden(err):
		case err != nil:
			return found, false, fmt.Errorf("reading the %s %s: %w", dependency.Kind, dependency.Name, err)
		case obj.Labels[HubLabel] != "":
			settled = false // It is a copy, and goes if its template has.
		}
	}
	if q.pods {
		found, err = q.askPods(ctx, member)
	}
	return found, settled, err
}

func (q question) askPods(ctx context.Context, member client.Reader) (found answer, err error) {
	// The newest Pod is of the newest spec, and of those the first by name stays the same from one look to the next.
	var explained, unexplained *corev1.Pod
	newest := func(best, pod *corev1.Pod) *corev1.Pod {
		if best == nil || best.CreationTimestamp.Before(&pod.CreationTimestamp) {
			return pod.DeepCopy() // The item would keep its whole page in memory.
		}
		return best
	}
	err = content.EachListed(ctx, member, &corev1.PodList{}, func(pod *corev1.Pod) error {
		switch {
		case !kinds.IsUnreadyPodOf(pod, q.live.GetName()):
		case kinds.PodCause(pod).Reason != "":
			explained = newest(explained, pod)
		default:
			unexplained = newest(unexplained, pod)
		}
		return nil
	}, client.InNamespace(q.live.GetNamespace()), client.MatchingLabelsSelector{Selector: kinds.PodSelector(q.live)})
	switch {
	case apierrors.IsForbidden(err):
		return answer{podsForbidden: true}, nil
	case err != nil:
		return found, fmt.Errorf("listing its Pods: %w", err)
	case explained != nil:
		found.cause = kinds.PodCause(explained)
	case unexplained == nil: // A Pod has not been made.
		found.cause, err = q.askEvents(ctx, member, q.live.GetUID())
	case unexplained.Status.Phase == corev1.PodPending: // The Events of one that runs are of the past.
		found.cause, err = q.askEvents(ctx, member, unexplained.UID)
	}
	return found, err
}

// askEvents returns the cause in the last Event that has one, unless a Pod has been made since.
func (q question) askEvents(ctx context.Context, member client.Reader, about types.UID) (cause kinds.Cause, err error) {
	var last time.Time
	err = content.EachListed(ctx, member, &corev1.EventList{}, func(event *corev1.Event) error {
		if next := kinds.EventCause(event); (next.Reason != "" || event.Reason == "SuccessfulCreate") && lastSeen(event).After(last) {
			cause, last = next, lastSeen(event)
		} else if next.Reason != "" && lastSeen(event).Equal(last) { // Times are in whole seconds, and a quota refuses the Pod after the last that fits.
			cause = next
		}
		return nil
	}, client.InNamespace(q.live.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(about)})
	if err != nil && !apierrors.IsForbidden(err) {
		return cause, fmt.Errorf("listing Events: %w", err)
	}
	return cause, nil
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	default:
		return event.CreationTimestamp.Time
	}
}
