package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/skein/skein/internal/util/logging"
)

func TestOnlyAnAddressThatIsLostIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failingVerb atomic.Pointer[string]
		failingVerb.Store(new("get"))
		hub := fake.NewClientset()
		hub.PrependReactor("*", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.GetVerb() == *failingVerb.Load(), nil, errors.New("refused")
		})
		var reported atomic.Pointer[error]
		s := &Server{Namespace: "home", Published: func(err error) { reported.Store(&err) }}
		afterFailing := func(verb string) error {
			failingVerb.Store(&verb)
			time.Sleep(3 * republishInterval)
			synctest.Wait()
			return *reported.Load()
		}

		var running sync.WaitGroup
		defer running.Wait()
		ctx, stop := context.WithCancel(logging.Into(t.Context(), zap.NewNop()))
		defer stop()
		running.Go(func() {
			s.keepPublished(ctx, hub, "https://search.example.com", identity{authority: func() ([]byte, error) { return nil, nil }})
		})

		require.ErrorContains(t, afterFailing("get"), "ConfigMap home/skein-search: refused")
		require.NoError(t, afterFailing("nothing"))
		require.NoError(t, afterFailing("get"), "the address is still there")
		require.NoError(t, hub.CoreV1().ConfigMaps("home").Delete(ctx, addressName, metav1.DeleteOptions{}))
		require.ErrorContains(t, afterFailing("create"), "refused")
		require.NoError(t, afterFailing("nothing"))
	})
}
