package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// causeProbe says what to look for on a member, about a copy whose own status does not tell what is wrong.
type causeProbe struct {
	// live is the copy. Nobody may change it.
	live *unstructured.Unstructured
	// unready is unset for a CronJob, and for a copy that runs well but has a dependency that the hub lacks.
	unready bool
	// pods is whether its Pods may tell.
	pods         bool
	dependencies []kinds.Dependency
	// missingOnHub counts the dependencies that the hub lacks. When one arrives, the probe starts afresh.
	missingOnHub int
}

// probeFor takes the dependencies that the hub lacks.
func probeFor(outcome Outcome, missing []placement.Reference) (p causeProbe, needed bool) {
	d := outcome.Description
	if !outcome.Known || outcome.Copy == nil || outcome.Finished != "" || !d.Cause.Generic() {
		return p, false
	}
	p = causeProbe{live: outcome.Copy, missingOnHub: len(missing), unready: d.Cause.Reason != "" || d.Ready != nil && *d.Ready < ptr.Deref(d.Desired, 0)}
	checkAll := p.unready || d.RunsLater
	if !checkAll && len(missing) == 0 {
		return p, false
	}
	p.pods = p.unready && d.Cause.Reason != kinds.ReasonNotObserved && kinds.PodSelector(p.live) != nil
	p.dependencies = slices.DeleteFunc(kinds.RequiredDependencies(p.live), func(dependency kinds.Dependency) bool {
		return !checkAll && !slices.Contains(missing, placement.Reference(dependency))
	})
	return p, p.pods || len(p.dependencies) > 0
}

// same ignores changes of the copy's status, which are many during a rollout.
func (p causeProbe) same(other causeProbe) bool {
	return p.live.GetUID() == other.live.GetUID() && p.live.GetGeneration() == other.live.GetGeneration() &&
		p.unready == other.unready && p.pods == other.pods && p.missingOnHub == other.missingOnHub && slices.Equal(p.dependencies, other.dependencies)
}

// probeResult is what was found. The zero value is nothing.
type probeResult struct {
	missing       kinds.Dependency
	cause         kinds.Cause
	podsForbidden bool
}

// probeRun is one run of a probe.
type probeRun struct {
	causeProbe
	result probeResult
	// final is whether there is no need to run it again.
	final bool
	err   error

	// These are for the reads.
	workload                 string
	selector                 labels.Selector
	knownCause, unknownCause *corev1.Pod
	lastEvent                time.Time
}

// runProbes reads one namespace of a member, and passes over what the account may not read.
// The runs share one list of Pods and one of Events, since the server scans the whole namespace for each list.
func runProbes(ctx context.Context, member client.Reader, namespace string, runs []*probeRun) {
	readDependencies(ctx, member, namespace, runs)
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *probeRun) bool { return !r.pods || r.err != nil || r.result != probeResult{} })
	if len(runs) == 0 {
		return
	}
	err := readPods(ctx, member, namespace, runs)
	needEvents := map[types.UID][]*probeRun{}
	for _, r := range runs {
		switch {
		case apierrors.IsForbidden(err):
			r.result.podsForbidden = true
		case err != nil:
			r.err = fmt.Errorf("listing its Pods: %w", err)
		case r.knownCause != nil:
			r.result.cause = kinds.PodCause(r.knownCause)
		case r.unknownCause == nil: // A Pod has not been made.
			needEvents[r.live.GetUID()] = append(needEvents[r.live.GetUID()], r)
		case r.unknownCause.Status.Phase == corev1.PodPending: // The Events of one that runs are of the past.
			needEvents[r.unknownCause.UID] = append(needEvents[r.unknownCause.UID], r)
		}
	}
	if len(needEvents) > 0 {
		readEvents(ctx, member, namespace, needEvents)
	}
}

// readDependencies reads each dependency once, and finds each run's first that is missing.
func readDependencies(ctx context.Context, member client.Reader, namespace string, runs []*probeRun) {
	type response struct {
		isCopy bool
		err    error
	}
	responses := map[kinds.Dependency]response{}
	for _, r := range runs {
		r.final = !r.unready
		for _, dependency := range r.dependencies {
			got, known := responses[dependency]
			if !known {
				obj := &metav1.PartialObjectMetadata{}
				obj.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(dependency.Kind))
				got.err = member.Get(ctx, client.ObjectKey{Namespace: namespace, Name: dependency.Name}, obj)
				got.isCopy = obj.Labels[HubLabel] != ""
				responses[dependency] = got
			}
			if apierrors.IsNotFound(got.err) {
				r.result.missing, r.final = dependency, false
				break
			}
			if got.err != nil && !apierrors.IsForbidden(got.err) {
				r.err, r.final = fmt.Errorf("reading the %s %s: %w", dependency.Kind, dependency.Name, got.err), false
				break
			}
			r.final = r.final && (!got.isCopy || r.missingOnHub == 0) // A copy goes if its template has.
		}
	}
}

// readPods finds each run's newest unready Pod whose status has a cause, and the newest whose status has none.
func readPods(ctx context.Context, member client.Reader, namespace string, runs []*probeRun) error {
	for _, r := range runs {
		r.workload, r.selector = r.live.GetName(), kinds.PodSelector(r.live)
	}
	opts := []client.ListOption{client.InNamespace(namespace)}
	if len(runs) == 1 {
		opts = append(opts, client.MatchingLabelsSelector{Selector: runs[0].selector})
	}
	return content.EachListed(ctx, member, &corev1.PodList{}, func(pod *corev1.Pod) error {
		for _, r := range runs {
			if !r.selector.Matches(labels.Set(pod.Labels)) || !kinds.IsUnreadyPodOf(pod, r.workload) {
				continue
			}
			newest := &r.unknownCause
			if kinds.PodCause(pod).Reason != "" {
				newest = &r.knownCause
			}
			// The newest Pod is of the newest spec, and of those the first by name stays the same from one run to the next.
			if *newest == nil || (*newest).CreationTimestamp.Before(&pod.CreationTimestamp) {
				*newest = pod.DeepCopy() // The item would keep its whole page in memory.
			}
		}
		return nil
	}, opts...)
}

// readEvents takes the runs by the object whose Events they need. Each gets the cause in the last Event that has one, unless a Pod has been made since.
func readEvents(ctx context.Context, member client.Reader, namespace string, runs map[types.UID][]*probeRun) {
	opts := []client.ListOption{client.InNamespace(namespace)}
	if uids := slices.Collect(maps.Keys(runs)); len(uids) == 1 {
		opts = append(opts, client.MatchingFields{"involvedObject.uid": string(uids[0])})
	}
	err := content.EachListed(ctx, member, &corev1.EventList{}, func(event *corev1.Event) error {
		for _, r := range runs[event.InvolvedObject.UID] {
			if next := kinds.EventCause(event); (next.Reason != "" || event.Reason == "SuccessfulCreate") && lastSeen(event).After(r.lastEvent) {
				r.result.cause, r.lastEvent = next, lastSeen(event)
			} else if next.Reason != "" && lastSeen(event).Equal(r.lastEvent) { // Times are in whole seconds, and a quota refuses the Pod after the last that fits.
				r.result.cause = next
			}
		}
		return nil
	}, opts...)
	if err != nil && !apierrors.IsForbidden(err) {
		for _, r := range slices.Concat(slices.Collect(maps.Values(runs))...) {
			r.err = fmt.Errorf("listing Events: %w", err)
		}
	}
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
