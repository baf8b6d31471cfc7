package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func TestG6KindIsInstalledRemovedAndInstalledAgain(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.install(r.west, r.widgetCRD())
	r.putWidget(r.west, "elsewhere")
	r.watchWidgets(r.watcher)
	r.watch()

	for _, name := range []string{"first", "second"} {
		status := r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed)
		require.Len(t, status.Problems, 1)
		require.Equal(t, "widgets", status.Problems[0].Source)
		require.Contains(t, status.Message, r.widgetKind().Group)
		r.flush(r.east)
		r.await("west widget elsewhere")
		r.awaitSynced("west")

		r.install(r.east, r.widgetCRD())
		r.putWidget(r.east, name)
		r.await("east widget " + name)
		r.awaitSynced("east")
		r.uninstallWidgets(r.east)
		r.await("east deleted " + name)
	}
}

func TestG6ReadFindsAKindThatWasJustInstalled(t *testing.T) {
	t.Parallel()
	r := running(t)
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	require.Error(t, mgr.GetCache().Get(r.ctx, r.key("a"), r.widget("")))
	r.install(r.east, r.widgetCRD())
	r.putWidget(r.east, "a")
	// Like any cache, it may not have the object yet; but it must not repeat its old failure.
	r.must(client.IgnoreNotFound(mgr.GetCache().Get(r.ctx, r.key("a"), r.widget(""))))
}

func (r *rig) watchAccounts(ctx context.Context, clusters multicluster.ClusterWatcher, opts reconcile.Options) {
	r.t.Helper()
	r.must(reconcile.NewLoop[*corev1.ServiceAccount]("accounts", clusters, opts).Add(ctx, reconcile.Hooks[*corev1.ServiceAccount]{
		Reconcile: func(_ context.Context, cluster string, obj *corev1.ServiceAccount) (reconcile.Result, error) {
			r.note("%s account %s", cluster, obj.Name)
			return reconcile.Result{}, nil
		},
	}))
}

func TestG6ForbiddenKindHoldsUpOnlyItsLoop(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx, onConfigMaps("list", "watch")))
	r.must(r.east.Client().Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("robot")}))
	r.watchAccounts(r.ctx, r.watcher, reconcile.Options{})
	status := r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
	require.Contains(t, status.Message, "serviceaccounts")
	require.Equal(t, []string{"accounts"}, status.Pending)

	r.watch()
	r.flush(r.east)
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	r.put(r.east, "a", "1")
	r.await("east plain a")

	r.must(r.east.Unrestrict(r.ctx))
	r.await("east account robot")
	r.awaitSynced("east")
}

// A server whose conversion webhook is down answers every watch with "too many requests".
func TestG6KindThatTheServerCannotRead(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.watcher.RequestTimeout = 5 * time.Second })
	crd := r.widgetCRD()
	old := crd.Spec.Versions[0]
	crd.Spec.Versions[0].Name = "v1old"
	r.install(r.east, crd)
	stored := r.widget("a")
	stored.SetAPIVersion(crd.Spec.Group + "/v1old")
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.east.Client().Create(r.ctx, stored)) })
	crd.Spec.Versions = append(crd.Spec.Versions, old)
	crd.Spec.Versions[0].Storage = false
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new(r.west.ProxyConfig().Host)},
	}}
	live := r.widgetCRD()
	_, err := controllerutil.CreateOrPatch(r.ctx, r.east.Client(), live, func() error {
		live.Spec.Versions, live.Spec.Conversion = crd.Spec.Versions, crd.Spec.Conversion
		return nil
	})
	r.must(err)

	r.watchWidgets(r.watcher)
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonWatchFailed)
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	r.put(r.east, "a", "1")
	r.await("east plain a")
	r.patch(r.east, live, `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
	r.await("east widget a")
}

func TestG6ProblemGoesWithItsLoop(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx))
	ctx, end := context.WithCancel(r.ctx)
	r.watchAccounts(ctx, r.watcher, reconcile.Options{})
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
	end()
	r.awaitSynced("east")
}

func TestG6WithdrawnRBACIsReportedAndRestartsNothing(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watcher.RegisterClusterHandler(&recordingHandler{journal: r.journal})
	r.watch()
	r.put(r.east, "a", "1")
	r.await("east reconcile a=1", "east added")

	// The server checks a watch only when it starts.
	r.outage(r.east, func() { r.must(r.east.Restrict(r.ctx)) })
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
	r.awaitEvent(r.key("east"), multicluster.ReasonForbidden)
	err := r.client("east").List(r.ctx, &corev1.ConfigMapList{})
	require.True(t, apierrors.IsForbidden(err), "%v", err)
	r.flush(r.west)

	r.must(r.east.Unrestrict(r.ctx))
	r.flush(r.east)
	require.ElementsMatch(t, []string{"east added", "east reconcile a=1"}, r.about("east"))
}

func TestG6UnderSingle(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.must(r.east.Restrict(r.ctx))
	file, err := r.east.Kubeconfig(r.ctx)
	r.must(err)
	config := rest.AnonymousClientConfig(r.east.ProxyConfig())
	config.BearerToken = file.AuthInfos["east"].Token
	s := setup{fleet: r.fleet}
	inOwnNamespace(&s)
	s.hub.Metrics.BindAddress = "0"
	mgr, err := manager.New(config, s.hub)
	r.must(err)

	single := multicluster.Single(mgr)
	r.watchWidgets(single)
	r.watchAccounts(r.ctx, single, reconcile.Options{})
	run(t, mgr)
	await.That(t, func(c *assert.CollectT) {
		status, err := single.ClusterStatus(multicluster.LocalCluster)
		require.NoError(c, err)
		reasons := map[string]string{}
		for _, problem := range status.Problems {
			reasons[problem.Source] = problem.Reason
		}
		assert.Equal(c, map[string]string{"widgets": multicluster.ReasonKindNotServed, "accounts": multicluster.ReasonForbidden}, reasons)
	})

	r.must(r.east.Unrestrict(r.ctx))
	r.install(r.east, r.widgetCRD())
	r.putWidget(r.east, "late")
	r.must(r.east.Client().Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("robot")}))
	r.await(" widget late", " account robot")
}
