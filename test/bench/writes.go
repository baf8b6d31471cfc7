package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/report"
)

const (
	noisyCluster, quietCluster = 0, 1

	updateWriters = 4
	quietInterval = 20 * time.Millisecond
	// blockedHookTime outlasts the process, so that only the driver's word ends a hook.
	blockedHookTime = harness.ProcessTimeout
)

// target is an object with a client for its server.
type target struct {
	client client.Client
	object client.Object
}

// stamp updates the object with the present time.
func (t target) stamp(ctx context.Context) error {
	annotations := t.object.GetAnnotations()
	annotations[protocol.WrittenAnnotation] = strconv.FormatInt(time.Now().UnixNano(), 10)
	t.object.SetAnnotations(annotations)
	t.object.SetManagedFields(nil)
	return t.client.Update(ctx, t.object, client.FieldOwner("bench"))
}

func stampAll(ctx context.Context, targets []target) error {
	return harness.InParallel(ctx, updateWriters, len(targets), func(ctx context.Context, n int) error { return targets[n].stamp(ctx) })
}

func (t trial) targets(ctx context.Context, cluster int, lists ...client.ObjectList) ([]target, error) {
	f := t.scenario.fleet
	c := t.servers.serverOf(f, cluster).Client()
	var targets []target
	for _, list := range lists {
		if err := c.List(ctx, list, client.InNamespace(f.namespace(cluster))); err != nil {
			return nil, err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			obj, ok := item.(client.Object)
			if !ok {
				return fmt.Errorf("%T is not an object", item)
			}
			targets = append(targets, target{c, obj})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// record has a subject watch the writes of write, which returns how many of them to wait for.
func (t trial) record(ctx context.Context, request protocol.Request, write func(context.Context) (int, error)) (reply protocol.Reply, err error) {
	request.Verb = protocol.Record
	err = t.withSubject(ctx, t.scenario.fleet, func(ctx context.Context, s started) error {
		if _, err := s.Ask(request); err != nil {
			return err
		}
		writes, err := write(ctx)
		if err != nil {
			return err
		}
		reply, err = s.Ask(protocol.Request{Verb: protocol.Collect, Writes: writes})
		return err
	})
	return reply, err
}

// measureCPU updates each object once, so that no event is folded into another.
func measureCPU(ctx context.Context, t trial) (report.Sample, error) {
	var all []target
	for cluster := range t.scenario.fleet.clusters {
		targets, err := t.targets(ctx, cluster, &appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.PodList{})
		if err != nil {
			return nil, err
		}
		all = append(all, targets...)
	}
	reply, err := t.record(ctx, protocol.Request{}, func(ctx context.Context) (int, error) { return len(all), stampAll(ctx, all) })
	return report.Sample{report.CPU: reply.CPU.Seconds() / float64(len(all))}, err
}

// measureBlocked writes to the quiet cluster while the noisy one's hooks do not return.
func measureBlocked(ctx context.Context, t trial) (report.Sample, error) {
	return t.measureQuiet(ctx, blockedHookTime, func(ctx context.Context, _, quiet []target) (int, error) {
		return stampSteadily(ctx, quiet, t.window)
	})
}

// measureFlooded writes to the quiet cluster while the noisy one is written to as fast as its server allows.
func measureFlooded(ctx context.Context, t trial) (report.Sample, error) {
	var rate float64
	sample, err := t.measureQuiet(ctx, t.hookTime, func(ctx context.Context, noisy, quiet []target) (int, error) {
		began := time.Now()
		f := startFlood(ctx, noisy)
		writes, err := stampSteadily(ctx, quiet, t.window)
		err = errors.Join(err, f.stop())
		rate = float64(f.writes.Load()) / time.Since(began).Seconds()
		return writes, err
	})
	if err != nil {
		return nil, err
	}
	sample[report.FloodRate] = rate
	return sample, nil
}

// measureQuiet uses Services, which a server updates fastest. The noisy cluster's are all written once beforehand.
func (t trial) measureQuiet(ctx context.Context, hookTime time.Duration, write func(ctx context.Context, noisy, quiet []target) (int, error)) (report.Sample, error) {
	noisy, noisyErr := t.targets(ctx, noisyCluster, &corev1.ServiceList{})
	quiet, quietErr := t.targets(ctx, quietCluster, &corev1.ServiceList{})
	if err := errors.Join(noisyErr, quietErr); err != nil {
		return nil, err
	}
	request := protocol.Request{SlowCluster: clusterName(noisyCluster), HookTime: hookTime}
	reply, err := t.record(ctx, request, func(ctx context.Context) (int, error) {
		if err := stampAll(ctx, noisy); err != nil {
			return 0, err
		}
		return write(ctx, noisy, quiet)
	})
	if err != nil {
		return nil, err
	}
	return report.Sample{
		report.P99:    report.Percentile(reply.Latencies, 99).Seconds(),
		report.P50:    report.Percentile(reply.Latencies, 50).Seconds(),
		report.Writes: float64(len(reply.Latencies)),
	}, nil
}

// stampSteadily writes to one target after another until the window ends, and returns how many it wrote.
func stampSteadily(ctx context.Context, targets []target, window time.Duration) (int, error) {
	end := time.Now().Add(window)
	ticker := time.NewTicker(quietInterval)
	defer ticker.Stop()
	for n, each := range targets {
		if err := each.stamp(ctx); err != nil {
			return n, err
		}
		if now := <-ticker.C; now.After(end) {
			return n + 1, nil
		}
	}
	return len(targets), nil
}

// flood updates its targets round and round.
type flood struct {
	writers errgroup.Group
	stopped atomic.Bool
	writes  atomic.Int64
}

func startFlood(ctx context.Context, targets []target) *flood {
	f := &flood{}
	for share := range slices.Chunk(targets, max(1, len(targets)/updateWriters)) {
		f.writers.Go(func() error {
			for n := 0; !f.stopped.Load(); n++ {
				if err := share[n%len(share)].stamp(ctx); err != nil {
					return err
				}
				f.writes.Add(1)
			}
			return nil
		})
	}
	return f
}

func (f *flood) stop() error {
	f.stopped.Store(true)
	return f.writers.Wait()
}
