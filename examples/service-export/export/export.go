// Package export publishes Services of the whole fleet on the hub, as one ConfigMap each.
package export

import (
	"context"
	_ "embed" // for Role
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const (
	// Label asks for a Service to be exported, if its value is "true".
	Label = "example.skein.dev/export"
	// Finalizer keeps a Service until its export is withdrawn, also while the controller is not running.
	Finalizer = "example.skein.dev/withdraw"
	// ClusterLabel is on each export, and names the cluster that it came from.
	ClusterLabel = "example.skein.dev/cluster"
)

// Role is the ClusterRole that the controller needs on each member, as YAML.
//
//go:embed role.yaml
var Role string

// Controller exports Services.
type Controller struct {
	// Hub and Namespace are where the exports go.
	Hub       client.Client
	Namespace string
	// Report is told what each hook has done.
	Report func(cluster, what string)
}

// Add runs the controller on clusters until ctx ends.
func (c Controller) Add(ctx context.Context, clusters multicluster.ClusterWatcher) error {
	loop := reconcile.NewLoop[*corev1.Service]("service-export", clusters, reconcile.Options{})
	return loop.Add(ctx, reconcile.Hooks[*corev1.Service]{
		Reconcile:     c.reconcile,
		FinalizerName: Finalizer,
		Finalize: func(ctx context.Context, cluster string, svc *corev1.Service) error {
			return c.withdraw(ctx, cluster, client.ObjectKeyFromObject(svc), "finalized")
		},
		// This covers a Service whose finalizer was taken off by force.
		Deleted: func(ctx context.Context, cluster string, req reconcile.Request) error {
			return c.withdraw(ctx, cluster, req.NamespacedName, "deleted")
		},
		ClusterRemoved: func(ctx context.Context, cluster string) error {
			return c.Hub.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(c.Namespace), client.MatchingLabels{ClusterLabel: cluster})
		},
	}, predicate.NewPredicateFuncs(func(svc client.Object) bool {
		return svc.GetLabels()[Label] == "true" || controllerutil.ContainsFinalizer(svc, Finalizer)
	}))
}

func (c Controller) reconcile(ctx context.Context, cluster string, svc *corev1.Service) (reconcile.Result, error) {
	key := client.ObjectKeyFromObject(svc)
	if svc.Labels[Label] != "true" {
		return reconcile.Result{}, c.withdraw(ctx, cluster, key, "withdrew")
	}
	export := c.Export(cluster, key)
	_, err := controllerutil.CreateOrUpdate(ctx, c.Hub, export, func() error {
		export.Labels = map[string]string{ClusterLabel: cluster}
		export.Data = map[string]string{"service": key.String(), "address": svc.Spec.ClusterIP}
		return nil
	})
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("writing the export: %w", err)
	}
	c.Report(cluster, "reconciled "+key.String())
	return reconcile.Result{}, nil
}

func (c Controller) withdraw(ctx context.Context, cluster string, service client.ObjectKey, why string) error {
	if err := client.IgnoreNotFound(c.Hub.Delete(ctx, c.Export(cluster, service))); err != nil {
		return fmt.Errorf("deleting the export: %w", err)
	}
	c.Report(cluster, why+" "+service.String())
	return nil
}

// Export returns an empty ConfigMap with the name of a Service's export.
// Neither a Service's nor a namespace's name has a dot, so no two exports share a name.
func (c Controller) Export(cluster string, service client.ObjectKey) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: service.Name + "." + service.Namespace + "." + cluster}}
}
