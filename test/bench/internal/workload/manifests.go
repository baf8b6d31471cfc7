package workload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const containerName = "app"

func (a App) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.namespace, Name: a.name, Labels: a.labels()}
}

func (a App) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: a.meta(),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: a.selector()},
			Template: a.template(),
		},
	}
}

func (a App) service() *corev1.Service {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: a.meta(),
		Spec: corev1.ServiceSpec{
			Selector: a.selector(),
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
		},
	}
	if a.headless {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

func (a App) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: a.labels(), Annotations: map[string]string{"checksum/config": a.configHash}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:  containerName,
			Image: a.image + ":" + a.version,
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: a.port}},
			Env: []corev1.EnvVar{
				{Name: "DATABASE_URL", Value: a.database},
				{Name: "TENANT", Value: a.tenant},
				{Name: "LOG_LEVEL", Value: a.logLevel},
			},
			Resources:      corev1.ResourceRequirements{Requests: a.resources(1), Limits: a.resources(2)},
			LivenessProbe:  httpProbe("/healthz"),
			ReadinessProbe: httpProbe("/readyz"),
		}}},
	}
}

func (a App) resources(factor int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(fmt.Sprintf("%dm", factor*a.cpuMillis)),
		corev1.ResourceMemory: resource.MustParse(fmt.Sprintf("%dMi", factor*a.memoryMebibytes)),
	}
}

func httpProbe(path string) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}}}
}
