package broker_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/broker"
)

// These tests use fake clients, as users' unit tests do, on a fake clock. So they can tell that nothing more will happen.
// What depends on an API server is in test/e2e/broker.

const (
	fromEast = broker.ClusterIDLabelKey + "=east"
	fromWest = broker.ClusterIDLabelKey + "=west"
)

// fixture is the member east, which exports from the namespace "app" and imports to "imported", and a broker with the namespace "hub".
type fixture struct {
	*testing.T
	*broker.Syncer
	local, hub *server
	config     broker.SyncerConfig
	// resource is the first of config.ResourceConfigs.
	resource *broker.ResourceConfig
	registry *prometheus.Registry
	log      journal
	stop     func()
}

func run(t *testing.T, test func(r *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		scheme := coreScheme(t)
		r := &fixture{T: t, local: newServer(t, scheme), hub: newServer(t, scheme), registry: prometheus.NewRegistry(), stop: func() {}}
		r.config = broker.SyncerConfig{
			LocalClient: r.local, LocalNamespace: "imported", LocalClusterID: "east", BrokerClient: r.hub, BrokerNamespace: "hub",
			RestMapper: testrestmapper.TestOnlyStaticRESTMapper(scheme), Registerer: r.registry,
			Logger:          funcr.New(func(_, line string) { r.log.add("%s", line) }, funcr.Options{}),
			ResourceConfigs: []broker.ResourceConfig{configMaps("app")},
		}
		r.resource = &r.config.ResourceConfigs[0]
		defer func() { r.stop() }()
		test(r)
	})
}

func coreScheme(t *testing.T) *runtime.Scheme {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	return scheme
}

func configMaps(namespace string) broker.ResourceConfig {
	return broker.ResourceConfig{LocalSourceNamespace: namespace, LocalResourceType: &corev1.ConfigMap{}, BrokerResourceType: &corev1.ConfigMap{}}
}

// start stops the syncer that is running, if any, and returns when the next has done all that it can.
func (r *fixture) start() {
	r.Helper()
	r.stop()
	r.Syncer, r.stop = r.launch(r.config)
}

func (r *fixture) launch(config broker.SyncerConfig) (s *broker.Syncer, stop func()) {
	r.Helper()
	s, err := broker.NewSyncer(config)
	require.NoError(r, err)
	ctx, cancel := context.WithCancel(r.Context())
	require.NoError(r, s.Start(ctx.Done()))
	synctest.Wait()
	return s, func() {
		cancel()
		synctest.Wait()
	}
}

// passRetries advances the clock beyond the longest backoff.
func passRetries() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

// metric sums the series of a name whose labels include those in selector.
func (r *fixture) metric(name string, selector labels.Set) (sum float64) {
	families, err := r.registry.Gather()
	require.NoError(r, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			has := labels.Set{}
			for _, label := range series.GetLabel() {
				has[label.GetName()] = label.GetValue()
			}
			if family.GetName() == name && selector.AsSelectorPreValidated().Matches(has) {
				sum += series.GetGauge().GetValue() + series.GetCounter().GetValue() + float64(series.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

// server is a fake client. The test's own calls bypass its reactors, and return once the syncer is idle again.
type server struct {
	*fake.FakeDynamicClient
	t *testing.T

	mu      sync.Mutex
	refusal func(clienttesting.Action) error
}

func newServer(t *testing.T, scheme *runtime.Scheme) *server {
	s := &server{FakeDynamicClient: fake.NewSimpleDynamicClient(scheme), t: t}
	s.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		s.mu.Lock()
		refusal := s.refusal
		s.mu.Unlock()
		if refusal == nil {
			return false, nil, nil
		}
		err := refusal(action)
		return err != nil, nil, err
	})
	return s
}

// refuse fails the given verbs, or all but a watch, with err until it is called again.
func (s *server) refuse(err error, verbs ...string) {
	s.intercept(func(action clienttesting.Action) error {
		if len(verbs) == 0 || strings.Contains(strings.Join(verbs, " "), action.GetVerb()) {
			return err
		}
		return nil
	})
}

func (s *server) intercept(refusal func(clienttesting.Action) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = refusal
}

// configMap takes "namespace/name", a value and labels such as "a=b".
func configMap(key, value string, withLabels ...string) *corev1.ConfigMap {
	namespace, name, _ := strings.Cut(key, "/")
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{"value": value}}
	for _, label := range withLabels {
		name, value, _ := strings.Cut(label, "=")
		metav1.SetMetaDataLabel(&obj.ObjectMeta, name, value)
	}
	return obj
}

var configMapResource = corev1.SchemeGroupVersion.WithResource("configmaps")

func (s *server) put(key, value string, withLabels ...string) {
	s.t.Helper()
	s.store(configMap(key, value, withLabels...))
	synctest.Wait()
}

// store writes obj without waiting for the syncer.
func (s *server) store(obj *corev1.ConfigMap) {
	s.t.Helper()
	untyped, err := content.Unstructured(obj, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	require.NoError(s.t, err)
	if err = s.Tracker().Create(configMapResource, untyped, obj.Namespace); apierrors.IsAlreadyExists(err) {
		err = s.Tracker().Update(configMapResource, untyped, obj.Namespace)
	}
	require.NoError(s.t, err)
}

func (s *server) edit(key string, change func(*corev1.ConfigMap)) {
	s.t.Helper()
	obj := s.get(key)
	change(obj)
	s.store(obj)
	synctest.Wait()
}

func (s *server) remove(key string) {
	s.t.Helper()
	namespace, name, _ := strings.Cut(key, "/")
	require.NoError(s.t, s.Tracker().Delete(configMapResource, namespace, name))
	synctest.Wait()
}

func (s *server) get(key string) *corev1.ConfigMap {
	s.t.Helper()
	namespace, name, _ := strings.Cut(key, "/")
	stored, err := s.Tracker().Get(configMapResource, namespace, name)
	require.NoError(s.t, err)
	fields, err := content.Of(stored)
	require.NoError(s.t, err)
	obj, err := content.As(&corev1.ConfigMap{}, fields)
	require.NoError(s.t, err)
	return obj
}

func (s *server) resource(plural string) dynamic.NamespaceableResourceInterface {
	return s.Resource(corev1.SchemeGroupVersion.WithResource(plural))
}

// holds requires the ConfigMaps to be exactly these, each as "namespace/name=value".
func (s *server) holds(want ...string) {
	s.t.Helper()
	list, err := s.Tracker().List(configMapResource, corev1.SchemeGroupVersion.WithKind("ConfigMap"), "")
	require.NoError(s.t, err)
	items, ok := list.(*unstructured.UnstructuredList)
	require.True(s.t, ok)
	var got []string
	for _, item := range items.Items {
		got = append(got, fmt.Sprintf("%s/%s=%s", item.GetNamespace(), item.GetName(), content.Map(item.Object, "data")["value"]))
	}
	require.ElementsMatch(s.t, want, got)
}

// requests returns the verbs since the last call, but for lists and watches.
func (s *server) requests() (verbs []string) {
	for _, action := range s.Actions() {
		if verb := action.GetVerb(); verb != "list" && verb != "watch" {
			verbs = append(verbs, verb)
		}
	}
	s.ClearActions()
	return verbs
}

// journal collects the lines that hooks write.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

// take returns the lines since the last call.
func (j *journal) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := j.lines
	j.lines = nil
	return lines
}

// onSuccess notes "operation name=value".
func (j *journal) onSuccess(synced runtime.Object, op broker.Operation) bool {
	if obj, ok := synced.(*corev1.ConfigMap); ok {
		j.add("%s %s=%s", op, obj.Name, obj.Data["value"])
	} else {
		j.add("%s a %T", op, synced)
	}
	return false
}

// changing makes a transform of a function that changes a ConfigMap in place.
func changing(change func(*corev1.ConfigMap)) broker.TransformFunc {
	return broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (*corev1.ConfigMap, bool) {
		change(from)
		return from, false
	})
}
