package cache_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/testenv/fakeapi"
)

func (f *fixture) createMany(namespace string, count int) {
	f.t.Helper()
	for n := range count {
		f.create(widget(fmt.Sprint(namespace, "/", n), 1))
	}
}

// delayReads returns a setting for how long the server's answer to each read is under way.
func (f *fixture) delayReads() *atomic.Int64 {
	var delay atomic.Int64
	f.intercept = func(req *http.Request) (*http.Response, error) {
		resp, err := f.Server.RoundTrip(req)
		if req.Method != http.MethodGet {
			return resp, err
		}
		select {
		case <-time.After(time.Duration(delay.Load())):
			return resp, err
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	return &delay
}

func TestADeletedObjectDoesNotComeBackAfterManyOtherWrites(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.syncAndHold()
		f.Put("ns/unchanged", "1s")
		f.Put("ns/a", "1s")
		require.NoError(t, f.client.Delete(t.Context(), widget("ns/a", 0)))
		// This write changes nothing, so its event is from before the delete.
		f.update(widget("ns/unchanged", 1))
		f.HoldWatches(1)
		synctest.Wait()
		f.createMany("other", 520)
		f.HoldWatches(1)
		synctest.Wait()
		require.True(t, apierrors.IsNotFound(f.get("ns", "a")))
	})
}

func TestWritesWithNoEventAreDroppedOnceTheWatchIsPastThem(t *testing.T) {
	for name, later := range map[string]func(*fixture){
		"an own create":    func(f *fixture) { f.create(inScope(widget("ns/b", 1))) },
		"a higher version": func(f *fixture) { f.Put("ns/a", "2s") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.settings.Labels, f.OpaqueVersions = scopeIn, name == "an own create"
				f.create(inScope(widget("ns/a", 1)))
				f.shown()
				f.createMany("other", 10)
				pass(2 * cache.DefaultWatchTimeout)
				require.Equal(t, 10, f.cache.PendingWrites())
				later(f)
				pass(2 * cache.DefaultWatchTimeout)
				require.Zero(t, f.cache.PendingWrites())
			})
		})
	}
}

func TestWritesOfManyObjectsOutsideTheScopeCostOneList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.settings.Labels = scopeIn
		f.syncAndHold()
		f.TakeRequests()
		for n := range 1400 {
			f.create(widget(fmt.Sprint("ns/", n), 1))
			f.shown()
			require.LessOrEqual(t, f.cache.PendingWrites(), 1024+256)
		}
		_, lists := f.TakeRequests()
		require.Equal(t, 1, lists)
	})
}

func TestAListThatOneReadWaitsForDelaysNoOtherRead(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		delay := f.delayReads()
		f.Put("other/b", "1s")
		f.syncAndHold()
		f.createMany("ns", 17)
		delay.Store(int64(10 * time.Second))
		var lists sync.WaitGroup
		defer lists.Wait()
		for range 3 {
			lists.Go(func() {
				names, err := f.list()
				assert.NoError(t, err)
				assert.Len(t, names, 18)
			})
		}
		pass(5 * time.Second)
		f.requireRead("b=1s", 0, 0, client.InNamespace("other"))
		began := time.Now()
		require.NoError(t, f.get("other", "b"))
		require.Zero(t, time.Since(began))
	})
}

func TestTheWatchSettlesEvictions(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		require.NoError(t, policyv1.AddToScheme(f.client.Scheme()))
		evict := func(w *fakeapi.Widget) {
			require.NoError(t, f.client.SubResource("eviction").Create(t.Context(), w, &policyv1.Eviction{}))
		}
		finalized := widget("ns/finalized", 1)
		finalized.Finalizers = []string{fakeapi.Finalizer}
		f.create(finalized)
		f.createMany("ns", 20)
		f.Put("ns/replaced", "1s")
		f.syncAndHold()
		evict(finalized)
		for n := range 20 {
			evict(widget(fmt.Sprint("ns/", n), 0))
		}
		time.AfterFunc(time.Millisecond, f.ReleaseWatches)
		f.requireRead("finalized=1s replaced=1s", time.Millisecond, 0)
		require.Zero(t, f.cache.PendingWrites())

		// The end of an earlier object of that name is not the eviction's.
		f.syncAndHold()
		f.Delete("ns/replaced")
		f.create(widget("ns/replaced", 2))
		evict(widget("ns/replaced", 0))
		f.HoldWatches(2)
		f.requireRead("finalized=1s", time.Second, 1)
	})
}

func TestAReadThatWaitsForAHungServerBringsTheProbeForward(t *testing.T) {
	const probeTimeouts = 10 * time.Second
	for _, writes := range []int{1, 20} {
		onBothListPaths(t, func(t *testing.T, f *fixture) {
			var hung atomic.Bool
			outage := make(chan struct{})
			f.onProbe = sync.OnceFunc(func() { time.AfterFunc(probeTimeouts, func() { close(outage) }) })
			f.intercept = func(req *http.Request) (*http.Response, error) {
				if !hung.Load() {
					return f.Server.RoundTrip(req)
				}
				select {
				case <-outage:
					return nil, transport.ErrNotConnected
				case <-req.Context().Done():
					return nil, req.Context().Err()
				}
			}
			f.Put("other/old", "1s")
			f.syncAndHold()
			f.createMany("ns", writes)
			hung.Store(true)
			widgets, took := f.shown()
			require.Equal(t, "old=1s", widgets)
			require.InDelta(t, time.Second+probeTimeouts, took, float64(cache.MinRetry))
		})
	}
}

func TestReadsShareARequestForAnObject(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		delay := f.delayReads()
		f.syncAndHold()
		f.createMany("ns", 16)
		delay.Store(int64(100 * time.Millisecond))
		f.TakeRequests()
		var lists sync.WaitGroup
		for range 10 {
			lists.Go(func() {
				names, err := f.list()
				assert.NoError(t, err)
				assert.Len(t, names, 16)
			})
		}
		lists.Wait()
		requests, _ := f.TakeRequests()
		require.Equal(t, 16, requests)
	})
}

func TestAReadSharesNoRequestFromBeforeItsWriteAndOutlivesOneThatIsCancelled(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		delay := f.delayReads()
		f.syncAndHold()
		delay.Store(int64(5 * time.Second))
		var reads sync.WaitGroup
		defer reads.Wait()
		readFor := func(limit time.Duration) {
			reads.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				err := f.client.List(ctx, &fakeapi.WidgetList{})
				assert.Equal(t, limit == time.Minute, err == nil, err)
			})
			pass(2 * time.Second)
		}
		f.create(widget("ns/a", 1))
		readFor(time.Minute)
		f.update(widget("ns/a", 2))
		f.requireRead("a=2s", 6*time.Second, 1)

		f.update(widget("ns/a", 3))
		readFor(3 * time.Second)
		f.requireRead("a=3s", 6*time.Second, 1)
	})
}

func TestADeleteOutsideTheScopeCostsAReadNoWait(t *testing.T) {
	for selector, want := range map[string]struct {
		wait     time.Duration
		requests int
	}{"timeout=1s": {}, "metadata.name=b": {}, "unset=x": {100 * time.Millisecond, 1}} {
		t.Run("DeleteAllOf with "+selector, func(t *testing.T) {
			onBothListPaths(t, func(t *testing.T, f *fixture) {
				f.settings.Fields = fields.ParseSelectorOrDie(selector)
				f.Put("ns/a", "2s")
				f.syncAndHold()
				require.NoError(t, f.client.DeleteAllOf(t.Context(), &fakeapi.Widget{}, client.InNamespace("ns")))
				f.requireRead("", want.wait, want.requests)
			})
		})
	}
	t.Run("recreated inside", func(t *testing.T) {
		onBothListPaths(t, func(t *testing.T, f *fixture) {
			f.settings.Labels = scopeIn
			f.Put("ns/a", "1s")
			f.shown()
			require.NoError(t, f.client.Delete(t.Context(), widget("ns/a", 0)))
			f.create(inScope(widget("ns/a", 2)), client.DisableReadYourWritesConsistency)
			f.requireRead("a=2s", 0, 1)
			require.Zero(t, f.cache.PendingWrites())
		})
	})
}

func TestAnObjectThatLeftTheScopeForAWhileIsNotTakenForDeleted(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.settings.Fields = fields.OneTermEqualSelector("timeout", "1s")
		finalized := widget("ns/a", 1)
		finalized.Finalizers = []string{fakeapi.Finalizer}
		f.create(finalized)
		f.syncAndHold()
		f.Put("ns/a", "2s")
		f.Put("ns/a", "1s")
		require.NoError(t, f.client.DeleteAllOf(t.Context(), &fakeapi.Widget{}, client.InNamespace("ns")))
		f.HoldWatches(1)
		f.requireRead("a=1s", time.Second, 1)
	})
}
