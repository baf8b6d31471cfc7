package provider

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
)

// model works the whole fleet out afresh after every step, where the registry follows one name at a time.
type model struct {
	began     time.Time
	providers []*modelProvider
	overlays  map[string]string
	fleet     map[string]modelCluster
	saw       bool
}

type modelProvider struct {
	entries        map[string]modelCluster
	run            int
	listed, synced bool
}

type modelCluster struct {
	provider, run int
	host, env     string
	leaving       bool
}

var modelNames = []string{"a", "b", "c"}

func (p *modelProvider) hasUnreadable() bool {
	_, has := p.entries[unreadable]
	return has
}

func (p *modelProvider) sweep() {
	isStale := func(_ string, c modelCluster) bool { return c.run != p.run }
	if p.hasUnreadable() && isStale("", p.entries[unreadable]) {
		delete(p.entries, unreadable)
	}
	if !p.hasUnreadable() {
		maps.DeleteFunc(p.entries, isStale)
	}
}

// settle returns the names that are removed now, and the number of rejections.
func (m *model) settle() (removed []string, rejections int) {
	unlisted := func(relevant func(n int) bool) bool {
		for n, p := range m.providers {
			if !p.listed && relevant(n) {
				return true
			}
		}
		return false
	}
	for _, p := range m.providers {
		if p.synced {
			p.sweep()
		}
		if p.hasUnreadable() {
			rejections++
		}
	}
	for _, name := range modelNames {
		var staying, going []modelCluster
		for _, p := range m.providers {
			if c, has := p.entries[name]; has && c.leaving {
				going = append(going, c)
			} else if has {
				staying = append(staying, c)
			}
		}
		rejections += max(0, len(staying)-1)
		old, had := m.fleet[name]
		switch all := slices.Concat(staying, going); {
		case len(staying) > 0 && time.Since(m.began) < Grace && unlisted(func(n int) bool { return n < staying[0].provider }):
		case len(staying) == 0 && had && time.Since(m.began) < startTimeout && unlisted(func(n int) bool { return n != old.provider }):
		case len(all) > 0:
			if env := m.overlays[name]; env != "" {
				all[0].env = env
			}
			all[0].run = 0
			m.fleet[name], m.saw = all[0], true
		case had:
			delete(m.fleet, name)
			removed = append(removed, name)
		}
	}
	return removed, rejections
}

func (m *model) step(t *testing.T, f *fixture, random *rand.Rand) {
	n, name, value := random.IntN(len(f.p)), modelNames[random.IntN(len(modelNames))], fmt.Sprint("v", random.IntN(100))
	actual, p := f.p[n], m.providers[n]
	if !actual.running {
		p = &modelProvider{entries: map[string]modelCluster{}} // The calls of a run that has returned must change nothing.
	}
	switch choice := random.IntN(20); {
	case choice < 6:
		c := modelCluster{provider: n, run: p.run, host: value, env: value, leaving: choice == 0}
		p.entries[name] = c
		actual.set(name, value, func(r *cluster.Registration) { r.Labels, r.Leaving = map[string]string{"env": c.env}, c.leaving })
	case choice < 10:
		delete(p.entries, name)
		actual.Remove(name)
	case choice < 12:
		p.listed, p.synced = true, true
		actual.Synced()
	case choice < 13:
		p.entries[unreadable] = modelCluster{run: p.run}
		actual.set(unreadable, "", failing)
	case choice < 15:
		delete(p.entries, unreadable)
		actual.Remove(unreadable)
	case choice < 16 && actual.running:
		p.run, p.synced = p.run+1, false
		actual.returns(errDown)
	case choice < 17:
		m.overlays[name] = value
		f.setOverlay(t.Context(), name, map[string]string{"env": value})
	case choice < 18:
		delete(m.overlays, name)
		f.setOverlay(t.Context(), name, nil)
	default:
		f.sleep(time.Duration(1<<random.IntN(8)) * 130 * time.Millisecond)
	}
}

func TestRegistryFollowsTheModel(t *testing.T) {
	for seed := range uint64(300) {
		withRegistry(t, 3, func(t *testing.T, f *fixture) {
			random := rand.New(rand.NewPCG(seed, 0))
			m := &model{began: time.Now(), overlays: map[string]string{}, fleet: map[string]modelCluster{}}
			for range f.p {
				m.providers = append(m.providers, &modelProvider{entries: map[string]modelCluster{}})
			}
			for step := range 100 {
				f.removed = nil
				m.step(t, f, random)
				removed, rejections := m.settle()

				at := fmt.Sprintf("seed %d, step %d", seed, step)
				got := map[string]modelCluster{}
				for name, r := range f.got {
					n := slices.IndexFunc(f.providers, func(p *state) bool { return p.Name == r.Provider })
					got[name] = modelCluster{provider: n, host: r.Config.Host, env: r.Labels["env"], leaving: r.Leaving}
				}
				require.Equal(t, m.fleet, got, at)
				require.ElementsMatch(t, removed, f.removed, at)
				require.Len(t, f.Rejections(), rejections, at)
				require.Equal(t, !m.saw || slices.ContainsFunc(m.providers, func(p *modelProvider) bool { return !p.synced || p.hasUnreadable() }), f.Incomplete(), at)
				require.Equal(t, !slices.ContainsFunc(m.providers, func(p *modelProvider) bool { return !p.listed }), goroutine.IsClosed(f.Listed()), at)
			}
		})
	}
}
