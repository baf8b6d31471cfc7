package translate_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/multicluster"
)

var seeds = flag.Int("translate.seeds", 30, "how many histories the property test plays")

// After any history, and once all is healed, the outputs are those of a translation from scratch.
// Along the way, no output is deleted while a source exists that it is known to have come from.
func TestOutputsConvergeAndNothingIsPrunedThatHasASource(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = min(count, 3)
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inFleet(t, multicluster.Options{}, func(r *rig) {
				h := newHistory(r, seed)
				for range 80 {
					h.step()
				}
				h.heal()
				h.checkOutputs()
				require.Empty(r, r.restart(func() {}), "a restart with nothing changed")
				require.Empty(r, r.restart(r.Member(pick(h, members)).Cut), "the same, with a cluster down")
			})
		})
	}
}

// share is what one cluster's Service gives to the outputs on another.
type share struct{ target, source, service string }

// model is one member, as the test has made it.
type model struct {
	cut, left, noNamespace bool
	services               map[string]bool
	slices                 map[string]string // their Services, by name
}

type history struct {
	*rig
	random   *rand.Rand
	clusters map[string]*model
	stopped  bool

	guard sync.Mutex
	log   []string
	// protected are the shares that have been written, and whose source and target have been there ever since.
	protected map[share]bool
}

func newHistory(r *rig, seed uint64) *history {
	h := &history{rig: r, random: rand.New(rand.NewPCG(seed, 0)), clusters: map[string]*model{}, protected: map[share]bool{}}
	for _, name := range members {
		h.clusters[name] = &model{services: map[string]bool{}, slices: map[string]string{}}
	}
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(strings.Join(h.log, "\n"))
		}
	})
	r.setIntercept(func(cluster string, req *http.Request) *apierrors.StatusError {
		h.guard.Lock()
		defer h.guard.Unlock()
		for s := range h.protected {
			if name := path.Base(req.URL.Path); req.Method == http.MethodDelete && s.target == cluster && (name == s.service || name == s.service+"."+s.source) {
				r.Errorf("after step %d, %s was pruned on %s although %s has its Service", len(h.log), name, cluster, s.source)
			}
		}
		return nil
	})
	r.start(mesh)
	return h
}

func pick[T any](h *history, from []T) T { return from[h.random.IntN(len(from))] }

// note logs a step, and ends the protection of the shares that it is about to remove.
func (h *history) note(removes func(share) bool, words ...any) {
	h.guard.Lock()
	defer h.guard.Unlock()
	h.log = append(h.log, fmt.Sprint(len(h.log)+1, words))
	maps.DeleteFunc(h.protected, func(s share, _ bool) bool { return removes != nil && removes(s) })
}

func (h *history) step() {
	name, svc := pick(h, members), pick(h, []string{"web", "db", "cache"})
	m, member := h.clusters[name], h.Member(name)
	toggle := func(exists bool, obj client.Object) {
		if exists {
			h.delete(name, obj)
		} else {
			h.create(name, obj)
		}
	}
	switch n := h.random.IntN(20); {
	case n < 6:
		h.note(func(s share) bool { return s.source == name && s.service == svc }, "toggle Service", name, svc)
		toggle(m.services[svc], service(svc))
		m.services[svc] = !m.services[svc]
	case n < 9:
		which := pick(h, []string{"a", "b", "c"})
		h.note(nil, "move or toggle slice", name, which, svc)
		if m.slices[which] != "" && m.slices[which] != svc {
			h.patch(name, slice(which, ""), `{"metadata":{"labels":{"kubernetes.io/service-name":"`+svc+`"}}}`)
		} else if toggle(m.slices[which] != "", slice(which, svc)); m.slices[which] != "" {
			svc = ""
		}
		m.slices[which] = svc
	case n < 10:
		h.note(func(s share) bool { return s.target == name }, "toggle Namespace", name)
		toggle(!m.noNamespace, namespace(shop))
		m.noNamespace = !m.noNamespace
	case n < 11:
		h.note(func(s share) bool { return s.target == name && s.service == svc }, "delete and edit outputs", name, svc)
		require.NoError(h, client.IgnoreNotFound(member.Client().Delete(h.Context(), configMap(svc, ""))))
		edit := client.RawPatch("application/merge-patch+json", []byte(`{"data":{"value":"edited"}}`))
		require.NoError(h, client.IgnoreNotFound(member.Client().Patch(h.Context(), configMap(svc+"."+pick(h, members), ""), edit)))
	case n < 13:
		h.note(nil, "cut or heal", name, m.cut)
		if m.cut = !m.cut; m.cut {
			member.Cut()
		} else {
			member.Heal()
		}
	case n < 14 && (name != members[0] || m.left): // With no member at all, the fleet would count as incomplete.
		h.note(func(s share) bool { return s.source == name || s.target == name }, "leave or join", name, m.left)
		if m.left = !m.left; m.left {
			member.Leave()
		} else {
			member.Join()
		}
	case n < 16:
		h.note(nil, "stop or start", h.stopped)
		h.setStopped(!h.stopped)
	case n < 17:
		h.note(nil, "wait")
		synctest.Wait()
	default:
		h.note(nil, "settle")
		h.setStopped(false)
		h.settle()
		h.protect()
	}
}

func (h *history) setStopped(stopped bool) {
	if stopped {
		h.StopWatcher()
	} else if h.stopped {
		h.StartWatcher()
		h.begin(mesh)
	}
	h.stopped = stopped
}

// protect adds the shares between clusters that can be reached, as far as the outputs show them. A held output may lack one.
func (h *history) protect() {
	for target, on := range h.clusters {
		written := h.values(target)
		for source, from := range h.clusters {
			for svc, exists := range from.services {
				if !exists || on.cut || on.left || on.noNamespace || from.cut || from.left {
					continue
				}
				require.Equal(h, from.slicesOf(svc), written[svc+"."+source], "%s.%s on %s goes on, whatever else is down", svc, source, target)
				require.Contains(h, written, svc+"."+source)
				h.guard.Lock()
				if strings.Contains(written[svc], source) {
					h.protected[share{target, source, svc}] = true
				}
				h.guard.Unlock()
			}
		}
	}
}

func (m *model) slicesOf(svc string) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(m.slices)), func(name string) bool { return m.slices[name] != svc }), ",")
}

func (h *history) heal() {
	h.note(nil, "heal all")
	for _, name := range members {
		if h.clusters[name].cut {
			h.Member(name).Heal()
		}
		if h.clusters[name].left {
			h.Member(name).Join()
		}
	}
	h.setStopped(false)
	h.settle()
}

// checkOutputs works them out from the model alone.
func (h *history) checkOutputs() {
	want := values{}
	for _, source := range members {
		for svc, exists := range h.clusters[source].services {
			if exists {
				want[svc], want[svc+"."+source] = strings.TrimPrefix(want[svc]+","+source, ","), h.clusters[source].slicesOf(svc)
			}
		}
	}
	for name, m := range h.clusters {
		if m.noNamespace {
			require.Empty(h, h.values(name), name)
		} else {
			require.Equal(h, want, h.values(name), name)
		}
		for svc, exists := range m.services {
			if exists {
				require.Equal(h, want[svc], h.condition(name, svc, "Shared").Message, "%s on %s", svc, name)
			}
		}
	}
	for _, key := range h.translation.Report().Keys {
		require.Contains(h, want, key.Name, "a key that has gone is forgotten")
	}
	require.Zero(h, h.gauge("held_outputs")+h.gauge("failing_writes")+h.gauge("failing_keys"))
}
