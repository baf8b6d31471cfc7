package contrib_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	current "github.com/skein/skein/contrib/k8s/apiextensions/v1/controller"
	beta "github.com/skein/skein/contrib/k8s/apiextensions/v1beta1/controller"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// anyCRD defines a cluster-scoped kind that keeps every field.
func anyCRD(gvk schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(gvk.Kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + gvk.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: gvk.Group, Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: gvk.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: gvk.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

func TestBetaCRDLoopWaitsAndSaysWhyWhileTheCurrentOneRuns(t *testing.T) {
	r := running(t)
	beta.NewMulticlusterCustomResourceDefinitionReconcileLoop("beta", r.watcher, reconcile.Options{}).
		AddMulticlusterCustomResourceDefinitionReconciler(r.ctx, beta.MulticlusterCustomResourceDefinitionReconcilerFuncs{})
	current.NewMulticlusterCustomResourceDefinitionReconcileLoop("current", r.watcher, reconcile.Options{}).
		AddMulticlusterCustomResourceDefinitionReconciler(r.ctx, current.MulticlusterCustomResourceDefinitionReconcilerFuncs{
			OnReconcileCustomResourceDefinition: func(cluster string, crd *apiextensionsv1.CustomResourceDefinition) (reconcile.Result, error) {
				return reconcile.Result{}, r.note("%s has %s", cluster, crd.Name)
			},
		})

	r.awaitNotes("east has routes.test.skein.dev", "west has routes.test.skein.dev")
	status := r.awaitState("east", multicluster.StateDegraded)
	require.Len(t, status.Problems, 1)
	assert.Equal(t, "beta", status.Problems[0].Source)
	assert.Equal(t, multicluster.ReasonKindNotServed, status.Reason)
	assert.Contains(t, status.Message, "does not serve apiextensions.k8s.io/v1beta1 CustomResourceDefinition")
}

type betaCRD = apiextensionsv1beta1.CustomResourceDefinition

type betaHooks struct{ r *rig }

func (betaHooks) CustomResourceDefinitionFinalizerName() string { return finalizerName }

func (h betaHooks) ReconcileCustomResourceDefinition(cluster string, crd *betaCRD) (reconcile.Result, error) {
	return reconcile.Result{}, h.r.note("%s reconcile %s", cluster, crd.Spec.Version)
}

func (h betaHooks) FinalizeCustomResourceDefinition(cluster string, crd *betaCRD) error {
	return h.r.note("%s finalize %s", cluster, crd.Spec.Version)
}

func (h betaHooks) ReconcileCustomResourceDefinitionDeletion(cluster string, _ reconcile.Request) error {
	return h.r.note("%s deleted", cluster)
}

// No current server has the kind, so its Go type is given a group that a real one can be made to serve.
func TestBetaCRDHooksRunOnceTheKindIsServed(t *testing.T) {
	standIn := schema.GroupVersionKind{Group: "apiextensions.test.skein.dev", Version: "v1beta1", Kind: "CustomResourceDefinition"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(standIn.GroupVersion(), &betaCRD{}, &apiextensionsv1beta1.CustomResourceDefinitionList{})
	metav1.AddToGroupVersion(scheme, standIn.GroupVersion())
	r := running(t, func(o *multicluster.Options) { o.Scheme = scheme })
	own := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == r.fleet.Namespace })

	beta.NewMulticlusterCustomResourceDefinitionReconcileLoop("beta", r.watcher, reconcile.Options{}).
		AddMulticlusterCustomResourceDefinitionReconciler(r.ctx, betaHooks{r}, own)
	east, err := r.watcher.Cluster("east")
	r.must(err)
	addSingleClusterHooks(r, east, own)
	r.awaitState("west", multicluster.StateDegraded)
	r.must(r.east.InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{anyCRD(standIn)}}))

	direct, err := client.New(r.east.Config(), client.Options{Scheme: scheme})
	r.must(err)
	crd := &betaCRD{ObjectMeta: metav1.ObjectMeta{Name: r.fleet.Namespace}, Spec: apiextensionsv1beta1.CustomResourceDefinitionSpec{Version: "v7"}}
	r.must(direct.Create(r.ctx, crd))
	r.awaitNotes("east reconcile v7", "single reconcile v7", "event create v7")
	r.must(direct.Delete(r.ctx, crd))
	r.awaitNotes("east finalize v7", "east deleted", "single deleted", "event update v7", "event delete v7")
}

func addSingleClusterHooks(r *rig, mgr manager.Manager, own predicate.Predicate) {
	r.must(beta.NewCustomResourceDefinitionReconcileLoop("beta", mgr, reconcile.Options{}).RunCustomResourceDefinitionReconciler(r.ctx, beta.CustomResourceDefinitionReconcilerFuncs{
		OnReconcileCustomResourceDefinition: func(crd *betaCRD) (reconcile.Result, error) {
			return reconcile.Result{}, r.note("single reconcile %s", crd.Spec.Version)
		},
		OnReconcileCustomResourceDefinitionDeletion: func(reconcile.Request) error { return r.note("single deleted") },
	}, own))
	r.must(beta.NewCustomResourceDefinitionEventWatcher("beta", mgr).AddEventHandler(r.ctx, beta.CustomResourceDefinitionEventHandlerFuncs{
		OnCreate: func(crd *betaCRD) error { return r.note("event create %s", crd.Spec.Version) },
		OnUpdate: func(_, crd *betaCRD) error { return r.note("event update %s", crd.Spec.Version) },
		OnDelete: func(crd *betaCRD) error { return r.note("event delete %s", crd.Spec.Version) },
	}, own))
}
