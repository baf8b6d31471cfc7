package cluster

import (
	"context"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// client-go's default allows one Event in five minutes after a burst, which would hide a recovery.
const eventsPerSecond = 0.1

// NewRecorder records core/v1 Events until ctx ends. The recorder for events.k8s.io merges
// Events whose messages differ, and so those of the clusters that share a Secret.
func (h *HubClient) NewRecorder(ctx context.Context, component string) (record.EventRecorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(h.Config, h.HTTPClient)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: eventsPerSecond}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events(metav1.NamespaceAll)})
	return broadcaster.NewRecorder(h.scheme, corev1.EventSource{Component: component}), nil
}

// Event logs something that happened to a cluster, and records it on the registration's source, if any. A standby only logs. It does not block.
func (f *Fleet) Event(log *zap.Logger, source client.Object, eventType, reason, message string) {
	if source != nil {
		ref := &corev1.ObjectReference{Namespace: source.GetNamespace(), Name: source.GetName(), UID: source.GetUID()}
		ref.SetGroupVersionKind(source.GetObjectKind().GroupVersionKind())
		log = log.With(zap.Stringer(strings.ToLower(ref.Kind), client.ObjectKeyFromObject(source)))
		if f.Recorder != nil && !f.Standby() {
			f.Recorder.Event(ref, eventType, reason, message)
		}
	}
	level := zapcore.InfoLevel
	if eventType == corev1.EventTypeWarning {
		level = zapcore.WarnLevel
	}
	log.Log(level, "Cluster status", zap.String("reason", reason), zap.String("detail", message))
}
