package inventory

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/multicluster"
)

// maxMessage is well under what the API server allows a condition.
const maxMessage = 4096

// WithSourceLabels returns record with the labels that its Secret or provider gives now, which its status may not show yet.
func WithSourceLabels(record *v1alpha1.KubernetesCluster, status multicluster.ClusterStatus) *v1alpha1.KubernetesCluster {
	// A file that is broken at the start may give a cluster's name without its labels. That must not deselect the cluster.
	untried := status.State == multicluster.StateConnecting || status.State == multicluster.StateInvalid
	if untried && len(status.Labels) == 0 && status.Secret.Name == "" && record.Status.FromProvider() {
		return record
	}
	current := *record
	current.Status.SecretLabels = status.Labels
	return &current
}

func setSource(record *v1alpha1.KubernetesCluster, status multicluster.ClusterStatus, namespace string) {
	s := &record.Status
	s.Source, s.SecretLabels, s.SecretRef, s.ClusterNamespace = status.Source, WithSourceLabels(record, status).Status.SecretLabels, nil, namespace
	if status.Secret.Name != "" {
		s.SecretRef, s.ClusterNamespace = &corev1.SecretReference{Namespace: status.Secret.Namespace, Name: status.Secret.Name}, ""
	}
}

func setConnectionStatus(record *v1alpha1.KubernetesCluster, status multicluster.ClusterStatus) {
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
	setCondition(record, v1alpha1.ConditionReady, ready, status.Reason, status.Message)
}

// setMissing keeps the rest of the status, since policies and registries go on selecting the cluster by its last labels.
func setMissing(record *v1alpha1.KubernetesCluster) {
	record.Status.State = v1alpha1.StateMissing
	setCondition(record, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonNotProvided, fmt.Sprintf(
		"it came from %s, and no provider has given it since the hub started; check the hub's flags and log or, if the cluster has left, delete this KubernetesCluster",
		cmp.Or(record.Status.Source, "a provider")))
}

func setUnregistered(record *v1alpha1.KubernetesCluster, namespace string) {
	setSource(record, multicluster.ClusterStatus{}, "")
	record.Status.State, record.Status.Server = v1alpha1.StateUnregistered, ""
	setCondition(record, v1alpha1.ConditionReady, metav1.ConditionFalse, "NoSecret",
		fmt.Sprintf("neither a Secret in %s nor a provider registers this name; run skein cluster join %s", namespace, record.Name))
}

func setCondition(record *v1alpha1.KubernetesCluster, name string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&record.Status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message), ObservedGeneration: record.Generation,
	})
}
