package controller_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/testenv/fakeapi"
	"github.com/skein/skein/internal/util/logging"
)

// fixture is the whole engine, with the one cluster "east" on a server in memory.
type fixture struct {
	*fakeapi.Server
	t      *testing.T
	fleet  *cluster.Fleet
	config controller.Config

	mu    sync.Mutex
	lines []string
}

func withEngine(t *testing.T, test func(t *testing.T, f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		series, err := metrics.New("controller")
		require.NoError(t, err)
		f := &fixture{Server: fakeapi.NewServer(), t: t}
		f.fleet, _ = cluster.New(fakeapi.NewScheme(), series, zap.NewNop)
		f.fleet.Options = cluster.Options{
			ProbeInterval: 10 * time.Second, ProbeTimeout: 5 * time.Second, RequestTimeout: 20 * time.Second,
			CacheSettings: func(_ string, namespaces []string, _ kind.Kind) cache.Settings {
				return cache.Settings{Namespaces: namespaces}
			},
			AddIndexes: func(context.Context, *cache.Cache) error { return nil },
		}
		f.config = controller.Config{Name: "widgets", Removed: func(context.Context, string) error {
			f.note("removed")
			return nil
		}}
		f.config.Kind, err = kind.Of(&fakeapi.Widget{}, f.fleet.Scheme)
		require.NoError(t, err)
		defer f.fleet.Wait()
		defer f.fleet.Close(cluster.ErrShutdown)
		test(t, f)
	})
}

// connect makes a new connection if the host or the namespaces are new. Every host leads to the one server.
func (f *fixture) connect(host string, namespaces ...string) {
	config := &rest.Config{Host: "http://" + host, WrapTransport: func(http.RoundTripper) http.RoundTripper { return f.Server }}
	f.fleet.Set(logging.Into(f.t.Context(), zap.NewNop()), cluster.Registration{Name: "east", Config: config, Namespaces: namespaces})
	synctest.Wait()
}

// handle starts an event handler, which notes each change that hook accepts.
func (f *fixture) handle(hook func(context.Context, controller.Change) error) {
	_, err := controller.StartBacklog(f.t.Context(), f.fleet, f.config, 0, func(ctx context.Context, _ string, _ manager.Manager, change controller.Change) error {
		err := hook(ctx, change)
		if err == nil {
			f.noteChange("", change)
		}
		return err
	})
	require.NoError(f.t, err)
}

func accept(context.Context, controller.Change) error { return nil }

func (f *fixture) noteChange(_ string, change controller.Change) {
	f.note([]string{"create ", "update ", "delete "}[change.Type] + change.Key().Name)
}

func (f *fixture) note(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lines = append(f.lines, line)
}

// after lets time pass, and returns what was noted since the last call.
func (f *fixture) after(d time.Duration) (lines []string) {
	time.Sleep(d)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	lines, f.lines = f.lines, nil
	return lines
}

func (f *fixture) status() string {
	synctest.Wait()
	status, err := f.fleet.Status("east")
	require.NoError(f.t, err)
	return fmt.Sprint(status.State, " ", status.Reason, " ", status.Pending)
}

func TestNewConnectionGivesOnlyTheDifference(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.Put("n/same", "1s")
		f.Put("n/gone", "1s")
		f.Put("n/replaced", "1s")
		f.handle(accept)
		f.connect("first")
		assert.Len(t, f.after(0), 3)

		f.SilenceWatches()
		f.Delete("n/gone")
		f.Delete("n/replaced")
		f.Put("n/replaced", "1s")
		f.connect("second")
		assert.ElementsMatch(t, []string{"delete gone", "delete replaced", "create replaced"}, f.after(0))

		f.fleet.Remove("east", cluster.ErrRemoved)
		assert.Equal(t, []string{"removed"}, f.after(0), "a removal is no deletion")
		f.connect("second")
		assert.ElementsMatch(t, []string{"create same", "create replaced"}, f.after(0))
	})
}

func TestFailedEventOutlivesItsConnection(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		works := time.Now().Add(time.Minute)
		f.config.Queue.Min = time.Hour
		f.handle(func(context.Context, controller.Change) error {
			return map[bool]error{true: errors.New("not yet")}[time.Now().Before(works)]
		})
		f.connect("first")
		f.Put("n/a", "1s")
		f.Delete("n/a")
		assert.Empty(t, f.after(time.Minute))
		f.connect("second")
		assert.Equal(t, []string{"create a", "delete a"}, f.after(0))
	})
}

func TestEndOfAnOutageCutsTheBackoffShort(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		works := time.Now().Add(time.Minute)
		f.config.Queue.Min = time.Hour
		f.handle(func(context.Context, controller.Change) error {
			return map[bool]error{true: errors.New("not yet")}[time.Now().Before(works)]
		})
		f.Put("n/a", "1s")
		f.connect("first")
		f.Interrupt(func() { f.Down = true })
		assert.Empty(t, f.after(time.Minute))
		assert.Equal(t, "Disconnected Unreachable [widgets]", f.status())
		f.Edit(func() { f.Down = false })
		assert.Equal(t, []string{"create a"}, f.after(11*time.Second))
		assert.Equal(t, "Ready Connected []", f.status())
	})
}

func TestHookThatIgnoresItsContextHoldsUpOnlyItsObject(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		f.handle(func(_ context.Context, change controller.Change) error {
			if change.Key().Name == "blocked" {
				<-release
			}
			return nil
		})
		f.Put("n/blocked", "1s")
		f.connect("first")
		f.Put("n/blocked", "2s")
		f.Put("n/other", "1s")
		f.connect("second")
		assert.Empty(t, f.after(4*time.Second))
		assert.Equal(t, []string{"create other"}, f.after(time.Minute))
		close(release)
		assert.Equal(t, []string{"create blocked", "update blocked"}, f.after(time.Second))
	})
}

func TestPredicateThatPanicsLetsTheChangeThrough(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.config.Predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(obj client.Object) bool {
			if obj.GetName() == "panics" {
				panic("no")
			}
			return false
		})}
		f.handle(accept)
		f.Put("n/panics", "1s")
		f.Put("n/refused", "1s")
		f.connect("first")
		assert.Equal(t, []string{"create panics"}, f.after(0))
	})
}

func TestLoopWorksBesideALostNamespaceAndABadObject(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.Forbidden = "lost"
		f.Put("n/bad", "1d")
		f.Put("n/good", "1s")
		f.handle(accept)
		f.connect("first", "lost", "n")
		assert.Equal(t, []string{"create good"}, f.after(0))
		assert.Equal(t, "Degraded Forbidden []", f.status(), "readiness does not wait for the namespace")
		f.connect("first", "n")
		assert.Equal(t, "Degraded InvalidObject []", f.status())
		f.Delete("n/bad")
		assert.Equal(t, "Ready Connected []", f.status())
		assert.Empty(t, f.after(0))
	})
}

func TestStuckObjectsAreListedWhileTheyAre(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.config.Timeout, f.config.Queue = time.Minute, workqueue.Options{Workers: 3, Backoff: workqueue.Backoff{Min: time.Hour}}
		f.handle(func(ctx context.Context, change controller.Change) error {
			if change.Key().Name == "terminal" {
				return reconcile.TerminalError(errors.New("no"))
			}
			<-ctx.Done()
			return ctx.Err()
		})
		stuckAfter := func(d time.Duration) (lines []string) {
			f.after(d)
			for _, stuck := range f.fleet.Stuck("east") {
				lines = append(lines, fmt.Sprint(stuck.Object.Name, " ", stuck.Failures, " ", stuck.Message))
			}
			return lines
		}
		// A watch that opens during a hook would spare it its backoff.
		f.connect("first")
		f.after(0)
		f.Put("n/slow", "1s")
		f.Put("n/terminal", "1s")
		assert.Equal(t, []string{"terminal 1 terminal error: no"}, stuckAfter(9*time.Second))
		assert.Equal(t, []string{"slow 0 its hook has been running for 30s", "terminal 1 terminal error: no"}, stuckAfter(21*time.Second))
		f.Delete("n/terminal")
		assert.Equal(t, []string{"slow 1 context deadline exceeded: the hook has taken more than its Timeout of 1m0s"}, stuckAfter(time.Minute))
	})
}

func TestViewReportsAClusterAfterItsObjects(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		synced := false
		f.config.Reported = func(_ string, state controller.State) {
			if state.Synced != synced {
				f.note(fmt.Sprint("synced ", state.Synced))
			}
			synced = state.Synced
		}
		f.Removed = true
		view, err := controller.Watch(t.Context(), f.fleet, f.config, f.noteChange)
		require.NoError(t, err)
		f.connect("first")
		assert.Equal(t, "Degraded KindNotServed [widgets]", f.status())
		view.MakeOptional()
		assert.Equal(t, "Ready Connected []", f.status())

		f.Put("n/a", "1s")
		f.Edit(func() { f.Removed = false })
		assert.Equal(t, []string{"create a", "synced true"}, f.after(cache.MaxRetry))
		f.fleet.Remove("east", cluster.ErrRemoved)
		assert.Equal(t, []string{"synced false", "removed"}, f.after(0))
	})
}

func TestRefusalOutlastsAnOutage(t *testing.T) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.Forbidden = "lost"
		f.handle(accept)
		f.connect("first", "lost", "n")
		f.Interrupt(func() { f.Down = true })
		f.after(time.Minute)
		status, err := f.fleet.Status("east")
		require.NoError(t, err)
		require.Equal(t, cluster.StateDisconnected, status.State)
		require.Len(t, status.Problems, 1)
		assert.Equal(t, cache.ReasonForbidden, status.Problems[0].Reason)
	})
}
