package controller_test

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

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
)

func version(n int) *object.Stored {
	return object.Whole(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: strconv.Itoa(n)}})
}

func TestFullBacklogMergesUpdatesAndKeepsDeletions(t *testing.T) {
	var handled []controller.Change
	b := controller.NewBacklog(func(_ context.Context, change controller.Change) error {
		handled = append(handled, change)
		return nil
	})
	const updates = 3 * controller.MaxBacklog
	for n := range updates {
		require.True(t, b.Observe(controller.Change{Type: controller.Update, Old: version(n), Object: version(n + 1), Passed: true}))
	}
	require.ErrorContains(t, b.Offer(controller.Change{Type: controller.Generic, Object: version(0), Passed: true}), "already waiting")
	b.Observe(controller.Change{Type: controller.Delete, Object: version(updates), Passed: true})

	for len(b.Unfinished()) > 0 {
		_, err := b.Process(t.Context(), nil, client.ObjectKey{Name: "a"})
		require.NoError(t, err)
	}
	require.Len(t, handled, controller.MaxBacklog+1)
	last := version(0)
	for _, change := range handled[:controller.MaxBacklog] {
		require.Equal(t, last, change.Old, "the updates must form an unbroken chain")
		last = change.Object
	}
	require.Equal(t, version(updates), last)
	require.Equal(t, controller.Delete, handled[controller.MaxBacklog].Type)
}

func TestOnlyATerminalErrorDropsAnEvent(t *testing.T) {
	failure := errors.New("no")
	b := controller.NewBacklog(func(context.Context, controller.Change) error { return failure })
	change := controller.Change{Type: controller.Create, Object: version(1), Passed: true}
	b.Observe(change)

	_, err := b.Process(t.Context(), nil, change.Key())
	require.ErrorIs(t, err, failure)
	require.Len(t, b.Unfinished(), 1)

	failure = reconcile.TerminalError(failure)
	_, err = b.Process(t.Context(), nil, change.Key())
	require.ErrorIs(t, err, failure)
	require.Empty(t, b.Unfinished())
}
