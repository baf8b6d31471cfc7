package workload

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WriteAs writes only the App's Deployment, as an object of a kind that has a Deployment's shape.
func (a App) WriteAs(ctx context.Context, c client.Client, kind schema.GroupVersionKind) error {
	return a.named(a.writeAs(ctx, c, kind))
}

func (a App) writeAs(ctx context.Context, c client.Client, kind schema.GroupVersionKind) error {
	obj, err := a.as(kind)
	if err != nil {
		return err
	}
	// The server drops the status of a new object.
	status := obj.Object["status"]
	if err := c.Create(ctx, obj, kubectl); err != nil {
		return err
	}
	obj.Object["status"] = status
	if err := unstructured.SetNestedField(obj.Object, "1", "metadata", "annotations", revisionAnnotation); err != nil {
		return err
	}
	return updateStatus(ctx, c, obj, controllerManager)
}

func (a App) as(kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	deployment := a.deployment()
	deployment.SetGroupVersionKind(kind)
	if err := annotateAsApplied(deployment); err != nil {
		return nil, err
	}
	setDefaults(&deployment.Spec)
	deployment.Status = a.deploymentStatus(metav1.Now())
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(deployment)
	return &unstructured.Unstructured{Object: fields}, err
}

// setDefaults adds the values that a server gives a Deployment, so that a custom object is as large.
func setDefaults(spec *appsv1.DeploymentSpec) {
	quarter := intstr.FromString("25%")
	spec.Strategy = appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: &quarter, MaxSurge: &quarter},
	}
	spec.RevisionHistoryLimit, spec.ProgressDeadlineSeconds = new(int32(10)), new(int32(600))
	pod := &spec.Template.Spec
	pod.RestartPolicy, pod.DNSPolicy, pod.SchedulerName = corev1.RestartPolicyAlways, corev1.DNSClusterFirst, corev1.DefaultSchedulerName
	pod.TerminationGracePeriodSeconds = new(int64(corev1.DefaultTerminationGracePeriodSeconds))
	container := &pod.Containers[0]
	container.TerminationMessagePath, container.TerminationMessagePolicy = corev1.TerminationMessagePathDefault, corev1.TerminationMessageReadFile
	container.ImagePullPolicy, container.Ports[0].Protocol = corev1.PullIfNotPresent, corev1.ProtocolTCP
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		probe.HTTPGet.Scheme = corev1.URISchemeHTTP
		probe.TimeoutSeconds, probe.PeriodSeconds, probe.SuccessThreshold, probe.FailureThreshold = 1, 10, 1, 3
	}
}
