package contrib_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	apps "github.com/skein/skein/contrib/k8s/apps/v1/controller"
	"github.com/skein/skein/contrib/k8s/core/v1/controller"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const finalizerName = "example.com/cleanup"

// finalizer fails to finalize once.
type finalizer struct {
	controller.ConfigMapReconcilerFuncs
	r      *rig
	failed atomic.Bool
}

func (*finalizer) ConfigMapFinalizerName() string { return finalizerName }

func (f *finalizer) FinalizeConfigMap(obj *corev1.ConfigMap) error {
	if !f.failed.Swap(true) {
		return errors.New("not yet")
	}
	return f.r.note("finalize %s", obj.Name)
}

func TestReconcilerDeletionAndFinalizerOnOneCluster(t *testing.T) {
	r := newRig(t)
	rec := &finalizer{r: r, ConfigMapReconcilerFuncs: controller.ConfigMapReconcilerFuncs{
		OnReconcileConfigMap: func(obj *corev1.ConfigMap) (reconcile.Result, error) {
			return reconcile.Result{}, r.note("reconcile %s %v", obj.Name, obj.Finalizers)
		},
		OnReconcileConfigMapDeletion: func(req reconcile.Request) error { return r.note("deleted %s", req.Name) },
	}}
	wanted := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() != "ignored" })
	r.must(controller.NewConfigMapReconcileLoop("maps", r.hub, reconcile.Options{}).RunConfigMapReconciler(r.ctx, rec, wanted))
	r.start()

	r.put(r.fleet.Hub, "ignored", "")
	r.put(r.fleet.Hub, "a", "")
	r.awaitNotes("reconcile a [" + finalizerName + "]")
	r.must(r.fleet.Hub.Client().Delete(r.ctx, r.configMap("", "a", "")))
	r.awaitNotes("deleted a")
	assert.Equal(t, []string{"reconcile a [" + finalizerName + "]", "finalize a", "deleted a"}, slices.Compact(r.noted()))
}

type fleetFinalizer struct {
	controller.MulticlusterConfigMapReconcilerFuncs
	r *rig
}

func (fleetFinalizer) ConfigMapFinalizerName() string { return finalizerName }

func (f fleetFinalizer) FinalizeConfigMap(cluster string, obj *corev1.ConfigMap) error {
	return f.r.note("%s finalize %s", cluster, obj.Name)
}

func (f fleetFinalizer) ReconcileClusterRemoval(cluster string) error {
	return f.r.note("%s removed", cluster)
}

func TestReconcilerDeletionAndFinalizerOnAFleet(t *testing.T) {
	r := running(t)
	rec := fleetFinalizer{r: r, MulticlusterConfigMapReconcilerFuncs: controller.MulticlusterConfigMapReconcilerFuncs{
		OnReconcileConfigMap: func(cluster string, obj *corev1.ConfigMap) (reconcile.Result, error) {
			return reconcile.Result{}, r.note("%s reconcile %s %v", cluster, obj.Name, obj.Finalizers)
		},
		OnReconcileConfigMapDeletion: func(cluster string, req reconcile.Request) error { return r.note("%s deleted %s", cluster, req.Name) },
	}}
	controller.NewMulticlusterConfigMapReconcileLoop("maps", r.watcher, reconcile.Options{}).AddMulticlusterConfigMapReconciler(r.ctx, rec)

	r.put(r.east, "a", "")
	r.put(r.west, "b", "")
	r.awaitNotes("east reconcile a ["+finalizerName+"]", "west reconcile b ["+finalizerName+"]")
	r.must(r.east.Client().Delete(r.ctx, r.configMap("", "a", "")))
	r.must(r.west.Leave(r.ctx))
	r.awaitNotes("east finalize a", "east deleted a", "west removed")
	assert.NotContains(t, r.noted(), "west deleted b")
}

// deploymentsOnly has neither of the optional interfaces.
type deploymentsOnly struct{ r *rig }

func (d deploymentsOnly) ReconcileDeployment(cluster string, obj *appsv1.Deployment) (reconcile.Result, error) {
	return reconcile.Result{}, d.r.note("%s reconcile %s %v", cluster, obj.Name, obj.Finalizers)
}

func TestPlainReconcilerGetsNoFinalizer(t *testing.T) {
	r := running(t)
	loop := apps.NewMulticlusterDeploymentReconcileLoop("deployments", r.watcher, reconcile.Options{})
	loop.AddMulticlusterDeploymentReconciler(r.ctx, deploymentsOnly{r})
	loop.AddMulticlusterDeploymentReconciler(r.ctx, &apps.MulticlusterDeploymentReconcilerFuncs{})

	labels := map[string]string{"app": "web"}
	r.must(r.east.Client().Create(r.ctx, &appsv1.Deployment{ObjectMeta: r.meta("", "web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		},
	}}))
	r.awaitNotes("east reconcile web []")
	assert.Empty(t, r.watcher.Status().Errors)
}

func (r *rig) eventHandler(cluster string) controller.ConfigMapEventHandler {
	return &controller.ConfigMapEventHandlerFuncs{
		OnCreate: func(obj *corev1.ConfigMap) error { return r.note("%s create %s", cluster, obj.Data["value"]) },
		OnUpdate: func(old, updated *corev1.ConfigMap) error {
			return r.note("%s update %s to %s", cluster, old.Data["value"], updated.Data["value"])
		},
		OnDelete: func(obj *corev1.ConfigMap) error { return r.note("%s delete %s", cluster, obj.Data["value"]) },
	}
}

func TestEventHandlersOnTheHubAndOnEachMember(t *testing.T) {
	r := newRig(t)
	r.must(controller.NewConfigMapEventWatcher("events", r.hub).AddEventHandler(r.ctx, r.eventHandler("hub")))
	r.must(r.watcher.RegisterClusterSetup("events", multicluster.ClusterSetupFunc(func(ctx context.Context, cluster string, mgr manager.Manager) error {
		return controller.NewConfigMapEventWatcher("events", mgr).AddEventHandler(ctx, r.eventHandler(cluster))
	})))
	r.start()

	var want []string
	for _, cluster := range append(r.fleet.Members(), r.fleet.Hub) {
		r.put(cluster, "a", "1")
		r.awaitNotes(cluster.Name + " create 1")
		r.put(cluster, "a", "2")
		r.must(cluster.Client().Delete(r.ctx, r.configMap("", "a", "")))
		r.awaitNotes(cluster.Name + " delete 2")
		want = append(want, cluster.Name+" create 1", cluster.Name+" update 1 to 2", cluster.Name+" delete 2")
	}
	assert.Equal(t, want, r.noted())
}

func TestBadArgumentsToGeneratedLoops(t *testing.T) {
	r := running(t)
	r.await(func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	var noFuncs *controller.ConfigMapReconcilerFuncs
	require.ErrorContains(t, controller.NewConfigMapReconcileLoop("one", r.hub, reconcile.Options{}).RunConfigMapReconciler(r.ctx, noFuncs), `loop "one": the reconciler or handler is nil`)
	require.ErrorContains(t, controller.NewConfigMapReconcileLoop("one", nil, reconcile.Options{}).RunConfigMapReconciler(r.ctx, &finalizer{}), "the manager is nil")
	require.ErrorContains(t, controller.NewConfigMapEventWatcher("one", r.hub).AddEventHandler(r.ctx, nil), "is nil")

	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	loop := controller.NewMulticlusterConfigMapReconcileLoop("many", r.watcher, reconcile.Options{})
	loop.AddMulticlusterConfigMapReconciler(ended, fleetFinalizer{})
	require.NoError(t, r.watcher.Ready(), "a context that has ended is no bad argument")

	loop.AddMulticlusterConfigMapReconciler(r.ctx, nil)
	require.ErrorContains(t, r.watcher.Ready(), `loop "many": the reconciler or handler is nil`)
	assert.Len(t, r.watcher.Status().Errors, 1)
}
