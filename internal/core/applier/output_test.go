package applier

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/logging"
)

func TestConditionKeepsItsTimeUntilItsStatusChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		condition := func(kind, status string, at any) any {
			return content.Fields{"type": kind, "status": status, "lastTransitionTime": at}
		}
		const now = "2000-01-01T00:00:00Z"
		existing := &unstructured.Unstructured{Object: content.Fields{"status": content.Fields{
			"conditions": []any{condition("A", "True", "old"), condition("B", "True", "old"), condition("C", "True", "old")},
		}}}
		assert.Equal(t,
			content.Fields{"conditions": []any{condition("A", "True", "old"), condition("B", "False", now), condition("C", "True", "given"), condition("D", "True", now)}},
			statusOver(existing, content.Fields{"conditions": []any{condition("A", "True", nil), condition("B", "False", nil), condition("C", "True", "given"), condition("D", "True", nil)}}))
	})
}

// lateNamespace is a server that refuses every create until its namespace exists.
type lateNamespace struct {
	exists          atomic.Bool
	requests, wakes atomic.Int32
	writer          Writer
}

func newLateNamespace(ctx context.Context) *lateNamespace {
	s := &lateNamespace{}
	create := func() error {
		if s.requests.Add(1); s.exists.Load() {
			return nil
		}
		return apierrors.NewNotFound(corev1.Resource("namespaces"), ref.Key.Namespace)
	}
	s.writer.Client = interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return create() },
		Apply: func(context.Context, client.WithWatch, runtime.ApplyConfiguration, ...client.ApplyOption) error {
			return create()
		},
	})
	s.writer.Waiter = NewWaiter(ctx, nil, func(string) { s.wakes.Add(1) })
	return s
}

func (s *lateNamespace) apply(ctx context.Context) error {
	_, err := s.writer.ApplyOutput(ctx, &OutputRecord{}, Output{Object: configMap("", "a"), GVK: ref.GVK, ExpectAbsent: true}, nil)
	return err
}

func TestNamespaceIsWaitedForWithFewDryRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLateNamespace(t.Context())
		for range 100 {
			require.ErrorIs(t, s.apply(t.Context()), ErrNoNamespace)
		}
		assert.EqualValues(t, 1, s.requests.Load())
		time.Sleep(time.Minute)
		assert.LessOrEqual(t, s.requests.Load(), int32(10))
		assert.Zero(t, s.wakes.Load())

		s.exists.Store(true)
		time.Sleep(maxCheckDelay)
		synctest.Wait()
		assert.EqualValues(t, 1, s.wakes.Load())
		require.NoError(t, s.apply(t.Context()))
	})
}

func TestWatchOfNamespacesSparesTheDryRunsAndEndsWithTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, events := newLateNamespace(t.Context()), watch.NewRaceFreeFake()
		s.writer.Waiter.openWatch = func(ctx context.Context) (watch.Interface, error) {
			context.AfterFunc(ctx, events.Stop)
			return events, nil
		}
		require.ErrorIs(t, s.apply(t.Context()), ErrNoNamespace)
		events.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ref.Key.Namespace, DeletionTimestamp: new(metav1.Now())}})
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, s.requests.Load())

		s.exists.Store(true)
		events.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ref.Key.Namespace}})
		synctest.Wait()
		assert.EqualValues(t, 1, s.wakes.Load())
		require.NoError(t, s.apply(t.Context()))
		time.Sleep(maxCheckDelay)
		synctest.Wait()
		assert.True(t, events.IsStopped())
	})
}

// RBAC that names the objects allows an apply, and forbids a dry run that has no name.
func TestWaitWhoseDryRunIsForbiddenStaysQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		ctx := logging.Into(t.Context(), zap.New(core))
		s := newLateNamespace(ctx)
		server, ok := s.writer.Client.(client.WithWatch)
		require.True(t, ok)
		s.writer.Client = interceptor.NewClient(server, interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				return apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no"))
			},
		})
		s.writer.Waiter.wake = func(string) { assert.ErrorIs(t, s.apply(ctx), ErrNoNamespace) }
		require.ErrorIs(t, s.apply(ctx), ErrNoNamespace)
		time.Sleep(time.Hour)
		assert.InDelta(t, 360, s.requests.Load(), 60, "one write in about 10 s")
		assert.Equal(t, 1, logs.Len())
	})
}

func TestOnlyAnOutputsOwnValidNamespaceIsWaitedFor(t *testing.T) {
	for _, c := range []struct {
		own, missing string
		waits        bool
	}{{"shop", "shop", true}, {"shop", "other", false}, {"Shop", "Shop", false}} {
		w := Writer{Client: interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
			Apply: func(context.Context, client.WithWatch, runtime.ApplyConfiguration, ...client.ApplyOption) error {
				return apierrors.NewNotFound(corev1.Resource("namespaces"), c.missing)
			},
		})}
		obj := configMap("", "a")
		obj.SetNamespace(c.own)
		_, err := w.ApplyOutput(t.Context(), &OutputRecord{}, Output{Object: obj, GVK: ref.GVK}, nil)
		require.Error(t, err, c)
		assert.Equal(t, c.waits, IsWaiting(err), c)
	}
}

func TestWaitThatNobodyRenewsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLateNamespace(t.Context())
		require.ErrorIs(t, s.apply(t.Context()), ErrNoNamespace)
		time.Sleep(maxWait + maxCheckDelay)
		before := s.requests.Load()
		time.Sleep(time.Hour)
		assert.Equal(t, before, s.requests.Load())
		assert.EqualValues(t, 1, s.wakes.Load())
	})
}
