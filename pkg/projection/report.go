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
	for n := range wanted.Conditions {
		each := &wanted.Conditions[n]
		each.ObservedGeneration, each.LastTransitionTime = wanted.ObservedGeneration, metav1.Now()
		if old := meta.FindStatusCondition(stored.Conditions, each.Type); old != nil && old.Status == each.Status {
			each.LastTransitionTime = old.LastTransitionTime
		}
	}
	next, err := kubestatus.Set(obj, &wanted)
	if err != nil {
		return err
	}
	if changed, err := kubestatus.ByDynamic(c.clusterProjections()).Write(ctx, obj, next); changed == nil {
		return client.IgnoreNotFound(err)
	}
	// The comparison is with the stored status, so that neither a restart nor a second replica repeats an Event.
	if event := eventFor(wanted); c.opts.Events != nil && event.Reason != eventFor(stored).Reason {
		return c.record(ctx, written, event)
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

func (c *Controller) record(ctx context.Context, of definition, event corev1.Event) error {
	event.GenerateName, event.Namespace = of.Name+"-", metav1.NamespaceDefault
	event.InvolvedObject = corev1.ObjectReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: projectionKind, Name: of.Name, UID: of.UID}
	event.Source.Component, event.Count, event.FirstTimestamp, event.LastTimestamp = "skein-projection", 1, metav1.Now(), metav1.Now()
	_, err := c.opts.Events.Events(event.Namespace).Create(ctx, &event, metav1.CreateOptions{})
	return err
}
