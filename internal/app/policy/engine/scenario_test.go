package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/internal/app/policy/engine"
)

// A step is something that happens to a hub, or a check of it.
type step func(*hub)

type scenarios map[string][]step

// run runs each scenario on the fleet twice: on a hub that stays up, and on one that restarts before each decision.
func (all scenarios) run(t *testing.T, fleet ...doc) {
	for name, steps := range all {
		for _, alwaysRestart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restarts=%t", name, alwaysRestart), func(t *testing.T) {
				h := newHub(t)
				h.alwaysRestart = alwaysRestart
				h.set(fleet...)
				h.run(steps...)
			})
		}
	}
}

func (h *hub) run(steps ...step) {
	for _, each := range steps {
		each(h)
	}
}

func set(docs ...doc) step   { return func(h *hub) { h.set(docs...) } }
func remove(d doc) step      { return func(h *hub) { h.remove(d) } }
func blank(name string) step { return func(h *hub) { h.setCluster(engine.PlaceholderCluster(name)) } }
func settle(h *hub)          { h.settle() }

// staysUp turns the restarts off, for state that a restart is meant to forget.
func staysUp(h *hub) { h.alwaysRestart = false }

func setInvalid(d doc) step {
	return func(h *hub) {
		p := policyIn(h.t, d)
		if len(p.Invalid) == 0 {
			h.t.Fatalf("%s is valid", p.ID)
		}
		h.setPolicy(p, d)
	}
}

func after(seconds int) step {
	return func(h *hub) { h.now = h.now.Add(time.Duration(seconds) * time.Second) }
}

func report(cluster string, healthy *bool) step {
	return func(h *hub) {
		h.health[cluster] = healthy
		h.applyWorks()
	}
}

func unhealthy(cluster string) step      { return report(cluster, new(false)) }
func becomesHealthy(cluster string) step { return report(cluster, new(true)) }
func starting(cluster string) step       { return report(cluster, nil) }

// next checks the very next decisions, and carries them out.
func next(want string) step {
	return func(h *hub) {
		h.decide()
		h.expect(want)
		h.applyWorks()
	}
}

// settlesAt checks the decisions once they have stopped changing.
func settlesAt(want string) step {
	return func(h *hub) {
		h.settle()
		h.expect(want)
	}
}

func (h *hub) expect(want string) {
	if got := h.outcome(); got != want {
		h.t.Fatalf("after %d writes and %v:\n got %s\nwant %s", h.version, h.now.Sub(start()), got, want)
	}
}

// statusContains checks that a status has the text, in a note or a message.
func statusContains(text string) step {
	return func(h *hub) {
		var all string
		for _, d := range h.decisions {
			all += h.encode(d.Status)
		}
		if !strings.Contains(all, text) {
			h.t.Fatalf("no status says %q: %s", text, all)
		}
	}
}

// rechecks checks when web is to be decided again. 0 is never.
func rechecks(seconds int) step {
	return func(h *hub) {
		var want time.Time
		if seconds > 0 {
			want = h.now.Add(time.Duration(seconds) * time.Second)
		}
		if got := h.decisions[engine.IDOf(web(0).object())].Recheck; !got.Equal(want) {
			h.t.Fatalf("the recheck is at %v, want %v", got, want)
		}
	}
}
