package cache_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/core/cache"
)

// noticed is the longest that a silent watch goes unnoticed, as the manual gives it.
const noticed = 150 * time.Second

// subscribeAndResume uses up the three lists that follow broken watches, so that the next one is resumed and its history checked.
func (f *fixture) subscribeAndResume() *subscriber {
	s := f.subscribe()
	for range 3 {
		pass(2 * time.Second)
		f.Interrupt(func() {})
	}
	pass(2 * time.Second)
	return s
}

func TestChangesArriveInOrderAcrossRenewals(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		s := f.subscribe()
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 1}, s.health())
		assert.Equal(t, []string{"add a 1s"}, s.take())
		for range 3 {
			f.Put("n/a", "2s")
			pass(noticed)
			f.Delete("n/a")
			pass(noticed)
			f.Put("n/a", "1s")
			assert.Equal(t, []string{"update a 2s", "delete a", "add a 1s"}, s.take())
		}
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 1}, s.health(), "a renewal takes no new list")
	})
}

func TestIdleKindCostsOneRequestAMinute(t *testing.T) {
	for name, objects := range map[string]int{"empty": 0, "with objects": 3} {
		t.Run(name, func(t *testing.T) {
			onBothListPaths(t, func(t *testing.T, f *fixture) {
				for n := range objects {
					f.Put(fmt.Sprint("n/", n), "1s")
				}
				f.subscribe()
				f.TakeRequests()
				pass(time.Hour)
				all, lists := f.TakeRequests()
				assert.InDelta(t, 57, all, 3)
				assert.Zero(t, lists)
			})
		})
	}
}

func TestLongListIsPaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.PlainLists = true
		for n := range 1001 {
			f.Put(fmt.Sprint("n/", n), "1s")
		}
		assert.Len(t, f.subscribe().take(), 1001)
		_, pages := f.TakeRequests()
		assert.Equal(t, 3, pages)
	})
}

func TestSilentWatchIsReplaced(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		s := f.subscribe()
		s.take()
		// With streaming lists, the first watch is another kind of request than the second.
		for _, name := range []string{"b", "c"} {
			f.SilenceWatches()
			f.Put("n/"+name, "1s")
			require.Empty(t, s.take())
			pass(noticed)
			assert.Equal(t, []string{"add " + name + " 1s"}, s.take())
			assert.True(t, s.health().Live)
		}
	})
}

func TestStreamingListWithoutItsBookmarkFallsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.NoBookmark = true
		f.Put("n/a", "1s")
		names, err := f.list()
		require.NoError(t, err, "it is in time for the first read")
		assert.Equal(t, []string{"a"}, names)
	})
}

func TestRestoredServerIsListedAgain(t *testing.T) {
	changes := map[string]struct {
		undone func(*fixture)
		want   []string
	}{
		"a creation": {func(f *fixture) { f.Put("n/b", "1s") }, []string{"delete b"}},
		"an update":  {func(f *fixture) { f.Put("n/a", "2s") }, []string{"update a 1s"}},
		"a deletion": {func(f *fixture) { f.Delete("n/a") }, []string{"add a 1s"}},
	}
	for name, change := range changes {
		// Writes to other kinds may take the restored server's version past the watch's.
		for _, otherWrites := range []int{0, 1, 100} {
			t.Run(fmt.Sprint(name, " and ", otherWrites, " writes"), func(t *testing.T) {
				onBothListPaths(t, func(t *testing.T, f *fixture) {
					f.Put("n/a", "1s")
					s := f.subscribeAndResume()
					restore := f.BackUp()
					change.undone(f)
					s.take()

					restore(otherWrites)
					pass(15 * time.Second)
					assert.Equal(t, change.want, s.take())
					assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 5}, s.health())
				})
			})
		}
	}
}

func TestRestoreIsFoundBehindAShortLivedObject(t *testing.T) {
	for _, idle := range []time.Duration{0, 5 * time.Minute, 7 * time.Minute} {
		t.Run(idle.String(), func(t *testing.T) {
			onBothListPaths(t, func(t *testing.T, f *fixture) {
				f.Put("n/a", "1s")
				s := f.subscribeAndResume()
				restore := f.BackUp()
				f.Put("n/a", "2s")
				f.Put("n/brief", "1s")
				f.Delete("n/brief")
				pass(idle)
				s.take()

				restore(100)
				pass(15 * time.Second)
				assert.Equal(t, []string{"update a 1s"}, s.take())
			})
		})
	}
}

func TestIdleKindCostsNoMoreAfterADeletion(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		f.Put("n/b", "1s")
		f.subscribe()
		f.Delete("n/b")
		f.TakeRequests()
		pass(time.Hour)
		all, lists := f.TakeRequests()
		assert.InDelta(t, 57, all, 4)
		assert.Zero(t, lists)
	})
}

func TestRestoredServerMayReuseAVersion(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		s := f.subscribeAndResume()
		restore := f.BackUp()
		f.Put("n/a", "2s")
		f.Put("n/b", "1s")
		s.take()

		f.SilenceWatches()
		restore(0)
		f.Put("n/a", "3s")
		pass(15 * time.Second)
		assert.Equal(t, []string{"delete b", "update a 3s"}, s.take())
	})
}

func TestChangeBetweenTwoWatchesIsNoRestore(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		s := f.subscribeAndResume()
		pass(time.Minute)
		s.take()
		f.Interrupt(func() { f.Busy = true })
		f.Delete("n/a")
		assert.Equal(t, cache.ReasonWatchFailed, s.health().Reason())
		f.Edit(func() { f.Busy = false })
		pass(time.Minute)
		assert.Equal(t, []string{"delete a"}, s.take())
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 4}, s.health())
	})
}

func TestOutageKeepsTheLastStateAndEndsInItsNetEffect(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/gone", "1s")
		f.Put("n/replaced", "1s")
		f.Put("n/same", "1s")
		s := f.subscribe()
		s.take()
		f.Interrupt(func() { f.Down = true })
		f.Delete("n/gone")
		f.Delete("n/replaced")
		f.Put("n/replaced", "2s")
		pass(time.Minute)
		names, err := f.list()
		require.NoError(t, err)
		assert.Equal(t, []string{"gone", "replaced", "same"}, names)

		f.Edit(func() { f.Down = false })
		pass(cache.MaxRetry)
		assert.Equal(t, []string{"delete gone", "delete replaced", "add replaced 2s"}, s.take())
	})
}

func TestPageThatIsNoListDeletesNothing(t *testing.T) {
	for _, page := range []string{"{}", "<html></html>"} {
		onBothListPaths(t, func(t *testing.T, f *fixture) {
			f.Put("n/a", "1s")
			s := f.subscribe()
			s.take()
			f.Interrupt(func() { f.Body = page })
			pass(time.Minute)
			assert.Empty(t, s.take())
			assert.Equal(t, cache.ReasonWatchFailed, s.health().Reason())
		})
	}
}

// A rotation ends each watch once its request is 1.1 s old.
func TestWatchsAgeCountsFromItsRequest(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.intercept = func(req *http.Request) (*http.Response, error) {
			if req.URL.Query().Has("fieldSelector") {
				time.Sleep(500 * time.Millisecond)
			}
			return f.Server.RoundTrip(req)
		}
		f.Put("n/a", "1s")
		s := f.subscribeAndResume()
		for range 3 {
			pass(1100 * time.Millisecond)
			f.Interrupt(func() {})
		}
		pass(time.Minute)
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 4}, s.health())
	})
}

// metrics.k8s.io is such an API.
func TestKindWithNoVersionsAndNoWatchCanBeRead(t *testing.T) {
	for items, want := range map[string][]string{"": nil, `{"metadata":{"namespace":"n","name":"a"}}`: {"a"}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.intercept = func(req *http.Request) (*http.Response, error) {
				switch {
				case req.URL.Query().Has("watch"):
					return answer(http.StatusMethodNotAllowed, "{}"), nil
				case strings.HasSuffix(req.URL.Path, "/widgets"):
					return answer(http.StatusOK, `{"kind":"WidgetList","metadata":{},"items":[`+items+`]}`), nil
				}
				return f.Server.RoundTrip(req)
			}
			names, err := f.list()
			require.NoError(t, err)
			assert.Equal(t, want, names)
		})
	}
}

func TestWatchThatAlwaysEndsAtOnceIsReported(t *testing.T) {
	const failure = `{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":500,"message":"no storage"}}`
	for body, cause := range map[string]string{"": "the watch ended at once", failure: "no storage"} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			var repaired, wasHealthy atomic.Bool
			f.intercept = func(req *http.Request) (*http.Response, error) {
				if req.URL.Query().Has("watch") && !repaired.Load() {
					return answer(http.StatusOK, body), nil
				}
				return f.Server.RoundTrip(req)
			}
			s := f.subscribe()
			assert.Empty(t, s.health().Reason(), "once is no fault")
			pass(5 * time.Second)
			assert.Contains(t, s.health().Message(f.kind), cause)
			_, err := f.cache.Subscribe(t.Context(), f.kind, cache.EventHandler{OnHealth: func(health cache.Health) {
				if health.Reason() != cache.ReasonWatchFailed {
					wasHealthy.Store(true)
				}
			}})
			require.NoError(t, err)
			pass(time.Minute)
			assert.False(t, wasHealthy.Load())

			repaired.Store(true)
			for watches := 0; watches == 0; watches = f.OpenWatches() {
				pass(100 * time.Millisecond)
			}
			if body == "" {
				pass(time.Second)
			} else {
				f.Put("n/a", "1s")
			}
			assert.True(t, s.health().Live)
			assert.Empty(t, s.health().Reason())
		})
	}
}

func TestWriteUnderAVersionThatWasPassedIsNotMissed(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/older", "1s")
		f.Put("n/newest", "1s")
		restore := f.BackUp()
		f.BackUp()(10) // Other kinds raise the version at which the cache starts.
		s := f.subscribe()
		pass(time.Minute)
		s.take()

		f.SilenceWatches()
		f.Edit(func() { f.Busy = true })
		restore(0)
		f.Put("n/older", "2s")
		f.BackUp()(100)
		f.Edit(func() { f.Busy = false })
		pass(time.Minute)
		assert.Equal(t, []string{"update older 2s"}, s.take())
	})
}

func TestProxyThatCutsEveryWatchCostsFewLists(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("n/a", "1s")
		s := f.subscribe()
		for range 100 {
			pass(15 * time.Second)
			f.Interrupt(func() {})
		}
		assert.Equal(t, cache.Health{Synced: true, Live: true, Lists: 4}, s.health())
	})
}

func TestAConnectionThatBreaksBeforeTheAnswerIsNoFailure(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("ns/a", "1s")
		var requests atomic.Int32
		f.intercept = func(req *http.Request) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/widgets") && requests.Add(1)%2 == 1 {
				return nil, syscall.ECONNRESET
			}
			return f.Server.RoundTrip(req)
		}
		require.NoError(t, f.get("ns", "a"))
	})
}

func TestATakeoverListsIfEveryWatchIsThrottled(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("ns/a", "1s")
		f.intercept = func(req *http.Request) (*http.Response, error) {
			if req.URL.Query().Has("watch") {
				return answer(http.StatusTooManyRequests, ""), nil
			}
			return f.Server.RoundTrip(req)
		}
		f.subscribe()
		f.Put("ns/b", "1s")
		pass(time.Minute)
		f.cache.TakeOver()
		pass(time.Minute)
		require.NoError(t, f.get("ns", "b"))
	})
}
