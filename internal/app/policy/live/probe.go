package live

import (
	"context"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/policy/engine"
)

// controllerDelay is how long a Job controller is given to write a Job's status.
const controllerDelay = 5 * time.Second

// jobProbe tells whether the hub has a Job controller, by whether a suspended Job gets a status.
// A CronJob's own status shows that only after its first run, which is too late.
type jobProbe struct {
	hub       manager.Manager
	namespace string

	mu                   sync.Mutex
	createdAt, refusedAt time.Time
	// ran stays set, so that an outage of that controller sends nothing on.
	ran bool
}

// ask is not answered if the hub refuses the probe.
func (j *jobProbe) ask(ctx context.Context) (hub engine.Hub, answered bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.refusedAt) < cleanupInterval {
		return hub, false, nil
	}
	switch err := j.read(ctx); {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		j.refusedAt = time.Now()
		return hub, false, nil
	case err != nil:
		return hub, false, fmt.Errorf("asking, with the Job %s/%s, whether it runs Jobs: %w", j.namespace, engine.ProbeJob, err)
	}
	return engine.Hub{RunsJobs: j.ran, KnownAt: j.createdAt.Add(controllerDelay)}, true, nil
}

func (j *jobProbe) read(ctx context.Context) error {
	if j.ran {
		return nil
	}
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: j.namespace, Name: engine.ProbeJob}}
	var err error
	if j.createdAt.IsZero() { // An earlier process's may tell of a controller that has since been turned off.
		err = j.hub.GetClient().Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))
	} else if err = j.hub.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(job), job); err == nil {
		j.ran = len(job.Status.Conditions) > 0
		return nil
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	job.Spec = batchv1.JobSpec{Suspend: new(true), Parallelism: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "none", Image: "never-run.invalid/none"}},
	}}}
	if err := j.hub.GetClient().Create(ctx, job, client.FieldOwner(engine.FieldManager)); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	j.createdAt = time.Now()
	return nil
}
