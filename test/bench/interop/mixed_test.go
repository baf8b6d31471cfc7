package interop

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

func TestAMixedFleet(t *testing.T) {
	suite.SkipIfShort(t)
	ctrllog.SetLogger(logr.Discard())
	servers := fleettest.New(t, fleettest.Options{Members: []string{"east", "west"}, Unjoined: true})
	for name, test := range map[string]func(*testing.T, *fleet){
		"changes cross both ways with no echo": changesCrossWithNoEcho,
		"both libraries make the same copy":    bothMakeTheSameCopy,
		"each cleans up the other's deletions": eachCleansUpAfterTheOther,
		"a member switches beside admiral":     switchesBeside(admiral()),
		"a member switches beside skein":       switchesBeside(skein()),
		"a program written for admiral runs":   portedProgramRuns,
	} {
		for _, watched := range []scope{oneNamespace, allNamespaces} {
			t.Run(name+"/"+string(watched), func(t *testing.T) {
				t.Parallel()
				test(t, newFleet(t, servers, watched))
			})
		}
	}
}

func changesCrossWithNoEcho(t *testing.T, f *fleet) {
	f.start(admiral(), skein())
	for _, author := range []*member{f.east, f.west} {
		reader := f.other(author)
		crosses := func(change string) {
			t.Helper()
			f.settle()
			require.NotEmpty(t, author.brokerWrites.take(), "%s in %s: the export was not recorded", change, author.Name)
			require.NotEmpty(t, reader.localWrites.take(), "%s in %s: the import was not recorded", change, author.Name)
			require.Empty(t, reader.brokerWrites.take(), "%s in %s: the import was exported", change, author.Name)
			require.Empty(t, author.localWrites.take(), "%s in %s: the export came back", change, author.Name)
			f.requireIdle()
		}
		budget := author.create("from-" + author.Name)
		crosses("create")
		author.update(budget)
		crosses("update")
		author.updateStatus(budget)
		crosses("status")
		author.delete(budget)
		crosses("delete")
	}
}

func bothMakeTheSameCopy(t *testing.T, f *fleet) {
	budget := f.east.create("web")
	budget.Finalizers = []string{"example.com/keep"}
	require.NoError(t, f.east.Client().Update(t.Context(), budget))
	f.east.updateStatus(budget)

	// One member runs both libraries, each with a broker namespace of its own.
	ofAdmiral := f.broker
	f.east.start(admiral())
	f.broker = f.newLocation(f.broker.cluster)
	f.east.start(skein())

	requireSameCopies := func() {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			byAdmiral, bySkein := ofAdmiral.budgets(t.Context(), c)[budget.Name], f.broker.budgets(t.Context(), c)[budget.Name]
			require.Equal(c, budget.Spec, byAdmiral.Spec)
			require.Equal(c, budget.Status, byAdmiral.Status)
			require.Contains(c, bySkein.Annotations, localSourceAnnotation)
			delete(bySkein.Annotations, localSourceAnnotation)
			require.Equal(c, withoutServerFields(byAdmiral), withoutServerFields(bySkein))
		}, awaitTimeout, pollInterval)
	}
	requireSameCopies()
	f.east.update(budget)
	f.east.updateStatus(budget)
	requireSameCopies()
}

func eachCleansUpAfterTheOther(t *testing.T, f *fleet) {
	f.east.create("kept-in-east")
	f.west.create("kept-in-west")
	f.start(admiral(), skein())
	for m, lib := range map[*member]library{f.east: admiral(), f.west: skein()} {
		restartAfterDeletions(t, m, lib)
	}
}

// restartAfterDeletions deletes an object on each side while m is stopped, and requires that lib removes their copies and no other.
func restartAfterDeletions(t *testing.T, m *member, lib library) (writes []string) {
	f, other := m.fleet, m.fleet.other(m)
	own, foreign := m.create("gone-from-"+m.Name), other.create("gone-from-"+other.Name)
	f.settle()
	m.stop()
	m.delete(own)
	other.delete(foreign)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NotContains(c, f.broker.budgets(t.Context(), c), foreign.Name)
	}, awaitTimeout, pollInterval)
	require.Contains(t, f.broker.budgets(t.Context(), t), own.Name)
	require.Contains(t, m.imports.budgets(t.Context(), t), foreign.Name)

	f.forgetWrites()
	m.start(lib)
	f.settle()
	writes = m.takeWrites()
	deletions := slices.DeleteFunc(slices.Clone(writes), func(write string) bool { return !strings.HasPrefix(write, http.MethodDelete) })
	require.ElementsMatch(t, []string{deletion(f.broker, own), deletion(m.imports, foreign)}, deletions, lib.name)
	f.requireIdle()
	return writes
}

func deletion(from location, budget *policyv1.PodDisruptionBudget) string {
	return "DELETE /apis/policy/v1/namespaces/" + from.namespace + "/poddisruptionbudgets/" + budget.Name
}

func switchesBeside(neighbour library) func(*testing.T, *fleet) {
	return func(t *testing.T, f *fleet) {
		own, foreign := f.east.create("from-east"), f.west.create("from-west")
		f.east.updateStatus(own)
		f.west.updateStatus(foreign)
		f.start(admiral(), neighbour)
		changesStillCross := func() {
			t.Helper()
			f.east.update(own)
			f.east.updateStatus(own)
			f.west.update(foreign)
			f.west.updateStatus(foreign)
			f.settle()
			f.requireIdle()
		}

		f.east.stop()
		f.east.start(skein())
		f.east.awaitSynced(own.Name, foreign.Name)
		f.settle()
		require.Empty(t, f.east.takeWrites(), "skein rewrote admiral's copies")
		require.Empty(t, f.west.takeWrites(), "the switch reached the other member")
		changesStillCross()

		restartAfterDeletions(t, f.east, admiral())
		changesStillCross()

		require.Len(t, restartAfterDeletions(t, f.east, skein()), 2, "skein did more than delete the two copies")
		changesStillCross()
	}
}
