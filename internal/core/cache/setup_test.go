package cache_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Timeout           metav1.Duration `json:"timeout"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{w.TypeMeta, *w.ObjectMeta.DeepCopy(), w.Timeout}
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Widget `json:"items"`
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	return &WidgetList{l.TypeMeta, l.ListMeta, slices.Clone(l.Items)}
}

// fixture is a cache of one server's widgets.
type fixture struct {
	*server
	t        *testing.T
	cache    *cache.Cache
	kind     kind.Kind
	settings cache.Settings

	reports  sync.Mutex
	problems map[string]string
	count    int
}

// onBothListPaths runs test on synctest's clock, with streaming lists and with plain ones.
func onBothListPaths(t *testing.T, test func(t *testing.T, f *fixture)) {
	for name, plain := range map[string]bool{"streamed": false, "plain": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.plainLists = plain
				test(t, f)
			})
		})
	}
}

func newFixture(t *testing.T) *fixture {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "test.skein.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	k, err := kind.Of(&Widget{}, scheme)
	require.NoError(t, err)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(k.GVK, meta.RESTScopeNamespace)
	mapper.Add(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), meta.RESTScopeRoot)

	f := &fixture{server: newServer(), t: t, kind: k, problems: map[string]string{}}
	f.cache, err = cache.New(t.Context(), &rest.Config{Host: "http://server", QPS: -1}, cache.Options{
		Cluster: "east", Scheme: scheme, Mapper: mapper, HTTPClient: &http.Client{Transport: f.server}, ReadTimeout: 20 * time.Second,
		Settings: func(kind.Kind) cache.Settings { return f.settings },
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
	return f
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
	return f.cache.Get(f.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &Widget{})
}

func (f *fixture) list(namespace string) (names []string, err error) {
	var list WidgetList
	err = f.cache.List(f.t.Context(), &list, client.InNamespace(namespace))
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
	_, err := f.cache.Subscribe(ctx, f.kind, cache.Subscriber{Known: known, OnEvent: s.onEvent, OnHealth: func(health cache.Health) {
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
	if w, ok := event.New.Shared().(*Widget); ok {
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
