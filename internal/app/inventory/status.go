package inventory

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/multicluster"
)

// maxMessage is well under what the API server allows a condition.
const maxMessage = 4096

func setConnectionStatus(record *v1alpha1.KubernetesCluster, status multicluster.ClusterStatus) {
	record.Status.SecretLabels = status.Labels
	// Keep the stored status while reconnecting, or a restart of the hub would briefly show every cluster as not ready.
	if status.State == multicluster.StateConnecting && record.Status.Server != "" && (status.Server == "" || status.Server == record.Status.Server) {
		return
	}
	ready := metav1.ConditionFalse
	switch {
	case status.State == multicluster.StateReady || status.State == multicluster.StateDegraded:
		ready = metav1.ConditionTrue
	case status.State == multicluster.StateConnecting || status.Reason == multicluster.ReasonUnreachable:
		ready = metav1.ConditionUnknown
	}
	// The wording of an outage changes from one attempt to the next, which is not worth a write.
	if old := meta.FindStatusCondition(record.Status.Conditions, v1alpha1.ConditionReady); old != nil &&
		status.Reason == multicluster.ReasonUnreachable && old.Reason == status.Reason && status.Server == record.Status.Server {
		status.Message = old.Message
	}
	record.Status.State, record.Status.Server = string(status.State), status.Server
	record.Status.SecretRef = &corev1.SecretReference{Namespace: status.Secret.Namespace, Name: status.Secret.Name}
	setCondition(record, v1alpha1.ConditionReady, ready, status.Reason, status.Message)
}

func setUnregistered(record *v1alpha1.KubernetesCluster, namespace string) {
	record.Status.State, record.Status.Server, record.Status.SecretRef, record.Status.SecretLabels = "Unregistered", "", nil, nil
	setCondition(record, v1alpha1.ConditionReady, metav1.ConditionFalse, "NoSecret",
		fmt.Sprintf("no Secret in %s registers this name; run skein cluster join %s", namespace, record.Name))
}

func setCondition(record *v1alpha1.KubernetesCluster, name string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&record.Status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message), ObservedGeneration: record.Generation,
	})
}
