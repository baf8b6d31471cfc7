package controller

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/core/object"
)

// testBacklog plays a server's history to a backlog, and checks that what its handler accepts is a history too.
type testBacklog struct {
	*Backlog
	t       require.TestingT
	server  map[string]*object.Stored
	handled map[string]*object.Stored
	calls   int
	version int
	fail    func(Change) error
}

func newTestBacklog(t require.TestingT, shared *budget) *testBacklog {
	b := &testBacklog{t: t, server: map[string]*object.Stored{}, handled: map[string]*object.Stored{}, fail: func(Change) error { return nil }}
	b.Backlog = newBacklog("east", shared, func(_ context.Context, _ string, _ manager.Manager, change Change) error {
		if err := b.fail(change); err != nil {
			return err
		}
		b.calls++
		name := change.Key().Name
		if change.Type == Delete {
			require.NotNil(t, b.handled[name], "a deletion follows its object's creation")
			delete(b.handled, name)
		} else {
			require.Same(t, b.handled[name], change.Old, "an update starts where the last event ended")
			b.handled[name] = change.Object
		}
		return nil
	})
	return b
}

// put writes an object of about 1,000 bytes.
func (b *testBacklog) put(name string) {
	b.version++
	change := Change{Type: Create, Old: b.server[name], Passed: true}
	metadata := metav1.ObjectMeta{Name: name, UID: types.UID(strconv.Itoa(b.version)), ResourceVersion: strconv.Itoa(b.version)}
	if change.Old != nil {
		change.Type, metadata.UID = Update, change.Old.UID
	}
	change.Object = object.Whole(&corev1.ConfigMap{ObjectMeta: metadata, Data: map[string]string{"a": strings.Repeat("a", 950-eventOverhead)}})
	b.server[name] = change.Object
	b.Observe(change)
}

func (b *testBacklog) delete(name string) {
	if last := b.server[name]; last != nil {
		delete(b.server, name)
		b.Observe(Change{Type: Delete, Object: last, Passed: true})
	}
}

func (b *testBacklog) process(name string) error {
	_, err := b.Process(context.Background(), nil, client.ObjectKey{Name: name})
	return err
}

func (b *testBacklog) catchUp() {
	b.fail = func(Change) error { return nil }
	for keys := b.Unfinished(); len(keys) > 0; keys = b.Unfinished() {
		progress := false
		for _, key := range keys {
			progress = b.process(key.Name) == nil || progress
		}
		require.True(b.t, progress)
	}
	require.Equal(b.t, b.server, b.handled)
	require.Zero(b.t, b.bytes())
	require.Zero(b.t, b.deletions)
}

var errRefused = errors.New("refused")

func refuseAll(Change) error { return errRefused }

func TestBacklogKeepsAHistoryWhateverItMerges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shared := &budget{max: rapid.SampledFrom([]int64{1, 5000, DefaultMaxBacklogBytes}).Draw(t, "budget")}
		b, name := newTestBacklog(t, shared), rapid.SampledFrom([]string{"a", "b", "c"})
		write := func(t *rapid.T) {
			if rapid.Bool().Draw(t, "deletes") {
				b.delete(name.Draw(t, "name"))
			} else {
				b.put(name.Draw(t, "name"))
			}
		}
		t.Repeat(map[string]func(*rapid.T){"write": write, "process": func(t *rapid.T) {
			b.fail = func(Change) error {
				write(t) // while the handler runs
				return rapid.SampledFrom([]error{nil, errRefused}).Draw(t, "result")
			}
			_ = b.process(name.Draw(t, "name")) // It fails as often as not.
		}})
		b.catchUp()
		require.Zero(t, shared.total.Load())
		require.Zero(t, shared.users.Load())
	})
}

func TestBacklogWithinItsBoundsMergesNothing(t *testing.T) {
	b := newTestBacklog(t, &budget{max: DefaultMaxBacklogBytes})
	for range maxLine - 1 {
		b.put("a")
	}
	b.delete("a")
	b.catchUp()
	assert.Equal(t, maxLine, b.calls)
}

func TestLongLineMergesUpdatesAndKeepsDeletions(t *testing.T) {
	b := newTestBacklog(t, &budget{max: DefaultMaxBacklogBytes})
	for range 3 * maxLine {
		b.put("a")
	}
	require.ErrorContains(t, b.Offer(Change{Type: Generic, Object: b.server["a"], Passed: true}), "already waiting")
	b.delete("a")
	b.catchUp()
	assert.Equal(t, maxLine+1, b.calls)
}

func TestFailingHandlerStaysWithinTheBudget(t *testing.T) {
	const limit = 100_000
	streams := map[string]struct {
		write func(b *testBacklog, n int)
		fail  func(Change) error
	}{
		"updates": {func(b *testBacklog, n int) { b.put(fmt.Sprint(n % 20)) }, refuseAll},
		"short-lived objects": {func(b *testBacklog, n int) {
			b.put(fmt.Sprint(n))
			b.delete(fmt.Sprint(n - 1))
		}, refuseAll},
		"short-lived objects whose deletion fails": {func(b *testBacklog, n int) {
			b.put(fmt.Sprint(n))
			_ = b.process(fmt.Sprint(n)) // It waits once the deletions are over the budget.
			b.delete(fmt.Sprint(n))
		}, func(change Change) error { return map[Type]error{Delete: errRefused}[change.Type] }},
	}
	for name, stream := range streams {
		t.Run(name, func(t *testing.T) {
			b := newTestBacklog(t, &budget{max: limit})
			b.fail = stream.fail
			for n := range 2000 {
				stream.write(b, n)
				_ = b.process(fmt.Sprint(n)) // The handler fails.
				require.Less(t, b.bytes(), int64(limit+5000))
				require.Less(t, len(b.lines), 120)
			}
			b.catchUp()
		})
	}
}

func TestOneClustersBacklogCostsAnotherNoEvent(t *testing.T) {
	shared := &budget{max: 100_000}
	sick, healthy := newTestBacklog(t, shared), newTestBacklog(t, shared)
	for n := range 2000 {
		sick.put(fmt.Sprint(n % 20))
		if n%100 == 0 {
			healthy.put("a")
		}
	}
	assert.Less(t, shared.total.Load(), int64(105_000))
	healthy.catchUp()
	assert.Equal(t, 20, healthy.calls)
}

func TestOnlyATerminalErrorDropsAnEvent(t *testing.T) {
	b := newTestBacklog(t, &budget{max: DefaultMaxBacklogBytes})
	b.put("a")
	b.fail = refuseAll
	require.ErrorIs(t, b.process("a"), errRefused)
	b.fail = func(Change) error { panic("no") }
	require.Panics(t, func() { _ = b.process("a") })
	require.Len(t, b.Unfinished(), 1)

	b.fail = func(Change) error { return reconcile.TerminalError(errRefused) }
	require.ErrorIs(t, b.process("a"), errRefused)
	require.Empty(t, b.Unfinished())
}

func TestCreationDoesNotWaitForADeletionBehindIt(t *testing.T) {
	shared := &budget{max: 100_000}
	recovered, sick := newTestBacklog(t, shared), newTestBacklog(t, shared)
	for n := range 70 {
		recovered.put(fmt.Sprint(n))
		recovered.delete(fmt.Sprint(n))
	}
	// This halves the other cluster's share, and spends the budget.
	for range 40 {
		sick.put("a")
	}
	require.Greater(t, shared.total.Load(), shared.max)
	recovered.catchUp()
}

func TestOffersForManyObjectsStayWithinTheBudget(t *testing.T) {
	b := newTestBacklog(t, &budget{max: 100_000})
	accepted := 0
	for n := range 1000 {
		obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(n)}, Data: map[string]string{"a": strings.Repeat("a", 950-eventOverhead)}}
		if b.Offer(Change{Type: Generic, Object: object.Whole(obj), Passed: true}) == nil {
			accepted++
		}
	}
	assert.InDelta(t, 100, accepted, 10)
}
