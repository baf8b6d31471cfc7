// Package heartbeat tells whether the policy controller is running, by a Lease that it renews with or without leader election.
// The controller's statuses cannot tell, since it writes them only when they change.
package heartbeat

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/kube/content"
)

const (
	// Name is that of the Lease, which is beside the cluster Secrets.
	Name = "skein-policy"
	// Interval is the time between two renewals.
	Interval = 5 * time.Second

	duration = 30 * time.Second
	// maxClockSkew is how far the reader's clock may be ahead of the controller's.
	maxClockSkew = 10 * time.Minute
)

// Renew creates the Lease, or sets its time.
func Renew(ctx context.Context, hub client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, Interval)
	defer cancel()
	lease := &unstructured.Unstructured{Object: content.Fields{
		"apiVersion": coordinationv1.SchemeGroupVersion.String(), "kind": "Lease", "metadata": content.Fields{"namespace": namespace, "name": Name},
		"spec": content.Fields{"leaseDurationSeconds": int64(duration.Seconds()), "renewTime": time.Now().UTC().Format(metav1.RFC3339Micro)},
	}}
	if _, err := (apply.ServerSide{Client: hub, FieldManager: Name}).ApplyForMetadata(ctx, lease, apply.Precondition{}); err != nil {
		return fmt.Errorf("renewing the Lease %s/%s on the hub: %w", namespace, Name, err)
	}
	return nil
}

// Check reports whether the controller is running, and when it last renewed the Lease.
// If the Lease has only just expired, or has a time in the future, it waits for one more renewal, since the two clocks may differ.
func Check(ctx context.Context, hub client.Reader, namespace string) (running bool, renewed time.Time, err error) {
	began := time.Now()
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var lease coordinationv1.Lease
		if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: Name}, &lease); err != nil {
			return false, err
		}
		latest := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
		running = time.Since(latest).Abs() < duration || !renewed.IsZero() && !latest.Equal(renewed)
		renewed = latest
		return running || time.Since(latest) > maxClockSkew || time.Since(began) > Interval+time.Second, nil
	})
	if err != nil {
		return false, renewed, fmt.Errorf("reading the Lease %s/%s on the hub: %w", namespace, Name, err)
	}
	return running, renewed, nil
}
