package loop_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/loop"
	"github.com/skein/skein/internal/stored"
)

func version(n int) *stored.Object {
	return stored.Whole(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: strconv.Itoa(n)}})
}

func TestFullBacklogMergesUpdatesAndKeepsDeletions(t *testing.T) {
	var handled []loop.Change
	b := loop.NewBacklog(func(_ context.Context, change loop.Change) error {
		handled = append(handled, change)
		return nil
	})
	const updates = 3 * loop.MaxBacklog
	for n := range updates {
		require.True(t, b.Observe(loop.Change{Type: loop.Update, Old: version(n), Object: version(n + 1), Passed: true}))
	}
	require.ErrorContains(t, b.Offer(loop.Change{Type: loop.Generic, Object: version(0), Passed: true}), "already waiting")
	b.Observe(loop.Change{Type: loop.Delete, Object: version(updates), Passed: true})

	for len(b.Unfinished()) > 0 {
		_, err := b.Process(t.Context(), nil, client.ObjectKey{Name: "a"})
		require.NoError(t, err)
	}
	require.Len(t, handled, loop.MaxBacklog+1)
	last := version(0)
	for _, change := range handled[:loop.MaxBacklog] {
		require.Equal(t, last, change.Old, "the updates must form an unbroken chain")
		last = change.Object
	}
	require.Equal(t, version(updates), last)
	require.Equal(t, loop.Delete, handled[loop.MaxBacklog].Type)
}

func TestOnlyATerminalErrorDropsAnEvent(t *testing.T) {
	failure := errors.New("no")
	b := loop.NewBacklog(func(context.Context, loop.Change) error { return failure })
	change := loop.Change{Type: loop.Create, Object: version(1), Passed: true}
	b.Observe(change)

	_, err := b.Process(t.Context(), nil, change.Key())
	require.ErrorIs(t, err, failure)
	require.Len(t, b.Unfinished(), 1)

	failure = reconcile.TerminalError(failure)
	_, err = b.Process(t.Context(), nil, change.Key())
	require.ErrorIs(t, err, failure)
	require.Empty(t, b.Unfinished())
}
