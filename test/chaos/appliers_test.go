package chaos_test

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// addSnapshots writes two outputs for each ConfigMap: one beside it, and one on the control cluster.
func addSnapshots(ctx context.Context, w *multicluster.Watcher, controlNamespace string) error {
	// The outputs are inputs too, so that drift causes a run.
	outputKind := sets.KindOf[*corev1.ServiceAccount](corev1.SchemeGroupVersion)
	source := input.NewSource("inputs", w, sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion), outputKind)
	applier := output.NewApplier(multicluster.NewClient(w))
	return input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
		in, err := source.Snapshot(ctx, "inputs")
		if err != nil {
			return reconcile.Result{}, err
		}
		builder := output.NewBuilder("outputs", outputKind)
		for from := range input.Get[*corev1.ConfigMap](in).All() {
			origin := ezkube.GetClusterName(from)
			for cluster, namespace := range map[string]string{origin: from.Namespace, controlCluster: controlNamespace} {
				made := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
					Namespace: namespace, Name: outputName(origin, from.Name),
					Annotations: map[string]string{incarnationKey: from.Annotations[incarnationKey], valueKey: from.Annotations[valueKey]},
				}}
				ezkube.SetClusterName(made, cluster)
				output.Get[*corev1.ServiceAccount](builder).Insert(made)
			}
		}
		out, err := builder.Build(map[string]string{group + "/owner": "outputs"})
		if err == nil {
			_, err = out.ApplyMultiCluster(ctx, applier, output.OutputOpts{Inputs: []output.Input{in}})
		}
		return reconcile.Result{}, err
	}, input.ReconcileOptions{ReconcileInterval: 500 * time.Millisecond}, source)
}

func policyOptions(cfg config) live.Options {
	opts := live.Options{HubID: "chaos"}
	opts.ClusterNamespace = cfg.Namespace
	return opts
}

// addPolicies runs what "skein hub --controllers policy" does.
func addPolicies(ctx context.Context, hub manager.Manager, w *multicluster.Watcher, cfg config) error {
	resurvey, err := inventory.Add(ctx, hub, w, inventory.Options{Namespace: cfg.Namespace, Interval: time.Minute})
	if err != nil {
		return err
	}
	return live.Add(ctx, hub, w, resurvey, policyOptions(cfg))
}

// policyFor sends the templates in the cluster's namespace on the hub to that cluster.
func policyFor(c *cluster) *policy.PropagationPolicy {
	return &policy.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.name},
		Spec: policy.PropagationSpec{
			ResourceSelectors: []policy.ResourceSelector{{APIVersion: templates.gvk().GroupVersion().String(), Kind: templates.gvk().Kind}},
			Placement:         policy.Placement{ClusterAffinity: &policy.ClusterAffinity{ClusterNames: []string{c.name}}},
		},
	}
}
