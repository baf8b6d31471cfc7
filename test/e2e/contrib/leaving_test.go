package contrib_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

func TestOutputsThatALeavingHookTakesBackAreNotWrittenAgain(t *testing.T) {
	r := running(t, func(o *multicluster.Options) { o.LeaveTimeout = time.Hour })
	applier := skoutput.NewApplier(multicluster.NewClient(r.watcher))
	r.apply(applier, r.configMap("east", "x", "1"), r.configMap("west", "x", "1"))
	r.must(reconcile.NewLoop[*corev1.Service]("outputs", r.watcher, reconcile.Options{}).Add(r.ctx, reconcile.Hooks[*corev1.Service]{
		ClusterLeaving: func(ctx context.Context, cluster string) error {
			c, err := r.watcher.Client(cluster)
			if err == nil && assert.NoError(t, c.Delete(ctx, r.configMap("", "x", ""))) {
				err = r.note("taken back")
			}
			<-ctx.Done()
			return err
		},
	}))
	r.must(r.east.Leave(r.ctx))
	r.awaitNotes("taken back")

	r.apply(applier, r.configMap("east", "x", "2"), r.configMap("west", "x", "2"))
	require.Empty(t, r.values(r.east))
	require.Equal(t, []string{"x=2"}, r.values(r.west))
}
