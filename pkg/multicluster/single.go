package multicluster

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/kube/kind"
)

// Single returns one cluster, named [LocalCluster], for loops that need no fleet. They use mgr's own
// cache and client, and run while mgr does and is the leader. Nothing probes the cluster.
// With controller-runtime's cache, a watch that fails after the first sync shows only in its log: see [NewCache].
//
// If mgr's controller options have EnableWarmup, the result is a warm standby until mgr leads, as with [Options.WarmStandby].
// The client is still mgr's own, and refuses no write.
//
// If mgr is nil or has stopped, adding a loop to the result fails.
func Single(mgr manager.Manager) ClusterWatcher {
	if kind.IsNil(mgr) {
		return broken(fmt.Errorf("running on a single manager: %w", errNoManager))
	}
	w, err := newWatcher(mgr, Options{Name: "single"}, metrics.Shared)
	if err == nil {
		w.opts.WarmStandby = ptr.Deref(mgr.GetControllerOptions().EnableWarmup, false)
		err = w.addToHub(w.runSingle)
	}
	if err != nil {
		return broken(fmt.Errorf("running on a single manager: %w", err))
	}
	// A manager may have many of these, so one joins its readiness checks only when it has a fault to show.
	w.onFirstFault = func() { w.addReadyCheck(defaultName + "-" + string(uuid.NewUUID())) }
	return w
}

// broken returns a watcher with no clusters, which answers with err wherever it can.
func broken(err error) *Watcher {
	w := &Watcher{faults: []error{err}}
	w.log.Store(zap.NewNop())
	w.fleet, w.fleetHandle = cluster.New(nil, nil, w.log.Load)
	w.fleet.Close(err)
	return w
}

func (w *Watcher) runSingle(hubCtx context.Context) error {
	ctx, stop := w.start(hubCtx)
	defer stop()
	w.fleet.SetLocal(ctx, w.hub)
	w.fleet.MarkSynced()
	<-hubCtx.Done()
	return nil
}
