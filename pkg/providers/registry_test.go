package providers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

// recorder is a registry that keeps what it is told.
type recorder struct {
	mu       sync.Mutex
	clusters map[string]multicluster.Registration
	sources  map[string]error
	calls    []string // for clusters only
	synced   bool
}

func newRecorder() *recorder {
	return &recorder{clusters: map[string]multicluster.Registration{}, sources: map[string]error{}}
}

func (r *recorder) Set(registration multicluster.Registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kubeconfig.ValidateName(registration.Name) != nil {
		r.sources[registration.Name] = registration.Err
		return
	}
	r.clusters[registration.Name], r.calls = registration, append(r.calls, "set "+registration.Name)
}

func (r *recorder) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kubeconfig.ValidateName(name) == nil {
		r.calls = append(r.calls, "remove "+name)
	}
	delete(r.clusters, name)
	delete(r.sources, name)
}

func (r *recorder) Synced() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.synced = true
}

func (r *recorder) names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.clusters))
}

func (r *recorder) cluster(name string) multicluster.Registration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clusters[name]
}

// problem joins the errors of the sources that give no cluster.
func (r *recorder) problem() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(slices.Collect(maps.Values(r.sources))...)
}

// take returns the calls since the last take, sorted.
func (r *recorder) take() (calls []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls, r.calls = r.calls, nil
	slices.Sort(calls)
	return calls
}

// after is take, once some time has passed in the test's bubble.
func (r *recorder) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	return r.take()
}

// start runs a provider in the test's bubble, and returns once it has synced.
func start(t *testing.T, provider multicluster.Provider) (r *recorder, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	r = newRecorder()
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, provider.Run(ctx, r)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	r.after(0)
	require.True(t, r.synced)
	return r, stop
}

func requireReason(t *testing.T, err error, reason string, parts ...string) {
	t.Helper()
	fault, ok := errors.AsType[*kubeconfig.Error](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, reason, fault.Reason, err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}
