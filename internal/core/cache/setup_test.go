package cache_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/testenv/fakeapi"
)

// fixture is a cache of one server's widgets.
type fixture struct {
	*fakeapi.Server
	t        *testing.T
	cache    *cache.Cache
	client   client.Client
	kind     kind.Kind
	settings cache.Settings
	// intercept, if set before the first request, stands between the cache and the server.
	intercept func(*http.Request) (*http.Response, error)

	reports  sync.Mutex
	problems map[string]string
	count    int
	// onProbe, if set before the first request, is the cache's RequestProbe.
	onProbe func()
}

// onBothListPaths runs test on synctest's clock, with streaming lists and with plain ones.
func onBothListPaths(t *testing.T, test func(t *testing.T, f *fixture)) {
	for name, plain := range map[string]bool{"streamed": false, "plain": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.PlainLists = plain
				test(t, f)
			})
		})
	}
}

func newFixture(t *testing.T) *fixture {
	scheme := fakeapi.NewScheme()
	k, err := kind.Of(&fakeapi.Widget{}, scheme)
	require.NoError(t, err)
	f := &fixture{Server: fakeapi.NewServer(), t: t, kind: k, problems: map[string]string{}}
	config, httpClient := &rest.Config{Host: "http://server", QPS: -1}, &http.Client{Transport: f}
	mapper, err := cache.NewMapper(config, httpClient)
	require.NoError(t, err)
	f.cache, err = cache.New(t.Context(), config, cache.Options{
		Cluster: "east", Scheme: scheme, Mapper: mapper, HTTPClient: httpClient, ReadTimeout: 20 * time.Second,
		Settings: func(kind.Kind) cache.Settings { return f.settings },
		RequestProbe: func() {
			if f.onProbe != nil {
				f.onProbe()
			}
		},
		Count: func(_ kind.Kind, change int) {
			f.reports.Lock()
			defer f.reports.Unlock()
			f.count += change
		},
		Report: func(source, reason, _ string) {
			f.reports.Lock()
			defer f.reports.Unlock()
			if f.problems[source] = reason; reason == "" {
				delete(f.problems, source)
			}
		},
	})
	require.NoError(t, err)
	t.Cleanup(f.cache.Wait)
	f.client, err = cache.NewClient(config, client.Options{
		Scheme: scheme, Mapper: mapper, HTTPClient: httpClient, Cache: &client.CacheOptions{Reader: f.cache, Unstructured: true},
	})
	require.NoError(t, err)
	return f
}

func (f *fixture) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.intercept != nil {
		return f.intercept(req)
	}
	return f.Server.RoundTrip(req)
}

func answer(code int, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

// pass lets time go by, and everything that is then due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) reported() (problems map[string]string, objects int) {
	synctest.Wait()
	f.reports.Lock()
	defer f.reports.Unlock()
	return maps.Clone(f.problems), f.count
}

func (f *fixture) get(namespace, name string) error {
	return f.cache.Get(f.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &fakeapi.Widget{})
}

func (f *fixture) list() (names []string, err error) {
	var list fakeapi.WidgetList
	err = f.cache.List(f.t.Context(), &list)
	for _, w := range list.Items {
		names = append(names, w.Name)
	}
	slices.Sort(names)
	return names, err
}

// subscriber records what an informer tells it.
type subscriber struct {
	stop context.CancelFunc

	mu      sync.Mutex
	events  []string
	objects map[client.ObjectKey]*object.Stored
	latest  cache.Health
}

func (f *fixture) subscribe(known ...*object.Stored) *subscriber {
	ctx, stop := context.WithCancel(f.t.Context())
	s := &subscriber{stop: stop, objects: map[client.ObjectKey]*object.Stored{}}
	_, err := f.cache.Subscribe(ctx, f.kind, cache.EventHandler{Known: known, OnEvent: s.onEvent, OnHealth: func(health cache.Health) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.latest = health
	}})
	require.NoError(f.t, err)
	synctest.Wait()
	return s
}

func (s *subscriber) onEvent(event cache.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	verb := "update"
	switch {
	case event.New == nil:
		s.events = append(s.events, "delete "+event.Old.Key.Name)
		delete(s.objects, event.Old.Key)
		return
	case event.Old == nil:
		verb = "add"
	case event.Unchanged:
		verb = "keep"
	}
	s.objects[event.New.Key] = event.New
	if w, ok := event.New.Shared().(*fakeapi.Widget); ok {
		s.events = append(s.events, fmt.Sprint(verb, " ", w.Name, " ", w.Timeout.Duration))
	}
}

// take returns the events since the last call.
func (s *subscriber) take() (events []string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	events, s.events = s.events, nil
	return events
}

func (s *subscriber) health() cache.Health {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// leave ends the subscription, and returns what it has seen.
func (s *subscriber) leave() []*object.Stored {
	s.stop()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.objects))
}
