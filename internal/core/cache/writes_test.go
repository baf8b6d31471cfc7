package cache_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/testenv/fakeapi"
)

// widget returns "namespace/name" with a timeout of that many seconds.
func widget(key string, seconds int) *fakeapi.Widget {
	namespace, name, _ := strings.Cut(key, "/")
	return &fakeapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Timeout: metav1.Duration{Duration: time.Duration(seconds) * time.Second}}
}

func inScope(w *fakeapi.Widget) *fakeapi.Widget {
	w.Labels = map[string]string{"scope": "in"}
	return w
}

var scopeIn = labels.SelectorFromSet(labels.Set{"scope": "in"})

func (f *fixture) create(w *fakeapi.Widget, opts ...client.CreateOption) {
	f.t.Helper()
	require.NoError(f.t, f.client.Create(f.t.Context(), w, opts...))
}

func (f *fixture) update(w *fakeapi.Widget, opts ...client.UpdateOption) {
	f.t.Helper()
	require.NoError(f.t, f.client.Update(f.t.Context(), w, opts...))
}

// shown lists the widgets as "name=timeout", and returns how long that took.
func (f *fixture) shown(opts ...client.ListOption) (widgets string, took time.Duration) {
	f.t.Helper()
	began := time.Now()
	var list fakeapi.WidgetList
	require.NoError(f.t, f.client.List(f.t.Context(), &list, opts...))
	var each []string
	for _, w := range list.Items {
		each = append(each, fmt.Sprint(w.Name, "=", w.Timeout.Duration))
	}
	slices.Sort(each)
	return strings.Join(each, " "), time.Since(began)
}

// requireRead lists, and checks the result, the wait and the number of requests.
func (f *fixture) requireRead(want string, wait time.Duration, requests int, opts ...client.ListOption) {
	f.t.Helper()
	synctest.Wait()
	f.TakeRequests()
	widgets, took := f.shown(opts...)
	made, _ := f.TakeRequests()
	require.Equal(f.t, fmt.Sprintf("%q after %v and %d requests", want, wait, requests), fmt.Sprintf("%q after %v and %d requests", widgets, took, made))
}

// syncAndHold starts the informer, and holds its watches back.
func (f *fixture) syncAndHold() {
	f.shown()
	synctest.Wait()
	f.HoldWatches(0)
}

func TestAReadWaitsForTheEventOfAWriteAndSendsNothing(t *testing.T) {
	const lag = 300 * time.Millisecond
	for _, opaque := range []bool{false, true} {
		onBothListPaths(t, func(t *testing.T, f *fixture) {
			f.OpaqueVersions = opaque
			finalized, generated := widget("ns/a", 2), widget("ns/", 5)
			finalized.Finalizers, generated.GenerateName = []string{fakeapi.Finalizer}, "b"
			for _, step := range []struct {
				write func()
				want  string
				wait  time.Duration
			}{
				{func() { f.create(widget("ns/a", 1)) }, "a=1s", lag},
				{func() { f.update(widget("ns/a", 1)) }, "a=1s", 0},
				{func() { f.update(widget("ns/a", 9), client.DryRunAll) }, "a=1s", 0},
				{func() { f.update(finalized) }, "a=2s", lag},
				{func() { require.NoError(t, f.client.Delete(t.Context(), widget("ns/a", 0))) }, "a=2s", lag},
				{func() { f.update(widget("ns/a", 2)) }, "", lag},
				{func() { f.create(generated) }, "b1=5s", lag},
				{func() { require.NoError(t, f.client.Delete(t.Context(), widget("ns/b1", 0))) }, "", lag},
				{func() { f.create(widget("ns/c", 1)); f.create(widget("other/d", 1)) }, "c=1s d=1s", lag},
				{func() {
					require.NoError(t, f.client.DeleteAllOf(t.Context(), &fakeapi.Widget{}, client.InNamespace("ns")))
				}, "d=1s", lag},
			} {
				f.syncAndHold()
				step.write()
				time.AfterFunc(lag, f.ReleaseWatches)
				f.requireRead(step.want, step.wait, 0)
				pass(lag)
				require.Zero(t, f.cache.PendingWrites())
			}
		})
	}
}

func TestAReadAsksTheServerOnceWhenTheWatchIsSilent(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.settings.Transforms = []func(client.Object){func(obj client.Object) { obj.SetLabels(map[string]string{"transformed": "yes"}) }}
		require.NoError(t, f.cache.IndexField(t.Context(), &fakeapi.Widget{}, "timeout", timeoutOf))
		f.Put("ns/a", "1s")
		f.Put("ns/b", "1s")
		f.syncAndHold()
		f.update(widget("ns/a", 2))
		require.NoError(t, f.client.Delete(t.Context(), widget("ns/b", 0)))
		f.requireRead("a=2s", time.Second, 2)
		f.requireRead("a=2s", 0, 0, client.MatchingFields{"timeout": "2s"}, client.HasLabels{"transformed"})
		f.requireRead("", 0, 0, client.MatchingFields{"timeout": "1s"})
		require.True(t, apierrors.IsNotFound(f.get("ns", "b")))

		f.Put("ns/a", "3s")
		f.ReleaseWatches()
		f.requireRead("a=3s", 0, 0)
		require.Zero(t, f.cache.PendingWrites())
	})
}

func timeoutOf(obj client.Object) []string {
	if w, ok := obj.(*fakeapi.Widget); ok {
		return []string{w.Timeout.Duration.String()}
	}
	return nil
}

func TestAWriteDelaysOnlyTheReadsThatItConcerns(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.settings.Namespaces = []string{"ns", "other"}
		f.Put("ns/b", "1s")
		f.syncAndHold()
		f.create(widget("ns/a", 1), client.DisableReadYourWritesConsistency)
		f.create(widget("uncached/a", 1))
		f.requireRead("b=1s", 0, 0)

		f.create(widget("ns/c", 1))
		began := time.Now()
		require.NoError(t, f.get("ns", "b"))
		require.True(t, apierrors.IsNotFound(f.client.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "c"}, &fakeapi.Widget{}, client.DisableReadYourWritesConsistency)))
		require.Zero(t, time.Since(began))
		f.requireRead("", 0, 0, client.InNamespace("other"))
		f.requireRead("b=1s", 0, 0, &client.ListOptions{DisableReadYourWritesConsistency: true})
		f.requireRead("b=1s c=1s", time.Second, 1)
	})
}

func TestAWriteOutsideTheScopeCostsAReadNothing(t *testing.T) {
	for name, settings := range map[string]cache.Settings{"labels": {Labels: scopeIn}, "fields": {Fields: fields.OneTermEqualSelector("timeout", "1s")}} {
		t.Run(name, func(t *testing.T) {
			onBothListPaths(t, func(_ *testing.T, f *fixture) {
				f.settings = settings
				f.syncAndHold()
				f.create(widget("ns/a", 2))
				f.requireRead("", 0, 0)
				f.update(inScope(widget("ns/a", 1)))
				time.AfterFunc(time.Millisecond, func() { f.HoldWatches(2) })
				f.requireRead("a=1s", time.Millisecond, 0)
				f.update(widget("ns/a", 2))
				time.AfterFunc(time.Millisecond, f.ReleaseWatches)
				f.requireRead("", time.Millisecond, 0)
			})
		})
	}
}

func TestADeletedObjectDoesNotComeBackWithALateEvent(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.syncAndHold()
		f.Put("ns/a", "1s")
		require.NoError(t, f.client.Delete(t.Context(), widget("ns/a", 0)))
		f.requireRead("", 0, 0)
		f.HoldWatches(1)
		f.requireRead("", time.Second, 1)
	})
}

func TestAWriteStartsNoInformerAndOneThatStartsMeanwhileShowsIt(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.intercept = func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPut {
				f.syncAndHold()
			}
			return f.Server.RoundTrip(req)
		}
		f.create(widget("ns/a", 1))
		synctest.Wait()
		require.Zero(t, f.OpenWatches())
		f.update(widget("ns/a", 2))
		f.requireRead("a=2s", time.Second, 1)
	})
}

func TestAWriteThatGetsAVersionAgainAfterARestoreIsShown(t *testing.T) {
	onBothListPaths(t, func(_ *testing.T, f *fixture) {
		f.Put("ns/a", "1s")
		restore := f.BackUp()
		f.Put("ns/a", "2s")
		f.shown()
		synctest.Wait()
		restore(0)
		f.update(widget("ns/a", 3))
		f.requireRead("a=3s", 100*time.Millisecond, 1)
		pass(time.Second)
		f.requireRead("a=3s", 0, 0, &client.ListOptions{DisableReadYourWritesConsistency: true})
	})
}

func TestAFetchedStateThatARestoreHasUndoneDoesNotStay(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("ns/a", "1s")
		restore := f.BackUp()
		f.shown()
		for range 3 { // After these, a broken watch is resumed without a list.
			pass(2 * time.Second)
			f.Interrupt(func() {})
		}
		pass(5 * time.Second)
		f.syncAndHold()
		f.create(widget("ns/b", 1))
		f.requireRead("a=1s b=1s", time.Second, 1)
		restore(0)
		pass(time.Second)
		widgets, _ := f.shown()
		require.Equal(t, "a=1s", widgets)
	})
}

func TestAReadThatCannotShowAWriteFailsUnlessThereIsAnOutage(t *testing.T) {
	for _, writes := range []int{1, 20} { // Many writes take a list.
		for name, test := range map[string]struct {
			answer func(*http.Request) (*http.Response, error)
			want   string
			within time.Duration
		}{
			"outage":  {func(*http.Request) (*http.Response, error) { return nil, transport.ErrNotConnected }, "", 2 * time.Second},
			"refusal": {func(*http.Request) (*http.Response, error) { return answer(http.StatusInternalServerError, "{}"), nil }, "last write", 2 * time.Second},
			"reset":   {func(*http.Request) (*http.Response, error) { return nil, errors.New("reset") }, "deadline exceeded", 20 * time.Second},
			"hang": {func(req *http.Request) (*http.Response, error) {
				<-req.Context().Done()
				return nil, req.Context().Err()
			}, "deadline exceeded", 20 * time.Second},
		} {
			t.Run(fmt.Sprint(name, writes), func(t *testing.T) {
				onBothListPaths(t, func(t *testing.T, f *fixture) {
					var broken atomic.Bool
					f.intercept = func(req *http.Request) (*http.Response, error) {
						if broken.Load() {
							return test.answer(req)
						}
						return f.Server.RoundTrip(req)
					}
					f.Put("ns/old", "1s")
					f.syncAndHold()
					for n := range writes {
						f.create(widget(fmt.Sprint("ns/", n), 1))
					}
					broken.Store(true)
					began := time.Now()
					names, err := f.list()
					require.LessOrEqual(t, time.Since(began), test.within)
					if test.want != "" {
						require.ErrorContains(t, err, test.want)
						require.ErrorContains(t, err, `cluster "east"`)
						return
					}
					require.NoError(t, err)
					require.Equal(t, []string{"old"}, names)

					broken.Store(false)
					names, err = f.list()
					require.NoError(t, err)
					require.Len(t, names, 1+writes)
				})
			})
		}
	}
}

func TestABusyWriterStarvesNoReader(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("ns/a", "0s")
		f.syncAndHold()
		ctx, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		writer.Go(func() {
			// The watch stays five writes behind.
			for n := 1; ctx.Err() == nil; n++ {
				assert.NoError(t, f.client.Update(t.Context(), widget("ns/a", n)))
				if time.Sleep(10 * time.Millisecond); n > 5 {
					f.HoldWatches(1)
				}
			}
		})
		pass(95 * time.Millisecond)
		widgets, took := f.shown()
		stop()
		writer.Wait()
		require.Equal(t, "a=10s", widgets)
		require.Equal(t, 55*time.Millisecond, took)
	})
}

func TestWritersOfOneObjectEachReadTheirWriteWithNoRequest(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		const writers, rounds = 4, 100
		f.Put("ns/a", "0s")
		f.shown()
		synctest.Wait()
		f.TakeRequests()
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				for n := range rounds { // Some of these change nothing.
					written, read := widget("ns/a", n), &fakeapi.Widget{}
					assert.NoError(t, f.client.Update(t.Context(), written))
					assert.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(written), read))
					assert.GreaterOrEqual(t, content.CompareVersions(read.ResourceVersion, written.ResourceVersion), 0)
				}
			})
		}
		group.Wait()
		requests, _ := f.TakeRequests()
		require.Equal(t, writers*rounds, requests)
		require.Zero(t, f.cache.PendingWrites())
	})
}

func TestAnEventHandlerCanWriteAndRead(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Put("ns/a", "1s")
		read := make(chan string, 1)
		_, err := f.cache.Subscribe(t.Context(), f.kind, cache.EventHandler{OnHealth: func(cache.Health) {}, OnEvent: func(event cache.Event) {
			if event.Old == nil {
				f.update(widget("ns/a", 2))
				widgets, took := f.shown()
				read <- fmt.Sprint(widgets, " after ", took)
			}
		}})
		require.NoError(t, err)
		require.Equal(t, "a=2s after 0s", <-read)
	})
}

func TestWritesThatNobodyReadsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.settings.Labels = scopeIn
		f.syncAndHold()
		f.create(widget("ns/a", 0))
		for n := range 800 {
			f.update(widget("ns/a", n))
			require.LessOrEqual(t, f.cache.PendingWrites(), 512)
		}
		f.requireRead("", 0, 0)
		pass(3 * cache.DefaultWatchTimeout)
		require.Equal(t, 1, f.cache.PendingWrites())

		for n := range 1600 {
			f.update(inScope(widget("ns/a", n)))
			require.LessOrEqual(t, f.cache.PendingWrites(), 1024+256)
		}
		f.TakeRequests()
		widgets, _ := f.shown()
		require.Equal(t, "a=26m39s", widgets)
		_, lists := f.TakeRequests()
		require.Equal(t, 1, lists)
	})
}
