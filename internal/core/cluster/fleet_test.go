package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/util/logging"
)

const (
	probeInterval = 10 * time.Second
	probeTimeout  = 2 * time.Second
	startTimeout  = 30 * time.Second
)

// fakeServers answers probes in memory, for every host.
type fakeServers struct {
	mu       sync.Mutex
	faults   map[string]string // by host: "down" or "hung"
	failNext int
	requests int
	token    string // of the last request that was accepted
}

func (s *fakeServers) RoundTrip(req *http.Request) (*http.Response, error) {
	token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	s.requests++
	fault := s.faults[req.URL.Host]
	if s.failNext > 0 {
		s.failNext--
		fault = "down"
	}
	if fault == "" && token != "bad" {
		s.token = token
	}
	s.mu.Unlock()
	switch {
	case fault == "down":
		return nil, errors.New("connection refused")
	case fault == "hung":
		<-req.Context().Done()
		return nil, req.Context().Err()
	case token == "bad":
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"kind":"APIVersions","versions":["v1"]}`))}, nil
}

func (s *fakeServers) set(host, fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[host] = fault
}

// fixture is a fleet on fake servers, in a synctest bubble.
type fixture struct {
	*Fleet
	t        *testing.T
	ctx      context.Context
	servers  *fakeServers
	recorder *record.FakeRecorder
}

func withFleet(t *testing.T, test func(t *testing.T, f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		series, err := metrics.New("cluster")
		require.NoError(t, err)
		f := &fixture{t: t, ctx: logging.Into(t.Context(), zap.NewNop()), servers: &fakeServers{faults: map[string]string{}}, recorder: record.NewFakeRecorder(100)}
		f.Fleet, _ = New(runtime.NewScheme(), series, zap.NewNop)
		f.Recorder, f.StartTimeout = f.recorder, startTimeout
		f.Options = Options{
			ProbeInterval: probeInterval, ProbeTimeout: probeTimeout, RequestTimeout: time.Minute,
			AddIndexes: func(context.Context, *cache.Cache) error { return nil },
		}
		defer f.Wait()
		defer f.Close(ErrShutdown)
		test(t, f)
	})
}

// register sets a cluster whose server has its name, and waits for all that follows at once.
func (f *fixture) register(name string, edits ...func(*Registration)) {
	r := Registration{
		Name: name, Config: &rest.Config{Host: "http://" + name, BearerToken: "first", Transport: f.servers},
		Source: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name, UID: "1"}},
	}
	for _, edit := range edits {
		edit(&r)
	}
	f.Set(f.ctx, r)
	synctest.Wait()
}

func (f *fixture) remove(name string, cause error) {
	f.Remove(name, cause)
	synctest.Wait()
}

func withToken(token string) func(*Registration) {
	return func(r *Registration) { r.Config.BearerToken = token }
}

func withHost(host string) func(*Registration) {
	return func(r *Registration) { r.Config.Host = "http://" + host }
}

func invalid(r *Registration) {
	r.Config, r.Err, r.Reason = nil, errors.New("it does not parse"), "Malformed"
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) requireState(name, state, reason string) Status {
	f.t.Helper()
	status, err := f.Status(name)
	require.NoError(f.t, err)
	require.Equal(f.t, state+" "+reason, status.State+" "+status.Reason, status.Message)
	return status
}

// events returns the reasons of the Events since the last call.
func (f *fixture) events() (reasons []string) {
	for len(f.recorder.Events) > 0 {
		reasons = append(reasons, strings.Fields(<-f.recorder.Events)[1])
	}
	return reasons
}

func TestClosedFleetEndsItsMembersAndTakesNoMore(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		connection := f.Connection("east")
		f.Close(ErrShutdown)
		f.register("west")
		require.Equal(t, ErrShutdown, context.Cause(connection.Context))
		require.Empty(t, f.Names())
		require.True(t, f.Idle("east") && f.Idle("west"))
		require.Equal(t, []string{ReasonConnected}, f.events(), "a shutdown is no removal")
		require.ErrorIs(t, f.OnStatusChange(f.ctx, nil), ErrShutdown)
	})
}

func TestStartWaitsForTheFirstClustersWithinItsBound(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		for _, name := range []string{"down", "removed", "late"} {
			f.servers.set(name, "down")
		}
		f.register("up")
		f.register("down")
		f.register("removed")
		f.register("invalid", invalid)
		f.MarkSynced()
		f.register("late")
		require.Equal(t, []string{"down", "removed"}, f.Starting())
		f.remove("removed", ErrRemoved)
		after(startTimeout - time.Second)
		require.Equal(t, []string{"down"}, f.Starting())
		after(time.Second)
		require.Empty(t, f.Starting())
	})
}

func TestObserverHearsOfChangesAndNotOfProbes(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		changed := make(chan string, 10)
		require.NoError(t, f.OnStatusChange(f.ctx, func(_ context.Context, cluster string) error {
			changed <- cluster
			return nil
		}))
		after(time.Hour)
		require.Len(t, changed, 1)
		f.register("east", func(r *Registration) { r.Labels = map[string]string{"tier": "gold"} })
		require.Len(t, changed, 2)
		f.remove("east", ErrRemoved)
		require.Len(t, changed, 3)
	})
}
