package workload

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	kubectl           = client.FieldOwner("kubectl-client-side-apply")
	controllerManager = client.FieldOwner("kube-controller-manager")
	kubelet           = client.FieldOwner("kubelet")

	revisionAnnotation = "deployment.kubernetes.io/revision"
)

// Write creates the App's objects and their status, each under the field manager that a real cluster would show.
func (a App) Write(ctx context.Context, c client.Client) error {
	return a.named(a.write(ctx, c))
}

func (a App) named(err error) error {
	if err != nil {
		return fmt.Errorf("writing %s/%s: %w", a.namespace, a.name, err)
	}
	return nil
}

func (a App) write(ctx context.Context, c client.Client) error {
	deployment := a.deployment()
	for _, manifest := range []client.Object{deployment, a.service()} {
		if err := apply(ctx, c, manifest); err != nil {
			return err
		}
	}
	replicaSet := uuid.NewUUID()
	for _, p := range a.pods {
		pod := a.pod(p, replicaSet)
		if err := c.Create(ctx, pod, controllerManager); err != nil {
			return err
		}
		pod.Status = a.podStatus(p, metav1.Now())
		if err := updateStatus(ctx, c, pod, kubelet); err != nil {
			return err
		}
	}
	deployment.Annotations[revisionAnnotation] = "1"
	deployment.Status = a.deploymentStatus(metav1.Now())
	return updateStatus(ctx, c, deployment, controllerManager)
}

func apply(ctx context.Context, c client.Client, manifest client.Object) error {
	if err := annotateAsApplied(manifest); err != nil {
		return err
	}
	return c.Create(ctx, manifest, kubectl)
}

func annotateAsApplied(manifest client.Object) error {
	applied, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	manifest.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(applied) + "\n"})
	return nil
}

func updateStatus(ctx context.Context, c client.Client, obj client.Object, owner client.FieldOwner) error {
	// The server keeps its own, and has less to decode.
	obj.SetManagedFields(nil)
	return c.Status().Update(ctx, obj, owner)
}
