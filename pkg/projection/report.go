package projection

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/core/workqueue"
	kubestatus "github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/internal/util/logging"
)

// report shows a projection's state in the log, in metrics and, if it is the cluster's, in its status and in Events.
func (c *Controller) report(ctx context.Context, of id) workqueue.Outcome {
	log := logging.From(ctx).With(zap.String("projection", of.name))
	written, status, known := c.observe(log, of)
	if !known || of.static {
		return workqueue.Outcome{}
	}
	working, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	err := c.writeStatus(working, written, status)
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		log.Warn("Cannot report on the projection", zap.Error(err))
	}
	return workqueue.Outcome{Retry: err != nil}
}

func (c *Controller) observe(log *zap.Logger, of id) (written definition, status v1alpha1.ProjectionStatus, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.projections[of]
	if p == nil || !p.tried() || !c.initialized {
		return written, status, false
	}
	c.count(p)
	if status.Conditions = c.conditions(p); status.Conditions == nil {
		return written, status, false
	}
	if status.ObservedGeneration = p.of.Generation; p.isRouted() {
		status.ServedPaths = []string{path.Join("/apis", p.routed.Group, p.routed.Version, p.routed.Resource)}
	}
	if p.verified != nil {
		status.LastValid = p.verified.spec()
	}
	for _, each := range status.Conditions {
		switch fields := []zap.Field{zap.String("condition", each.Type), zap.String("reason", each.Reason)}; {
		case slices.Contains(p.logged, each):
		case each.Status == metav1.ConditionFalse:
			log.Warn("Projection status", append(fields, zap.String("detail", each.Message))...)
		case each.Type == v1alpha1.ConditionReady, meta.IsStatusConditionFalse(p.logged, each.Type):
			log.Info("Projection status", fields...)
		}
	}
	p.logged = slices.Clone(status.Conditions)
	return p.of, status, true
}

func (c *Controller) count(p *state) {
	label, unversioned, unshared := "failed", false, false
	if reason, _ := p.problem(); p.isRouted() {
		if label = "serving"; reason == reasonServingPrevious {
			label = "stale"
		}
		unversioned, unshared = c.unsafeWithPeers(p.serving)
	}
	undo := p.uncount
	p.uncount = c.series.Count(p.name, label, unversioned, unshared)
	undo()
}

func (c *Controller) writeStatus(ctx context.Context, written definition, wanted v1alpha1.ProjectionStatus) error {
	obj, err := c.clusterProjections().Get(ctx, written.Name, metav1.GetOptions{})
	if err != nil || obj.GetUID() != written.UID || obj.GetGeneration() != written.Generation {
		return client.IgnoreNotFound(err) // If the projection has changed, a new compilation will report it.
	}
	stored, err := statusOf(obj)
	if err != nil {
		return err
	}
	wanted.LastValid = cmp.Or(wanted.LastValid, stored.LastValid)
	conditions := slices.DeleteFunc(slices.Clone(stored.Conditions), func(old metav1.Condition) bool {
		return meta.FindStatusCondition(wanted.Conditions, old.Type) == nil
	})
	for _, each := range wanted.Conditions {
		each.ObservedGeneration = wanted.ObservedGeneration
		meta.SetStatusCondition(&conditions, each)
	}
	wanted.Conditions = conditions
	next, err := kubestatus.Set(obj, &wanted)
	if err != nil {
		return err
	}
	if changed, err := kubestatus.ByDynamic(c.clusterProjections()).Write(ctx, obj, next); changed == nil {
		return client.IgnoreNotFound(err)
	}
	// The comparison is with the stored status, so that neither a restart nor a second replica repeats an Event.
	if event := eventFor(wanted); c.recorder != nil && event.Reason != eventFor(stored).Reason {
		projection := &corev1.ObjectReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: projectionKind, Name: written.Name, UID: written.UID}
		c.recorder.Event(projection, event.Type, event.Reason, event.Message)
	}
	return nil
}

func statusOf(obj *unstructured.Unstructured) (status v1alpha1.ProjectionStatus, err error) {
	if content, ok := obj.Object["status"].(map[string]any); ok {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status)
	}
	return status, err
}

func eventFor(status v1alpha1.ProjectionStatus) corev1.Event {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	registered := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRegistered)
	switch {
	case ready == nil:
		return corev1.Event{}
	case ready.Status == metav1.ConditionTrue:
		return corev1.Event{Type: corev1.EventTypeNormal, Reason: ready.Reason, Message: fmt.Sprint("Serving ", status.ServedPaths)}
	case ready.Reason == reasonNotRegistered && registered != nil:
		return corev1.Event{Type: corev1.EventTypeWarning, Reason: registered.Reason, Message: registered.Message}
	default:
		return corev1.Event{Type: corev1.EventTypeWarning, Reason: ready.Reason, Message: ready.Message}
	}
}

// newRecorder returns a recorder that works until ctx ends.
func newRecorder(ctx context.Context, events typedcorev1.EventsGetter) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// The recorder patches an Event that it remembers, and the server's role only allows create. A projection's Events
		// differ from one to the next, so a recorder that remembers only the last one creates them.
		LRUCacheSize: 1,
		// The default allows one Event in five minutes after a burst, which would hide a recovery.
		QPS: 1,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: events.Events(metav1.NamespaceAll)})
	return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "skein-projection"})
}
