package interop

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admiralfederate "github.com/submariner-io/admiral/pkg/federate"
	admiralsyncer "github.com/submariner-io/admiral/pkg/syncer"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skein/skein/pkg/fleettest"
)

const (
	awaitTimeout = 30 * time.Second
	pollInterval = 20 * time.Millisecond

	// fleetLabel keeps the watches on all namespaces from seeing other tests' objects.
	fleetLabel    = "example.com/fleet"
	barrierPrefix = "barrier-"

	localSourceAnnotation  = "skein.dev/local-source"
	brokerSourceAnnotation = "skein.dev/broker-source"
)

// scope is what the members watch for sources.
type scope string

const (
	oneNamespace  scope = "one namespace"
	allNamespaces scope = "all namespaces"
)

// fleet is one test's broker and members, in namespaces of its own.
type fleet struct {
	t          *testing.T
	name       string
	scope      scope
	broker     location
	east, west *member
	barriers   map[*member]*policyv1.PodDisruptionBudget
}

func newFleet(t *testing.T, servers *fleettest.Fleet, watched scope) *fleet {
	f := &fleet{t: t, name: rand.String(8), scope: watched}
	f.broker = f.newLocation(servers.Hub)
	f.east, f.west = f.newMember(servers.Member("east")), f.newMember(servers.Member("west"))
	return f
}

// newMember puts imports where the source watch sees them, since only then could they be exported again.
func (f *fleet) newMember(cluster *fleettest.Cluster) *member {
	m := &member{Cluster: cluster, fleet: f, sources: f.newLocation(cluster)}
	if m.imports = m.sources; f.scope == allNamespaces {
		m.imports = f.newLocation(cluster)
	}
	return m
}

func (f *fleet) newLocation(cluster *fleettest.Cluster) location {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: cluster.Name + "-"}}
	require.NoError(f.t, cluster.Client().Create(f.t.Context(), namespace))
	return location{cluster, namespace.Name}
}

// start runs both members, waits until they are idle, and clears the recorded writes.
func (f *fleet) start(east, west library) {
	f.barriers = map[*member]*policyv1.PodDisruptionBudget{}
	for m, lib := range map[*member]library{f.east: east, f.west: west} {
		f.barriers[m] = m.create(barrierPrefix + m.Name)
		m.start(lib)
	}
	f.settle()
	f.forgetWrites()
}

func (f *fleet) other(m *member) *member {
	if m == f.east {
		return f.west
	}
	return f.east
}

func (f *fleet) forgetWrites() {
	f.east.takeWrites()
	f.west.takeWrites()
}

func isBarrier(name string) bool { return strings.HasPrefix(name, barrierPrefix) }

// settle waits for every copy, and then sends a change each way, which is queued behind any work that the copies have caused.
func (f *fleet) settle() {
	f.t.Helper()
	f.awaitCopies()
	for m, barrier := range f.barriers {
		m.update(barrier)
		f.awaitCopies()
	}
}

// requireIdle fails if anybody still writes.
func (f *fleet) requireIdle() {
	f.t.Helper()
	f.forgetWrites()
	f.settle()
	require.Empty(f.t, f.east.takeWrites(), "east writes at rest")
	require.Empty(f.t, f.west.takeWrites(), "west writes at rest")
}

// awaitCopies waits until the broker and the members hold a true copy of each source, and no other.
func (f *fleet) awaitCopies() {
	f.t.Helper()
	ctx := f.t.Context()
	fromEast, fromWest := f.expectedCopies(f.east), f.expectedCopies(f.west)
	fromBoth := maps.Clone(fromEast)
	maps.Copy(fromBoth, fromWest)
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		require.Equal(t, fromBoth, copiesIn(ctx, t, f.broker), "in the broker")
		require.Equal(t, fromWest, copiesIn(ctx, t, f.east.imports), "in east")
		require.Equal(t, fromEast, copiesIn(ctx, t, f.west.imports), "in west")
	}, awaitTimeout, pollInterval)
}

// expectedCopies spells out the wire format, with admiral's own names for the labels.
func (f *fleet) expectedCopies(m *member) map[string]policyv1.PodDisruptionBudget {
	due := m.sources.budgets(f.t.Context(), f.t)
	maps.DeleteFunc(due, isCopy)
	for name, source := range due {
		source.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: source.Labels, Annotations: source.Annotations}
		source.Labels[admiralfederate.ClusterIDLabelKey] = m.Name
		if f.scope == allNamespaces {
			source.Labels[admiralsyncer.OrigNamespaceLabelKey] = m.sources.namespace
		}
		due[name] = source
	}
	return due
}

func copiesIn(ctx context.Context, t require.TestingT, p location) map[string]policyv1.PodDisruptionBudget {
	copies := map[string]policyv1.PodDisruptionBudget{}
	for name, budget := range p.budgets(ctx, t) {
		if isCopy(name, budget) {
			delete(budget.Annotations, localSourceAnnotation)
			delete(budget.Annotations, brokerSourceAnnotation)
			copies[name] = withoutServerFields(budget)
		}
	}
	return copies
}

func isCopy(_ string, budget policyv1.PodDisruptionBudget) bool {
	return metav1.HasLabel(budget.ObjectMeta, admiralfederate.ClusterIDLabelKey)
}
