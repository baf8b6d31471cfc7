package cache_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/testenv/fakeapi"
)

func TestObjectThatCannotBeReadHoldsUpNoOther(t *testing.T) {
	for cause, bad := range map[string]string{"unknown unit": "1d", "panic: unlucky": "13s"} {
		t.Run(cause, func(t *testing.T) {
			onBothListPaths(t, func(t *testing.T, f *fixture) {
				f.settings.Transforms = []func(client.Object){func(obj client.Object) {
					if w, ok := obj.(*fakeapi.Widget); ok && w.Timeout.Duration == 13*time.Second {
						panic("unlucky")
					}
				}}
				f.Put("n/bad", bad)
				f.Put("n/good", "1s")
				s := f.subscribe()
				assert.Equal(t, []string{"add good 1s"}, s.take())
				assert.Equal(t, cache.ReasonInvalidObject, s.health().Reason())
				assert.Regexp(t, "Widget n/bad: .*"+cause, s.health().Message(f.kind))
				assert.Equal(t, &client.ObjectKey{Namespace: "n", Name: "bad"}, s.health().NeverRead)
				require.ErrorContains(t, f.get("n", "bad"), cause)
				require.NoError(t, f.get("n", "good"))

				f.Put("n/bad", "1s")
				assert.Equal(t, []string{"add bad 1s"}, s.take())
				assert.Empty(t, s.health().Reason())

				f.Put("n/bad", bad)
				f.Interrupt(func() { f.Down = true })
				pass(time.Minute)
				f.Edit(func() { f.Down = false })
				pass(time.Minute)
				assert.Empty(t, s.take(), "neither the watch nor the new list takes it for deleted")
				assert.Nil(t, s.health().NeverRead)
				names, err := f.list()
				require.NoError(t, err)
				assert.Equal(t, []string{"bad", "good"}, names)

				f.Delete("n/bad")
				assert.Equal(t, []string{"delete bad"}, s.take())
				assert.Empty(t, s.health().Reason())
				assert.True(t, apierrors.IsNotFound(f.get("n", "bad")))
			})
		})
	}
}

func TestRefusedNamespaceHoldsUpNoOther(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.settings.Namespaces, f.Forbidden = []string{"lost", "n"}, "lost"
		f.Put("lost/a", "1s")
		f.Put("n/b", "1s")
		require.NoError(t, f.get("n", "b"))
		s := f.subscribe()
		assert.Equal(t, []string{"add b 1s"}, s.take())
		assert.True(t, s.health().Synced)
		assert.Equal(t, []string{"lost"}, s.health().Unlisted)
		assert.Equal(t, cache.ReasonForbidden, s.health().Reason())
		assert.True(t, apierrors.IsForbidden(f.get("lost", "a")))
		_, err := f.list()
		assert.True(t, apierrors.IsForbidden(err), "a part of the list must not pass for the whole")
		var partly *cache.PartlyForbiddenError
		require.ErrorAs(t, err, &partly)
		assert.Equal(t, []string{"n"}, partly.Readable)
		_, err = f.cache.GetInformer(t.Context(), &fakeapi.Widget{})
		require.NoError(t, err)

		f.Edit(func() { f.Forbidden = "" })
		require.NoError(t, f.get("lost", "a"), "a read does not wait for the backoff")
		assert.Equal(t, []string{"add a 1s"}, s.take())
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 2}, s.health())
	})
}

func TestKnownObjectsAreDeletedOnlyWhenKnownToBeGone(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		for _, key := range []string{"n/same", "n/changed", "n/replaced", "n/gone", "n/bad", "lost/hidden", "other/outside"} {
			f.Put(key, "1s")
		}
		known := f.subscribe().leave()
		f.Put("n/changed", "2s")
		f.Delete("n/replaced")
		f.Put("n/replaced", "3s")
		f.Delete("n/gone")
		f.Put("n/bad", "1d")
		f.Delete("lost/hidden")
		f.settings.Namespaces = []string{"lost", "n"}
		f.Edit(func() { f.Forbidden = "lost" })

		s := f.subscribe(known...)
		assert.ElementsMatch(t, []string{"keep same 1s", "update changed 2s", "delete replaced", "add replaced 3s", "delete gone", "delete outside"}, s.take())
		f.Delete("n/bad")
		assert.Equal(t, []string{"delete bad"}, s.take())
		f.Edit(func() { f.Forbidden = "" })
		pass(cache.MaxRetry)
		assert.Equal(t, []string{"delete hidden"}, s.take())
	})
}

func TestRemovedKindTakesItsObjectsAlong(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		known := f.subscribe().leave()
		s := f.subscribe()
		s.take()
		f.Interrupt(func() { f.Removed = true })
		pass(time.Minute)
		assert.Equal(t, []string{"delete a"}, s.take())
		assert.True(t, meta.IsNoMatchError(f.get("n", "a")))

		s.leave()
		assert.Equal(t, []string{"delete a"}, f.subscribe(known...).take(), "also for an informer that has never listed")
	})
}

func TestInformerStopsWithItsLastUser(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		first, second := f.subscribe(), f.subscribe()
		loop, stopLoop := context.WithCancel(t.Context())
		require.NoError(t, f.cache.List(cache.ScopeReads(loop), &fakeapi.WidgetList{}))
		controller, stopController := context.WithCancel(t.Context())
		_, err := cache.Until(controller, f.cache).GetInformer(t.Context(), &fakeapi.Widget{})
		require.NoError(t, err)

		for _, stop := range []context.CancelFunc{first.stop, stopLoop, stopController, second.stop} {
			_, objects := f.reported()
			assert.Equal(t, 1, objects)
			assert.Equal(t, 1, f.OpenWatches())
			stop()
		}
		_, objects := f.reported()
		assert.Zero(t, objects)
		assert.Zero(t, f.OpenWatches())

		require.NoError(t, f.get("n", "a"))
		pass(time.Hour)
		assert.Equal(t, 1, f.OpenWatches(), "any other read keeps the informer")
	})
}

func TestCacheReportsWhatNoSubscriberDoes(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.settings.Namespaces = []string{"n"}
		f.Put("n/a", "1s")
		require.NoError(t, f.get("n", "a"))
		f.Edit(func() { f.Forbidden = "n" })
		pass(noticed)
		forbidden := map[string]string{"cache of test.skein.dev/v1 Widget": cache.ReasonForbidden}
		problems, _ := f.reported()
		assert.Equal(t, forbidden, problems)

		s := f.subscribe()
		problems, _ = f.reported()
		assert.Empty(t, problems)
		s.leave()

		for range 5 {
			assert.True(t, apierrors.IsForbidden(f.get("n", "a")))
			pass(4 * time.Minute)
			problems, _ = f.reported()
			assert.Equal(t, forbidden, problems)
		}
		pass(2 * time.Minute)
		problems, _ = f.reported()
		assert.Empty(t, problems, "nobody reads the kind any more")
		f.TakeRequests()
		pass(time.Hour)
		all, _ := f.TakeRequests()
		assert.Zero(t, all)
	})
}

func TestTransformThatPanickedIsRetried(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		recovers := time.Now().Add(time.Hour)
		f.settings.Transforms = []func(client.Object){func(obj client.Object) {
			if w, ok := obj.(*fakeapi.Widget); ok {
				w.Timeout.Duration *= 2
			}
			if time.Now().Before(recovers) {
				panic("not yet")
			}
		}}
		f.Put("n/a", "1s")
		s := f.subscribe()
		pass(time.Hour + time.Minute)
		assert.Equal(t, []string{"add a 2s"}, s.take())
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 1}, s.health())
	})
}

func TestListDoesNotClearTheFailureOfItsWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		var granted, wasHealthy atomic.Bool
		f.intercept = func(req *http.Request) (*http.Response, error) {
			if req.URL.Query().Has("watch") && !granted.Load() {
				return answer(http.StatusForbidden, "{}"), nil
			}
			return f.Server.RoundTrip(req)
		}
		s := f.subscribe()
		_, err := f.cache.Subscribe(t.Context(), f.kind, cache.EventHandler{OnHealth: func(health cache.Health) {
			if health.Reason() != cache.ReasonForbidden {
				wasHealthy.Store(true)
			}
		}})
		require.NoError(t, err)
		pass(time.Minute)
		assert.False(t, wasHealthy.Load(), "the cluster would be Ready for a moment at each attempt")

		granted.Store(true)
		pass(cache.MaxRetry)
		assert.Empty(t, s.health().Reason())
	})
}

// This takes the real clock, since synctest's stands still while a goroutine waits for a mutex.
func TestPanicInAListThatIsSlowToStoreIsRetried(t *testing.T) {
	f := newFixture(t)
	var panicked atomic.Bool
	f.settings.Transforms = []func(client.Object){func(obj client.Object) {
		if obj.GetName() == "a" && !panicked.Swap(true) {
			panic("once")
		}
	}}
	require.NoError(t, f.cache.AddIndex(f.kind, "slow", func(obj client.Object) []string {
		if obj.GetName() == "b" {
			time.Sleep(2 * cache.MinRetry)
		}
		return nil
	}))
	f.Put("n/a", "1s")
	f.Put("n/b", "1s")
	require.Eventually(t, func() bool { return f.get("n", "a") == nil }, 10*time.Second, 20*time.Millisecond)
}

func TestEventCostsNoMoreAmongManyUnreadableObjects(t *testing.T) {
	bytesPerEvent := func(unreadable int) (bytes uint64) {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			events, send := io.Pipe()
			f.intercept = func(req *http.Request) (*http.Response, error) {
				if query := req.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
					return &http.Response{StatusCode: http.StatusOK, Body: events}, nil
				}
				return f.Server.RoundTrip(req)
			}
			f.PlainLists = true
			s := f.subscribe()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for n := range unreadable {
				_, err := fmt.Fprintf(send, `{"type":"ADDED","object":{"metadata":{"namespace":"n","name":"%d","resourceVersion":"%d"},"timeout":"1d"}}`, n, n+2)
				require.NoError(t, err)
			}
			assert.Regexp(t, fmt.Sprintf("^n/0: .*; n/1: .*; n/10: .*; and %d more$", unreadable-3), s.health().Invalid)
			runtime.ReadMemStats(&after)
			bytes = (after.TotalAlloc - before.TotalAlloc) / uint64(unreadable)
		})
		return bytes
	}
	assert.Less(t, bytesPerEvent(2000), 2*bytesPerEvent(100))
}

func TestUsersContextNeedNotBeComparable(t *testing.T) {
	type tagged struct {
		context.Context
		tags []string
	}
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFixture(t), tagged{t.Context(), []string{"a"}}
		require.NoError(t, f.cache.List(cache.ScopeReads(ctx), &fakeapi.WidgetList{}))
		_, err := cache.Until(ctx, f.cache).GetInformer(t.Context(), &fakeapi.Widget{})
		require.NoError(t, err)
	})
}
