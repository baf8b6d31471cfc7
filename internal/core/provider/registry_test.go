package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

const (
	startTimeout = 30 * time.Second
	unreadable   = "file /x"
)

var errDown = errors.New("it is down")

// scripted is a provider whose calls the test makes.
type scripted struct {
	// Registry is that of the latest run.
	cluster.Registry
	runs    int
	running bool
	result  chan func() error
	fixture *fixture
}

func (s *scripted) run(ctx context.Context, registry cluster.Registry) error {
	s.fixture.mu.Lock()
	s.Registry, s.runs, s.running = registry, s.runs+1, true
	s.fixture.mu.Unlock()
	defer func() { s.running = false }()
	select {
	case result := <-s.result:
		return result()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *scripted) returns(err error) {
	s.result <- func() error { return err }
	synctest.Wait()
}

func (s *scripted) set(name, host string, edits ...func(*cluster.Registration)) {
	r := cluster.Registration{Name: name, Config: &rest.Config{Host: host}}
	for _, edit := range edits {
		edit(&r)
	}
	s.Set(r)
}

func failing(r *cluster.Registration) { r.Config, r.Err, r.Reason = nil, errDown, "Down" }
func leaving(r *cluster.Registration) { r.Leaving = true }

func withSource(r *cluster.Registration) {
	r.Source = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: "Thing"}, ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: r.Name}}
}

// fixture is a running registry, and what it has passed on.
type fixture struct {
	*Registry
	p       []*scripted
	events  *record.FakeRecorder
	stop    func() error
	got     map[string]cluster.Registration
	sets    int
	removed []string
}

func (f *fixture) Set(r cluster.Registration) { f.got[r.Name], f.sets = r, f.sets+1 }
func (f *fixture) Synced()                    { f.fleet.MarkSynced() }

func (f *fixture) Remove(name string) {
	delete(f.got, name)
	f.removed = append(f.removed, name)
}

// sleep takes the registry's lock first, so that the race detector sees the test's earlier steps before what a timer starts.
func (f *fixture) sleep(d time.Duration) {
	f.Incomplete()
	time.Sleep(d)
	synctest.Wait()
}

// hosts returns the server of each cluster that was passed on.
func (f *fixture) hosts() map[string]string {
	hosts := map[string]string{}
	for name, r := range f.got {
		hosts[name] = r.Config.Host
	}
	return hosts
}

func withRegistry(t *testing.T, providers int, test func(t *testing.T, f *fixture), edits ...func(*Options)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{got: map[string]cluster.Registration{}, events: record.NewFakeRecorder(100)}
		fleet, _ := cluster.New(nil, nil, zap.NewNop)
		defer fleet.Wait()
		defer fleet.Close(cluster.ErrShutdown)
		fleet.StartTimeout, fleet.Recorder = startTimeout, f.events
		opts := Options{ReasonInvalidName: "InvalidName", ValidateName: func(name string) error {
			if strings.Contains(name, " ") {
				return fmt.Errorf("%q has a space", name)
			}
			return nil
		}}
		for n := range providers {
			f.p = append(f.p, &scripted{result: make(chan func() error), fixture: f})
			opts.Providers = append(opts.Providers, Provider{Name: fmt.Sprint("p", n), Run: f.p[n].run})
		}
		for _, edit := range edits {
			edit(&opts)
		}
		f.Registry = New(fleet, opts)
		ctx, cancel := context.WithCancel(logging.Into(t.Context(), zap.NewNop()))
		done := make(chan error, 1)
		go func() { done <- f.Run(ctx, f) }()
		f.stop = sync.OnceValue(func() error {
			cancel()
			return <-done
		})
		synctest.Wait()
		test(t, f)
		_ = f.stop() // A test that cares has asked.
	})
}

func TestRunIsRetriedAndItsClustersStay(t *testing.T) {
	for message, result := range map[string]func() error{
		"p0: it is down":  func() error { return errDown },
		"p0: panic: oops": func() error { panic("oops") },
	} {
		withRegistry(t, 1, func(t *testing.T, f *fixture) {
			p := f.p[0]
			p.set("kept", "a")
			p.set("gone", "a")
			p.Synced()
			require.False(t, f.Incomplete())
			first := p.Registry
			p.result <- result
			synctest.Wait()
			require.EqualError(t, errors.Join(f.Errors()...), message)
			require.True(t, f.Incomplete())

			f.sleep(minRetry)
			require.Equal(t, 2, p.runs)
			first.Remove("kept")
			first.Synced()
			p.set("kept", "b")
			require.Empty(t, f.removed)
			p.Synced()
			require.Equal(t, map[string]string{"kept": "b"}, f.hosts())
			require.Empty(t, f.Errors())
			require.False(t, f.Incomplete())
		})
	}
}

func TestRunIsDoneOnlyIfItHasSynced(t *testing.T) {
	withRegistry(t, 1, func(t *testing.T, f *fixture) {
		p := f.p[0]
		p.returns(nil)
		require.ErrorIs(t, errors.Join(f.Errors()...), errNotSynced)
		f.sleep(minRetry)
		p.set("east", "a")
		p.Synced()
		p.returns(nil)
		p.Remove("east")
		f.sleep(time.Hour)
		require.Equal(t, 2, p.runs)
		require.Empty(t, f.Errors())
		require.Len(t, f.got, 1)
		require.False(t, f.Incomplete())
	})
}

func TestShutdownRemovesNothingAndOutlastsNoProviderForLong(t *testing.T) {
	withRegistry(t, 1, func(t *testing.T, f *fixture) {
		f.p[0].set("east", "a")
		f.p[0].Synced()
		release := make(chan struct{})
		defer close(release)
		f.p[0].result <- func() error {
			<-release
			return context.Canceled
		}
		require.NoError(t, f.stop())
		f.p[0].Remove("east")
		require.Empty(t, f.removed)
	})
}

func TestHungProviderHoldsUpTheOthersOnlyWithinBounds(t *testing.T) {
	withRegistry(t, 3, func(t *testing.T, f *fixture) {
		f.p[0].set("first", "a")
		f.p[0].set("gone", "a")
		f.p[0].Synced()
		f.p[0].Remove("gone")
		f.p[2].set("last", "c")
		f.p[2].Synced()
		require.Equal(t, map[string]string{"first": "a", "gone": "a"}, f.hosts())
		require.Empty(t, f.Errors())

		f.sleep(Grace)
		require.Len(t, f.got, 3)
		require.True(t, goroutine.IsClosed(f.Begun()))
		require.ErrorContains(t, errors.Join(f.Errors()...), "p1: it has not synced")
		require.False(t, goroutine.IsClosed(f.fleet.Synced()))

		f.sleep(startTimeout - Grace)
		require.Equal(t, []string{"gone"}, f.removed)
		require.True(t, goroutine.IsClosed(f.fleet.Synced()))
		require.False(t, goroutine.IsClosed(f.Listed()))
		require.True(t, f.Incomplete())

		heard := make(chan string, 1)
		require.NoError(t, f.fleet.FollowStatus(t.Context(), func(_ context.Context, name string) error {
			heard <- name
			return nil
		}))
		f.p[1].Synced()
		require.Equal(t, cluster.Unnamed, <-heard)
		require.True(t, goroutine.IsClosed(f.Listed()))
		require.False(t, f.Incomplete())
	})
}

func TestSecretsAloneAreAwaitedWithoutABoundAndTheirErrorIsFinal(t *testing.T) {
	withRegistry(t, 1, func(t *testing.T, f *fixture) {
		f.sleep(time.Hour)
		require.False(t, goroutine.IsClosed(f.fleet.Synced()))
		f.p[0].returns(errDown)
		require.ErrorIs(t, f.stop(), errDown)
	}, func(o *Options) { o.Providers[0].Secrets = true })
}

func TestNameGoesToTheFirstProviderAndIsNeverRemovedInBetween(t *testing.T) {
	withRegistry(t, 2, func(t *testing.T, f *fixture) {
		f.p[1].set("east", "second", withSource)
		f.p[1].Synced()
		f.p[0].set("east", "first")
		f.p[0].Synced()
		require.Equal(t, "first", f.hosts()["east"])
		rejections := f.Rejections()
		require.Len(t, rejections, 1)
		require.Equal(t, "Thing ns/east", rejections[0].Registration.Origin())
		f.p[1].set("east", "second", withSource)
		require.Len(t, f.events.Events, 1)
		require.Contains(t, <-f.events.Events, `NameConflict the name "east" belongs to p0`)

		f.p[0].set("east", "first", leaving)
		require.Equal(t, "second", f.hosts()["east"])
		require.Empty(t, f.Rejections())
		f.p[0].Remove("east")
		require.Empty(t, f.removed)
	})
}

func TestBadRegistrationKeepsTheLabelsAndTheSource(t *testing.T) {
	labels := map[string]string{"env": "prod"}
	for message, edit := range map[string]func(*cluster.Registration){
		"it is down":                func(r *cluster.Registration) { failing(r); r.Labels = nil },
		"no Config":                 func(r *cluster.Registration) { r.Config = nil },
		`"A" in its Namespaces`:     func(r *cluster.Registration) { r.Namespaces = []string{"A"} },
		`label "a b" is not valid`:  func(r *cluster.Registration) { r.Labels = map[string]string{"a b": ""} },
		`label "tier" is not valid`: func(r *cluster.Registration) { r.Labels = map[string]string{"tier": "a b"} },
	} {
		withRegistry(t, 1, func(t *testing.T, f *fixture) {
			f.p[0].set("east", "a", withSource, func(r *cluster.Registration) { r.Labels = labels })
			f.p[0].set("east", "a", edit)
			require.ErrorContains(t, f.got["east"].Err, message)
			require.NotEmpty(t, f.got["east"].Reason)
			require.Equal(t, labels, f.got["east"].Labels)
			require.Equal(t, "Thing ns/east", f.got["east"].Origin())
		})
	}
}

func TestSourceThatCannotBeReadRemovesNothing(t *testing.T) {
	withRegistry(t, 1, func(t *testing.T, f *fixture) {
		p := f.p[0]
		p.set("east", "a")
		p.set("a typo", "a")
		require.Equal(t, "InvalidName", f.Rejections()[0].Reason)
		p.returns(errDown)
		f.sleep(minRetry)
		p.set(unreadable, "", failing)
		p.Synced()
		require.Len(t, f.Rejections(), 1)
		require.Equal(t, "Down file /x: it is down", f.Rejections()[0].Reason+" "+f.Rejections()[0].Message)
		require.Empty(t, f.removed)
		require.True(t, f.Incomplete())

		p.Remove(unreadable)
		require.Equal(t, []string{"east"}, f.removed)
		require.Empty(t, f.Rejections())
		require.False(t, f.Incomplete())
	})
}

func TestChangeTouchesOneCluster(t *testing.T) {
	withRegistry(t, 2, func(t *testing.T, f *fixture) {
		for n := range 100 {
			f.p[n%2].set(fmt.Sprint("c", n), "a")
		}
		f.p[0].Synced()
		f.p[1].Synced()
		f.sets = 0
		f.p[1].set("c1", "b")
		f.setOverlay(t.Context(), "c2", map[string]string{"env": "prod"})
		f.setOverlay(t.Context(), "c2", map[string]string{"env": "prod"})
		f.p[1].Synced()
		require.Equal(t, 2, f.sets)
	})
}

func TestProvidersOfOneNameAreToldApart(t *testing.T) {
	withRegistry(t, 2, func(t *testing.T, f *fixture) {
		require.Equal(t, []string{"p0", "p0#2"}, f.Awaited())
	}, func(o *Options) { o.Providers[1].Name = "p0" })
}
