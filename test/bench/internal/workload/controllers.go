package workload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount"

func (a App) replicaSetName() string { return a.name + "-" + a.templateHash }

func (p placement) tokenVolumeName() string { return "kube-api-access-" + p.tokenSuffix }

// pod is what the ReplicaSet controller, admission and the scheduler make of the template.
func (a App) pod(p placement, owner types.UID) *corev1.Pod {
	template := a.template()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = a.namespace
	pod.GenerateName = a.replicaSetName() + "-"
	pod.Name = pod.GenerateName + p.suffix
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = a.templateHash
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: "ReplicaSet", Name: a.replicaSetName(), UID: owner,
		Controller: new(true), BlockOwnerDeletion: new(true),
	}}
	pod.Spec.NodeName = p.node
	pod.Spec.ServiceAccountName = "default"
	pod.Spec.Volumes = []corev1.Volume{{Name: p.tokenVolumeName(), VolumeSource: corev1.VolumeSource{Projected: tokenVolume()}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: p.tokenVolumeName(), MountPath: tokenPath, ReadOnly: true}}
	return pod
}

func tokenVolume() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
		{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
			Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
		}},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
			{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
		}}},
	}}
}

// podStatus is what the kubelet reports of a running Pod.
func (a App) podStatus(p placement, now metav1.Time) corev1.PodStatus {
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable, StartTime: &now,
		HostIP: p.hostIP, HostIPs: []corev1.HostIP{{IP: p.hostIP}},
		PodIP: p.podIP, PodIPs: []corev1.PodIP{{IP: p.podIP}},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: containerName, Ready: true, Started: new(true),
			State:        corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			Image:        a.image + ":" + a.version,
			ImageID:      a.image + "@sha256:" + a.imageDigest,
			ContainerID:  "containerd://" + p.containerID,
			VolumeMounts: []corev1.VolumeMountStatus{{Name: p.tokenVolumeName(), MountPath: tokenPath, ReadOnly: true}},
		}},
	}
	for _, condition := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return status
}

// deploymentStatus is what the Deployment controller reports of a finished rollout.
func (a App) deploymentStatus(now metav1.Time) appsv1.DeploymentStatus {
	condition := func(kind appsv1.DeploymentConditionType, reason, message string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastUpdateTime: now, LastTransitionTime: now,
		}
	}
	return appsv1.DeploymentStatus{
		ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		Conditions: []appsv1.DeploymentCondition{
			condition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable", "Deployment has minimum availability."),
			condition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable", fmt.Sprintf("ReplicaSet %q has successfully progressed.", a.replicaSetName())),
		},
	}
}
