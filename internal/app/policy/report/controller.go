package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/heartbeat"
)

// checkController finds a policy controller that has stopped, whose stored statuses would go on saying that all is well. It comes after all else is read.
func (b *builder) checkController(ctx context.Context, hub client.Reader) error {
	namespace := b.query.ClusterNamespace
	running, renewed, err := heartbeat.Check(ctx, hub, namespace)
	since := "has not renewed its Lease since " + renewed.UTC().Format(time.RFC3339)
	remedy := "start skein hub --controllers policy, or see its log"
	b.Controller = ControllerUnknown
	switch {
	case running:
		b.Controller = ControllerRunning
		return nil
	case apierrors.IsForbidden(err) && b.query.Namespace == "":
		b.MissingKinds = append(b.MissingKinds, "Lease")
		return nil
	case apierrors.IsForbidden(err): // Who asks about one namespace need have no rights in another.
		b.Warnings = append(b.Warnings, fmt.Sprintf("you may not read the Lease %s/%s, so this is as last stored by the hub, which may have stopped since", namespace, heartbeat.Name))
		return nil
	case apierrors.IsNotFound(err) && b.query.Name == "" && b.Checked.Policies+b.Checked.Templates == 0:
		return nil // The hub may be in use without policies.
	case apierrors.IsNotFound(err):
		since = "has made no Lease in this --cluster-namespace"
		remedy = "start skein hub --controllers policy, or let its account create and patch Leases there"
	case err != nil:
		return err
	}
	b.Controller = ControllerStopped
	b.Problems = slices.Insert(b.Problems, 0, Problem{
		Object: Object{Group: coordinationv1.GroupName, Kind: "Lease", Namespace: namespace, Name: heartbeat.Name}, Reason: "ControllerStopped",
		Message: fmt.Sprintf("the policy controller %s; %s", since, remedy),
	})
	return nil
}
