package controller_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/testenv/fakeapi"
	"github.com/skein/skein/internal/util/logging"
)

// unelected is a hub that only says that it is not the leader.
type unelected struct{ manager.Manager }

func (unelected) Elected() <-chan struct{} { return nil }

func withStandby(t *testing.T, test func(t *testing.T, f *fixture)) {
	withEngine(t, func(t *testing.T, f *fixture) {
		f.fleet.Options.Hub = unelected{}
		f.fleet.StandBy()
		test(t, f)
	})
}

func TestStandbyKeepsNoPastState(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		var seen []weak.Pointer[object.Stored]
		_, err := controller.Watch(t.Context(), f.fleet, controller.Config{Name: "view", Kind: f.config.Kind}, func(_ string, change controller.Change) {
			seen = append(seen, weak.Make(change.Object))
		})
		require.NoError(t, err)
		f.handle(accept)
		f.connect("first")
		for n := range 100 {
			name := fmt.Sprint("n/passing-", n)
			f.Put(name, "1s")
			f.Put(name, "2s")
			f.Delete(name)
			f.Put("n/kept", fmt.Sprint(n+1, "s"))
			require.Empty(t, f.after(0))
		}
		assert.Equal(t, "Ready Connected []", f.status())

		runtime.GC()
		held := 0
		for _, state := range seen {
			if state.Value() != nil {
				held++
			}
		}
		require.Len(t, seen, 400)
		assert.Less(t, held, 10)

		f.TakeRequests()
		f.fleet.Lead()
		assert.Equal(t, []string{"create kept"}, f.after(0))
		requests, _ := f.TakeRequests()
		assert.Zero(t, requests)
		f.Delete("n/kept")
		assert.Equal(t, []string{"delete kept"}, f.after(0))
	})
}

func TestStandbyForgetsARemovedCluster(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		f.Put("n/old", "1s")
		f.handle(accept)
		f.connect("first")
		f.fleet.Remove("east", cluster.ErrRemoved)
		assert.Empty(t, f.after(0))
		f.Delete("n/old")
		f.Put("n/new", "1s")
		f.connect("second")

		f.fleet.Lead()
		assert.Equal(t, []string{"create new"}, f.after(0))
		f.fleet.Remove("east", cluster.ErrRemoved)
		assert.Equal(t, []string{"removed"}, f.after(0))
	})
}

// blockSecond has the predicate block at its second object until the result is closed.
func (f *fixture) blockSecond() chan struct{} {
	var calls atomic.Int32
	release := make(chan struct{})
	f.config.Predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool {
		if calls.Add(1) == 2 {
			<-release
		}
		return true
	})}
	return release
}

func TestFirstHookAfterATakeoverWaitsForNoOtherObject(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		f.Put("n/b", "1s")
		f.Put("n/c", "1s")
		defer close(f.blockSecond())
		f.handle(accept)
		f.connect("first")
		f.fleet.Lead()
		first := f.after(0)
		assert.Len(t, first, 1)

		f.connect("second")
		assert.ElementsMatch(t, []string{"create a", "create b", "create c"}, append(first, f.after(0)...), "a new connection gives the rest")
	})
}

func TestRequestDuringATakeoverWaitsForItsObject(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		f.Put("n/b", "1s")
		release := f.blockSecond()
		loop, err := controller.StartBacklog(t.Context(), f.fleet, f.config, 0, func(_ context.Context, _ string, _ manager.Manager, change controller.Change) error {
			f.note(change.Key().Name)
			return nil
		})
		require.NoError(t, err)
		f.connect("first")
		f.fleet.Lead()
		waiting := map[string]string{"a": "b", "b": "a"}[f.after(0)[0]]

		key := client.ObjectKey{Namespace: "n", Name: waiting}
		require.NoError(t, loop.Enqueue("east", key, func(b *controller.Backlog) error {
			return b.Offer(controller.Change{Type: controller.Generic, Passed: true, Object: object.Whole(&metav1.PartialObjectMetadata{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			})})
		}))
		assert.Empty(t, f.after(time.Second), "a reconciler would take the object for absent, and drop the request")
		close(release)
		assert.Equal(t, []string{waiting, waiting}, f.after(time.Second))
	})
}

// noting is an informer's event handler that notes what a loop's would.
func (f *fixture) noting() toolscache.ResourceEventHandler {
	note := func(event string, item any) {
		key, err := toolscache.DeletionHandlingObjectToName(item)
		assert.NoError(f.t, err)
		f.note(event + key.Name)
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) { note("create ", item) }, DeleteFunc: func(item any) { note("delete ", item) },
	}
}

// informer returns the widgets' informer as a set-up would get it.
func (f *fixture) informer() ctrlcache.Informer {
	connection := f.fleet.Member("east").Connection()
	view := connection.ManagerUntil(connection.WithDeferral(connection.Context)).GetCache()
	informer, err := view.GetInformer(f.t.Context(), &fakeapi.Widget{}, ctrlcache.BlockUntilSynced(false))
	require.NoError(f.t, err)
	return informer
}

// forEachConsumer runs test on a standby for each way to get events. test calls start once it has connected, and lead for the election.
func forEachConsumer(t *testing.T, test func(t *testing.T, f *fixture, start, lead func())) {
	loop := func(f *fixture) { f.handle(accept) }
	handler := func(f *fixture) {
		_, err := f.informer().AddEventHandler(f.noting())
		require.NoError(f.t, err)
	}
	warmUp, nothing := func(f *fixture) { f.informer() }, func(*fixture) {}
	for name, steps := range map[string][2]func(*fixture){
		"loop": {loop, nothing}, "handler": {handler, nothing}, "later loop": {warmUp, loop}, "later handler": {warmUp, handler},
	} {
		t.Run(name, func(t *testing.T) {
			withStandby(t, func(t *testing.T, f *fixture) {
				test(t, f, func() {
					steps[0](f)
					require.Empty(t, f.after(0))
				}, func() {
					require.Empty(t, f.after(0))
					f.fleet.Lead()
					steps[1](f)
				})
			})
		})
	}
}

func TestTakeoverHoldsBackARefusedNamespace(t *testing.T) {
	for name, served := range map[string][]string{"alone": nil, "beside another": {"open"}} {
		t.Run(name, func(t *testing.T) {
			forEachConsumer(t, func(t *testing.T, f *fixture, start, lead func()) {
				f.Put("refused/gone", "1s")
				f.Put("refused/kept", "1s")
				var others []string
				for _, namespace := range served {
					f.Put(namespace+"/other", "1s")
					others = append(others, "create other")
				}
				f.connect("first", append([]string{"refused"}, served...)...)
				start()
				f.Interrupt(func() { f.Forbidden = "refused" })
				require.Empty(t, f.after(time.Minute))
				f.Delete("refused/gone")

				lead()
				assert.Equal(t, others, f.after(time.Minute))
				f.Edit(func() { f.Forbidden = "" })
				assert.Equal(t, []string{"create kept"}, f.after(time.Minute))
				f.Interrupt(func() { f.Forbidden = "refused" })
				assert.Empty(t, f.after(time.Minute), "a leader takes nothing back")
			})
		})
	}
}

func TestTakeoverDoesNotWaitForANamespaceThatWasNeverListed(t *testing.T) {
	forEachConsumer(t, func(t *testing.T, f *fixture, start, lead func()) {
		f.Put("open/a", "1s")
		f.Forbidden = "refused"
		f.connect("first", "open", "refused")
		start()
		lead()
		assert.Equal(t, []string{"create a"}, f.after(0))
	})
}

type proxy func(*http.Request) (*http.Response, error)

func (p proxy) RoundTrip(req *http.Request) (*http.Response, error) { return p(req) }

func (f *fixture) connectThrough(p proxy) {
	config := &rest.Config{Host: "http://proxy", WrapTransport: func(http.RoundTripper) http.RoundTripper { return p }}
	f.fleet.Set(logging.Into(f.t.Context(), zap.NewNop()), cluster.Registration{Name: "east", Config: config})
	require.Empty(f.t, f.after(0))
}

// endWatches is a proxy that ends each watch at once.
func (f *fixture) endWatches(req *http.Request) (*http.Response, error) {
	if !req.URL.Query().Has("watch") {
		return f.RoundTrip(req)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func TestTakeoverWithoutAWatchUsesANewList(t *testing.T) {
	forEachConsumer(t, func(t *testing.T, f *fixture, start, lead func()) {
		f.Put("n/gone", "1s")
		f.connectThrough(f.endWatches)
		start()
		require.Empty(t, f.after(time.Minute))
		f.Delete("n/gone")
		f.Put("n/new", "1s")
		lead()
		assert.Equal(t, []string{"create new"}, f.after(workqueue.MinPause))
	})
}

func TestTakeoverIgnoresAListFromBeforeIt(t *testing.T) {
	forEachConsumer(t, func(t *testing.T, f *fixture, start, lead func()) {
		var slow atomic.Bool
		f.Put("n/gone", "1s")
		f.connectThrough(func(req *http.Request) (*http.Response, error) {
			switch query := req.URL.Query(); {
			case !slow.Load() || !strings.HasSuffix(req.URL.Path, "/widgets") || query.Has("sendInitialEvents"):
			case query.Has("watch"):
				return nil, errors.New("no watches")
			default:
				defer time.Sleep(5 * time.Second)
			}
			return f.RoundTrip(req)
		})
		f.Edit(func() { f.PlainLists = true })
		start()
		require.Empty(t, f.after(time.Minute))
		slow.Store(true)
		f.Interrupt(func() {})
		require.Empty(t, f.after(time.Second))
		f.Delete("n/gone")
		f.Put("n/new", "1s")
		lead()
		assert.Equal(t, []string{"create new"}, f.after(time.Minute))
	})
}

func TestViewAndReadsHaveNoOutdatedObjectAfterATakeover(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		var state atomic.Pointer[controller.State]
		f.config.Reported = func(_ string, now controller.State) { state.Store(&now) }
		_, err := controller.Watch(t.Context(), f.fleet, f.config, f.noteChange)
		require.NoError(t, err)
		f.Put("refused/a", "1s")
		f.connect("first", "open", "refused")
		require.Equal(t, []string{"create a"}, f.after(0))
		f.Interrupt(func() { f.Forbidden = "refused" })
		assert.Equal(t, []string{"delete a"}, f.after(time.Minute))

		f.fleet.Lead()
		assert.Empty(t, f.after(0))
		assert.True(t, state.Load().Synced)
		assert.Equal(t, []string{"refused"}, state.Load().Unlisted)
		f.Edit(func() { f.Forbidden = "" })
		assert.Equal(t, []string{"create a"}, f.after(time.Minute))
		assert.Empty(t, state.Load().Unlisted)
	})
	withStandby(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		f.connect("first")
		east := f.fleet.Member("east").Connection().Manager.GetClient()
		get := func() error {
			return east.Get(t.Context(), client.ObjectKey{Namespace: "n", Name: "a"}, &fakeapi.Widget{})
		}
		require.NoError(t, get())
		f.Interrupt(func() { f.Down = true })
		f.after(time.Minute)
		f.fleet.Lead()
		err := get()
		require.Error(t, err)
		assert.False(t, apierrors.IsNotFound(err))
		f.Edit(func() { f.Down = false })
		f.after(time.Minute)
		assert.NoError(t, get())
	})
}

func TestDeferredHandlerSyncsAndCanBeRemoved(t *testing.T) {
	withStandby(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		f.connect("first")
		informer, release := f.informer(), make(chan struct{})
		removed, err := informer.AddEventHandler(f.noting())
		require.NoError(t, err)
		require.NoError(t, informer.RemoveEventHandler(removed))
		slow, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { <-release }})
		require.NoError(t, err)
		assert.Empty(t, f.after(0))
		assert.True(t, slow.HasSynced(), "a set-up may wait for this")

		f.fleet.Lead()
		assert.Empty(t, f.after(0))
		assert.False(t, slow.HasSynced())
		close(release)
		assert.Empty(t, f.after(0))
		assert.True(t, slow.HasSynced())
	})
}
