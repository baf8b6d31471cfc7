package interop

//nolint:staticcheck // One package stands in for three of admiral's.
import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/broker"
	federate "github.com/skein/skein/pkg/broker"
	syncer "github.com/skein/skein/pkg/broker"
)

// agent is a program for admiral 0.19, whose NewSyncer takes no context. Only the imports above are skein's.
type agent struct {
	syncer    *broker.Syncer
	federator federate.Federator
}

func startAgent(local, remote *rest.Config, clusterID, namespace, brokerNamespace string, stopCh <-chan struct{}) (*agent, error) {
	var (
		transform  syncer.TransformFunc           = noteOrigin
		onSuccess  syncer.OnSuccessfulSyncFunc    = func(runtime.Object, syncer.Operation) bool { return false }
		equivalent syncer.ResourceEquivalenceFunc = syncer.DefaultResourcesEquivalent
		notPrivate syncer.ShouldProcessFunc       = func(obj *unstructured.Unstructured, op syncer.Operation) bool {
			return op == syncer.Delete || obj.GetName() != "private"
		}
	)
	s, err := broker.NewSyncer(broker.SyncerConfig{
		LocalRestConfig:  local,
		LocalNamespace:   namespace,
		LocalClusterID:   clusterID,
		BrokerRestConfig: remote,
		BrokerNamespace:  brokerNamespace,
		Scheme:           scheme.Scheme,
		ResourceConfigs: []broker.ResourceConfig{{
			LocalSourceNamespace:       namespace,
			LocalResourceType:          &policyv1.PodDisruptionBudget{},
			LocalShouldProcess:         notPrivate,
			LocalResourcesEquivalent:   equivalent,
			LocalResyncPeriod:          time.Hour,
			OnSuccessfulSyncToBroker:   onSuccess,
			BrokerResourceType:         &policyv1.PodDisruptionBudget{},
			TransformBrokerToLocal:     transform,
			BrokerResourcesEquivalent:  syncer.AreSpecsEquivalent,
			BrokerWaitForCacheSync:     new(true),
			OnSuccessfulSyncFromBroker: onSuccess,
			SyncCounterOpts:            &prometheus.GaugeOpts{Name: "agent_syncs", ConstLabels: prometheus.Labels{"broker": brokerNamespace}},
		}},
	})
	if err != nil {
		return nil, err
	}
	return &agent{syncer: s, federator: s.GetBrokerFederator()}, s.Start(stopCh)
}

func noteOrigin(from runtime.Object, _ int, op syncer.Operation) (runtime.Object, bool) {
	budget, ok := from.(*policyv1.PodDisruptionBudget)
	if ok && (op == syncer.Create || op == syncer.Update) {
		metav1.SetMetaDataAnnotation(&budget.ObjectMeta, "origin", budget.Labels[federate.ClusterIDLabelKey]+"/"+budget.Labels[syncer.OrigNamespaceLabelKey])
	}
	return from, false
}

func (a *agent) announce(ctx context.Context, name string) error {
	return a.federator.Distribute(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{fleetLabel: name}}})
}

func (a *agent) importsFrom(clusterID string) []runtime.Object {
	return a.syncer.ListLocalResourcesBySelector(&policyv1.PodDisruptionBudget{}, labels.SelectorFromSet(labels.Set{federate.ClusterIDLabelKey: clusterID}))
}

func portedProgramRuns(t *testing.T, f *fleet) {
	ctx := t.Context()
	f.east.start(admiral())
	ported, err := startAgent(f.west.Config(), f.broker.cluster.Config(), f.west.Name, f.west.sources.namespace, f.broker.namespace, ctx.Done())
	require.NoError(t, err)

	fromEast, fromWest := f.east.create("from-east"), f.west.create("from-west")
	require.NoError(t, ported.announce(ctx, f.name))
	origin := f.east.Name + "/" + f.expectedCopies(f.east)[fromEast.Name].Labels[syncer.OrigNamespaceLabelKey]
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		inEast := f.east.imports.budgets(ctx, t)
		assert.Contains(t, inEast, fromWest.Name)
		assert.Contains(t, inEast, f.name)
		assert.Len(t, ported.importsFrom(f.east.Name), 1)
		assert.Equal(t, origin, f.west.sources.budgets(ctx, t)[fromEast.Name].Annotations["origin"])
	}, awaitTimeout, pollInterval)
}
