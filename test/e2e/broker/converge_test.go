package broker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/test/internal/await"
)

var (
	firstSeed = flag.Uint64("converge.seed", 1, "the first seed of TestThreeMembersConverge")
	seeds     = flag.Uint64("converge.seeds", 3, "how many seeds it runs")
)

const (
	rounds        = 3
	stepsPerRound = 70
)

// A seed fixes the steps, though not their timing against the syncers.
func TestThreeMembersConverge(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &model{fixture: newFixture(t, custom("Widget")), random: rand.New(rand.NewPCG(seed, 0)), wanted: map[*member]map[string]*widget{}, stopped: map[*member]bool{}}
			for _, name := range []string{"east", "west", "north"} {
				m := w.member(name)
				m.config.GracePeriod = time.Second // A wipe may leave an import that nobody refills.
				if name == "north" {
					m.resource.LocalSourceLabelSelector = "!private" // So that it watches its copies apart from its sources.
				}
				w.members, w.wanted[m] = append(w.members, m.start()), map[string]*widget{}
			}
			for range rounds {
				for step := range stepsPerRound {
					w.step(step)
				}
				w.heal()
				await.That(t, w.converged)
			}
			w.restartWithoutWrites()
		})
	}
}

// widget is the model of a source.
type widget struct{ spec, status string }

type model struct {
	*fixture
	random  *rand.Rand
	members []*member
	wanted  map[*member]map[string]*widget
	stopped map[*member]bool
}

func (w *model) step(step int) {
	m := w.members[w.random.IntN(len(w.members))]
	// Most names are a member's own. All members compete for the rest.
	name := fmt.Sprint(m.name, "-", w.random.IntN(4))
	if w.random.IntN(5) == 0 {
		name = fmt.Sprint("contested-", w.random.IntN(2))
	}
	value := fmt.Sprintf(`{"value":%d}`, w.random.Uint32())
	source, roll := w.wanted[m][name], w.random.IntN(100)
	switch {
	case step == stepsPerRound/3:
		w.Hub.Cut()
	case step == stepsPerRound/2:
		w.Hub.Heal()
	case step == 2*stepsPerRound/3 || roll < 8:
		m.start()
		delete(w.stopped, m)
	case roll < 13:
		m.stop()
		w.stopped[m] = true
	case roll < 15:
		w.Member(m.name).Cut()
	case roll < 20:
		w.Member(m.name).Heal()
	case roll < 28:
		w.corruptCopies(m, value)
	case source == nil:
		m.sources.create(name, `{"spec":`+value+`}`)
		w.wanted[m][name] = &widget{spec: value, status: "null"}
	case roll < 52:
		m.sources.patch(name, `{"spec":`+value+`}`)
		source.spec = value
	case roll < 80:
		if source.status = value; roll >= 72 {
			source.status = "null"
		}
		m.sources.patch(name, `{"status":`+source.status+`}`)
	default:
		m.sources.remove(name)
		delete(w.wanted[m], name)
	}
}

// corruptCopies edits or deletes copies, on the broker or in m.
func (w *model) corruptCopies(m *member, value string) {
	copies := []collection{w.hub, m.imports}[w.random.IntN(2)]
	name := fmt.Sprint(w.members[w.random.IntN(len(w.members))].name, "-", w.random.IntN(4))
	switch w.random.IntN(5) {
	case 0:
		copies.wipe()
	case 1:
		copies.remove(name)
	case 2:
		copies.patch(name, `{"spec":{"added":`+value+`}}`)
	default:
		copies.patch(name, `{"spec":`+value+`}`)
	}
}

func (w *model) heal() {
	w.Hub.Heal()
	for _, m := range w.members {
		if w.Member(m.name).Heal(); w.stopped[m] {
			m.start()
		}
	}
	clear(w.stopped)
}

// converged compares the servers with the model. A contested name may belong to any member that wants it.
func (w *model) converged(c *assert.CollectT) {
	describe := func(objects map[string]*unstructured.Unstructured) values {
		described := values{}
		for name, obj := range objects {
			described[name] = fmt.Sprint(obj.GetLabels()[broker.ClusterIDLabelKey], fieldOf(c, obj, "spec"), fieldOf(c, obj, "status"))
		}
		return described
	}
	copies, want, origins := w.hub.list(c), values{}, values{}
	for _, m := range w.members {
		own := values{}
		for name, source := range w.wanted[m] {
			own[name] = source.spec + source.status
			if want[name] == "" || copies[name] != nil && copies[name].GetLabels()[broker.ClusterIDLabelKey] == m.name {
				want[name], origins[name] = m.name+own[name], m.name
			}
		}
		require.Equal(c, own, describe(m.sources.list(c)), "the sources of %s", m.name)
	}
	require.Equal(c, want, describe(copies), "the broker")
	for _, m := range w.members {
		imports, lost := values{}, 0
		for name, origin := range origins {
			if origin != m.name {
				imports[name] = want[name]
			}
			if origin != m.name && w.wanted[m][name] != nil {
				lost++
			}
		}
		assert.Equal(c, imports, describe(m.imports.list(c)), "the imports of %s", m.name)
		assert.NoError(c, m.Ready())
		assert.Len(c, m.Failures(), lost, "%s reports the names that it has lost, and nothing else", m.name)
	}
}

// restartWithoutWrites first gives up the contested names, since a member that has lost one tries to create it when it starts.
func (w *model) restartWithoutWrites() {
	for _, m := range w.members {
		for _, name := range []string{"contested-0", "contested-1"} {
			m.sources.remove(name)
			delete(w.wanted[m], name)
		}
	}
	await.That(w, w.converged)
	copies := len(w.hub.list(w))
	require.NotZero(w, copies)
	for _, m := range w.members {
		m.start().awaitIdle(copies)
		assert.Zero(w, m.writes.Load(), m.name)
	}
}
