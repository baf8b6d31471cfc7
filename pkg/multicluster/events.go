package multicluster

import (
	"context"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// client-go's default allows one Event in five minutes after a burst, which would hide a recovery.
const eventsPerSecond = 0.1

// recordEvents uses core/v1 Events. The recorder for events.k8s.io merges Events whose
// messages differ, and so those of the clusters that share a Secret.
func (w *Watcher) recordEvents(ctx context.Context, hub hubAccess) error {
	if w.opts.WithoutEvents {
		return nil
	}
	core, err := typedcorev1.NewForConfigAndClient(hub.config, hub.client)
	if err != nil {
		return err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: eventsPerSecond}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events(metav1.NamespaceAll)})
	w.recorder = broadcaster.NewRecorder(hub.scheme, corev1.EventSource{Component: w.opts.Name})
	return nil
}

// tell logs something that happened to a cluster, and records it on the cluster's Secret if there is one.
func (w *Watcher) tell(log *zap.Logger, secret *metav1.PartialObjectMetadata, eventType, reason, message string) {
	level := zapcore.InfoLevel
	if eventType == corev1.EventTypeWarning {
		level = zapcore.WarnLevel
	}
	if secret.Name != "" {
		log = log.With(zap.String("secret", secret.Namespace+"/"+secret.Name))
	}
	if secret.Name != "" && w.recorder != nil {
		ref := &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name, UID: secret.UID}
		w.recorder.Event(ref, eventType, reason, message)
	}
	log.Log(level, "Cluster status", zap.String("reason", reason), zap.String("detail", message))
}
