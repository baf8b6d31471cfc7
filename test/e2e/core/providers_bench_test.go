package core_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// BenchmarkProviderStart times 100 clusters from each source, from the manager's start until a loop has synced on all.
// They are one API server under 100 names. The time of the ClusterProfiles includes their plugin's runs.
func BenchmarkProviderStart(b *testing.B) {
	const clusters = 100
	for _, each := range clusterSources {
		b.Run(each.name, func(b *testing.B) {
			fleet := servers.Fork(b, "east")
			source := each.new(b, fleet)
			for n := range clusters {
				source.put("c"+strconv.Itoa(n), fleet.Member("east"), nil)
			}
			opts := multicluster.Options{
				WithoutEvents: true, ReadyTimeout: time.Hour,
				Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}},
			}
			source.use(&opts)
			before := childrenCPU(b)
			for b.Loop() {
				hub, err := fleet.NewManager(manager.Options{})
				require.NoError(b, err)
				watcher, err := multicluster.NewWatcher(hub, opts)
				require.NoError(b, err)
				require.NoError(b, reconcile.NewLoop[configMap]("maps", watcher, reconcile.Options{}).Add(b.Context(), reconcile.Hooks[configMap]{
					Deleted: func(context.Context, string, reconcile.Request) error { return nil },
				}))
				stop := run(b, hub)
				await.Value(b, watcher.Listed())
				require.Eventually(b, func() bool { return watcher.Ready() == nil }, await.Timeout(), 5*time.Millisecond)
				b.StopTimer()
				require.Len(b, watcher.ListClusters(), clusters)
				for _, status := range watcher.Status().Clusters {
					require.Equal(b, multicluster.StateReady, status.State, status.Message)
				}
				stop()
				b.StartTimer()
			}
			b.ReportMetric((childrenCPU(b)-before).Seconds()/float64(b.N), "plugin-CPU-s")
		})
	}
}

// childrenCPU counts the processes that have ended, and so not the servers.
func childrenCPU(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// probeAnswerer stands in for API servers, and passes on the token of each probe.
type probeAnswerer chan string

func (p probeAnswerer) RoundTrip(req *http.Request) (*http.Response, error) {
	p <- strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"kind":"APIVersions"}`))}, nil
}

// BenchmarkProviderChange times one cluster's change, from Set until an observer sees the label or a probe has the token.
// The servers are in memory, so that all of the time is the watcher's.
func BenchmarkProviderChange(b *testing.B) {
	for _, clusters := range []int{10, 1000} {
		p, probes := newInventory(), make(probeAnswerer, clusters)
		registration := func(n int, token, env string) multicluster.Registration {
			name := "c" + strconv.Itoa(n)
			return multicluster.Registration{Name: name, Config: &rest.Config{Host: "http://" + name, BearerToken: token, Transport: probes}, Labels: map[string]string{"env": env}}
		}
		for n := range clusters {
			p.set(registration(n, "first", "first"))
		}
		watcher, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{p}, ProbeInterval: time.Hour})
		require.NoError(b, err)
		ctx, stop := context.WithCancel(b.Context())
		seen, done := make(chan string, 1), make(chan error, 1)
		require.NoError(b, watcher.OnStatusChange(ctx, func(_ context.Context, cluster string) error {
			status, err := watcher.ClusterStatus(cluster)
			if env := status.Labels["env"]; env != "first" {
				seen <- env
			}
			return err
		}))
		go func() { done <- watcher.Start(ctx) }()
		await.Value(b, watcher.Listed())
		require.Eventually(b, func() bool { return watcher.Ready() == nil }, await.Timeout(), 5*time.Millisecond)
		for range clusters {
			<-probes
		}

		changes := 0
		for _, c := range []struct {
			name    string
			change  func(value string)
			arrived <-chan string
		}{
			{"label", func(env string) { p.set(registration(0, "first", env)) }, seen},
			{"credentials", func(token string) { p.set(registration(1, token, "first")) }, probes},
		} {
			b.Run(fmt.Sprintf("%s/%d", c.name, clusters), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					changes++
					value := strconv.Itoa(changes)
					c.change(value)
					for arrived := ""; arrived != value; { // The last token is probed again once it is in use.
						arrived = <-c.arrived
					}
				}
			})
		}
		stop()
		require.NoError(b, await.Value(b, done))
	}
}
