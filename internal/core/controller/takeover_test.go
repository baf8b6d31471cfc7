package controller_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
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
