package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	runtimemetrics "runtime/metrics"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/skein/skein/pkg/multicluster"
)

// leaseDuration leaves a replica that has lost the hub 3 s to stop its hooks, which a busy machine needs.
const leaseDuration = 9 * time.Second

// watchTimeout is short, since withdrawn RBAC shows only when a watch is renewed.
const watchTimeout = 5 * time.Second

// runController is the program under test. It stops cleanly when in ends.
func runController(in io.Reader, out io.Writer) error {
	runtime.MemProfileRate = 8 << 10 // The default is too coarse for a heap of a few MiB.
	commands := json.NewDecoder(in)
	var cfg config
	if err := commands.Decode(&cfg); err != nil {
		return err
	}
	hub, watcher, err := newWatcher(cfg)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	h := newHooks(out)
	switch cfg.Name {
	case policies:
		err = addPolicies(ctx, hub, watcher, cfg)
	case unsharded:
		err = errors.Join(h.addTo(ctx, watcher, false), addSnapshots(ctx, watcher, cfg.ControlNamespace))
	default:
		err = h.addTo(ctx, watcher, true)
	}
	if err != nil {
		return err
	}

	// The goroutine ends with the process if the manager fails, since a read from in cannot be cancelled.
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- serveCommands(ctx, commands, h, watcher)
	}()
	if err := hub.Start(ctx); err != nil {
		return err
	}
	return <-served
}

func newWatcher(cfg config) (manager.Manager, *multicluster.Watcher, error) {
	logging := zap.NewDevelopmentConfig()
	logging.Level, logging.DisableStacktrace = zap.NewAtomicLevelAt(zap.InfoLevel), true
	logger, err := logging.Build()
	if err != nil {
		return nil, nil, err
	}
	ctrl.SetLogger(zapr.NewLogger(logger))
	klog.SetLogger(zapr.NewLogger(logger))

	scheme, err := newScheme()
	if err != nil {
		return nil, nil, err
	}
	hubOptions := manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}
	if cfg.Name == policies {
		// As in skein hub. Policies and templates are read through the manager's cache, which must follow a restore of the hub.
		hubOptions.NewCache = multicluster.NewCache
	}
	hub, err := manager.New(&rest.Config{Host: cfg.Hub, TLSClientConfig: cfg.TLS, QPS: -1}, hubOptions)
	if err != nil {
		return nil, nil, err
	}
	// Short enough for a hang of a few seconds to count as an outage.
	opts := multicluster.Options{
		Namespaces: []string{cfg.Namespace}, ProbeInterval: time.Second, ProbeTimeout: 1500 * time.Millisecond,
		RequestTimeout: 5 * time.Second, WatchTimeout: watchTimeout,
	}
	// client-go remembers thousands of Events. That is bounded, but fills too slowly to tell from a leak.
	opts.WithoutEvents = !slices.Contains(restartedReplicas, cfg.Name)
	if cfg.Name == policies {
		opts.Cache = policyOptions(cfg).MemberCache()
	}
	if slices.Contains(replicas, cfg.Name) {
		opts.Sharding = &multicluster.Sharding{Identity: cfg.Name, LeaseDuration: leaseDuration}
	}
	watcher, err := multicluster.NewWatcher(hub, opts)
	return hub, watcher, err
}

func serveCommands(ctx context.Context, commands *json.Decoder, h *hooks, watcher *multicluster.Watcher) error {
	for {
		var next command
		err := commands.Decode(&next)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if next.Cluster != "" {
			h.setHookFault(next.Cluster, next.HookFault)
		}
		answer := report{Ready: watcher.Ready() == nil, Clusters: map[string]clusterReport{}}
		for _, status := range watcher.Status().Clusters {
			c := clusterReport{Status: statusText(status.State, status.Reason), Registration: status.Labels[registrationKey]}
			for _, problem := range status.Problems {
				c.Reasons = append(c.Reasons, problem.Reason)
			}
			if status.Name == next.ReadCanary {
				c.Canary = cachedCanary(ctx, watcher, status.Name, next.Namespace)
			}
			answer.Clusters[status.Name] = c
		}
		if next.Measure {
			if answer.Usage, err = measure(); err != nil {
				return err
			}
		}
		h.send(message{Report: &answer})
	}
}

func cachedCanary(ctx context.Context, watcher *multicluster.Watcher, cluster, namespace string) string {
	var canary corev1.ConfigMap
	member, err := multicluster.NewClient(watcher).Cluster(cluster)
	if err == nil {
		err = member.Get(ctx, client.ObjectKey{Namespace: namespace, Name: canaryName}, &canary)
	}
	if err != nil {
		return err.Error()
	}
	return canary.Annotations[valueKey]
}

func statusText(state multicluster.State, reason string) string { return string(state) + "/" + reason }

func measure() (usage, error) {
	// The second collection empties the sync.Pools.
	runtime.GC()
	runtime.GC()
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	u := usage{Goroutines: runtime.NumGoroutine(), LiveHeap: heap[0].Value.Uint64()}

	var stacks, profile bytes.Buffer
	if err := errors.Join(pprof.Lookup("goroutine").WriteTo(&stacks, 1), pprof.WriteHeapProfile(&profile)); err != nil {
		return u, err
	}
	u.Stacks, u.HeapProfile = stacks.String(), profile.Bytes()

	families, err := metrics.Registry.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if strings.HasPrefix(family.GetName(), "skein_") && label.GetName() == "cluster" && label.GetValue() != multicluster.LocalCluster {
					u.ClusterSeries++
				}
			}
		}
	}
	return u, err
}
