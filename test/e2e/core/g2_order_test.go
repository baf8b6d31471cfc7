package core_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// holding returns the journal's hooks, with the Reconcile of "held=1" waiting at the gate.
func (r *rig) holding(g *gate) reconcile.Hooks[configMap] {
	return r.around(func(_ context.Context, _ string, obj configMap) error {
		if obj.Name == "held" && obj.Data["value"] == "1" {
			g.pass()
		}
		return nil
	})
}

func TestG2OneObjectsHooksNeverOverlap(t *testing.T) {
	t.Parallel()
	r, held := running(t), newGate(t)
	r.loop(r.holding(held), reconcile.Options{Workers: 4})
	r.put(r.east, "held", "1")
	await.Value(t, held.reached)

	r.put(r.east, "held", "2")
	r.delete(r.east, "held")
	r.put(r.east, "held", "3")
	r.flush(r.east)
	require.Empty(t, r.about("held"), "workers were free, but must leave the object alone")

	held.open()
	r.awaitExactly("held", "east reconcile held=1", "east deleted held", "east reconcile held=3")
}

func TestG2ClustersRunAtOnce(t *testing.T) {
	t.Parallel()
	r := running(t)
	inside := map[string]*gate{"east": newGate(t), "west": newGate(t)}
	r.loop(r.around(func(_ context.Context, cluster string, _ configMap) error {
		inside[cluster].pass()
		return nil
	}), reconcile.Options{})
	r.put(r.east, "same", "1")
	r.put(r.west, "same", "1")
	await.Value(t, inside["east"].reached)
	await.Value(t, inside["west"].reached)
}

func TestG2HookThatOutlivesItsClusterKeepsItsObject(t *testing.T) {
	t.Parallel()
	r, held := running(t), newGate(t)
	r.loop(r.holding(held), reconcile.Options{})
	r.put(r.east, "held", "1")
	await.Value(t, held.reached)

	r.must(r.east.Leave(r.ctx))
	r.put(r.east, "held", "2")
	r.await("east removed")
	r.join(r.east)
	r.awaitSynced("east")
	r.flush(r.east)
	require.Empty(t, r.about("held"))

	held.open()
	r.awaitExactly("held", "east reconcile held=1", "east reconcile held=2")
}

func TestG2ClusterRemovedComesAgainAfterAHookThatOutlivedIt(t *testing.T) {
	t.Parallel()
	r, held := running(t), newGate(t)
	r.loop(r.holding(held), reconcile.Options{})
	r.put(r.east, "held", "1")
	await.Value(t, held.reached)
	r.must(r.east.Leave(r.ctx))
	r.await("east removed")
	held.open()
	r.awaitExactly("east", "east removed", "east reconcile held=1", "east removed")
}

// handlers write every event into the journal, after check has accepted its line.
func (r *rig) handlers(check func(line string) error) events.Handlers[configMap] {
	handle := func(line string) error {
		if check != nil {
			if err := check(line); err != nil {
				return err
			}
		}
		r.note("%s", line)
		return nil
	}
	single := func(what string) func(context.Context, string, configMap) error {
		return func(_ context.Context, cluster string, obj configMap) error {
			return handle(cluster + " " + what + " " + obj.Name + "=" + obj.Data["value"])
		}
	}
	return events.Handlers[configMap]{
		Create: single("create"), Delete: single("delete"), Generic: single("generic"), ClusterRemoved: r.hooks().ClusterRemoved,
		Update: func(_ context.Context, cluster string, old, updated configMap) error {
			return handle(cluster + " update " + updated.Name + "=" + old.Data["value"] + ">" + updated.Data["value"])
		},
	}
}

func TestG2EventsKeepTheirOrderThroughRetries(t *testing.T) {
	t.Parallel()
	r, first := running(t), newGate(t)
	var tried sync.Map
	r.must(events.NewWatcher[configMap]("events", r.watcher, events.Options{Workers: 4}).Add(r.ctx, r.handlers(func(line string) error {
		if line == "east create a=0" {
			first.pass()
		}
		if _, again := tried.LoadOrStore(line, true); !again {
			return errors.New("every event fails once")
		}
		return nil
	})))
	r.awaitSynced("east")

	want := []string{"east create a=0"}
	r.put(r.east, "a", "0")
	for n := 1; n <= 10; n++ {
		r.put(r.east, "a", strconv.Itoa(n))
		want = append(want, "east update a="+strconv.Itoa(n-1)+">"+strconv.Itoa(n))
	}
	r.delete(r.east, "a")
	r.put(r.east, "a", "new")
	r.put(r.east, "other", "1")
	r.await("east create other=1")

	first.open()
	r.awaitExactly(" a=", append(want, "east delete a=10", "east create a=new")...)
}
