package broker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// fixture is a fork of the servers whose members export one kind from its namespace, to the namespace of that name on the hub.
type fixture struct {
	*testing.T
	*fleettest.Fleet
	kind client.Object
	hub  collection
}

func newFixture(t *testing.T, kind client.Object) *fixture {
	r := &fixture{T: t, Fleet: servers.Fork(t), kind: kind}
	r.hub = collection{r, r.Hub.Client(), r.Namespace, kind}
	return r
}

func custom(kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: content.Fields{"apiVersion": group + "/v1", "kind": kind}}
}

// member is a cluster and its syncer.
type member struct {
	*broker.Syncer
	r                *fixture
	name             string
	config           broker.SyncerConfig
	resource         *broker.ResourceConfig
	sources, imports collection
	registry         *prometheus.Registry
	log              process.Output
	// writes and synced count the requests that write, and the successes, since the last start.
	writes, synced atomic.Int64
	// beforeWrite, if set, runs ahead of each write to the broker.
	beforeWrite func(*http.Request)
	stop        func()
}

func (r *fixture) member(name string) *member {
	cluster := r.Member(name)
	m := &member{r: r, name: name, registry: prometheus.NewRegistry(), stop: func() {}}
	m.sources = collection{r, cluster.Client(), r.Namespace, r.kind}
	m.imports = collection{r, cluster.Client(), r.Namespace + "-imports", r.kind}
	require.NoError(r, cluster.Client().Create(r.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.imports.namespace}}))
	count := func(runtime.Object, broker.Operation) bool {
		m.synced.Add(1)
		return false
	}
	m.config = broker.SyncerConfig{
		LocalRestConfig: m.observed(cluster.ProxyConfig(), false), LocalClusterID: name, LocalNamespace: m.imports.namespace,
		BrokerRestConfig: m.observed(r.Hub.ProxyConfig(), true), BrokerNamespace: r.Namespace, Registerer: m.registry,
		Logger: funcr.New(func(_, line string) { _, _ = fmt.Fprintln(&m.log, line) }, funcr.Options{Verbosity: 1}),
		ResourceConfigs: []broker.ResourceConfig{{
			LocalSourceNamespace: r.Namespace, LocalResourceType: r.kind, BrokerResourceType: r.kind,
			LocalOnSuccessfulSync: count, BrokerOnSuccessfulSync: count,
		}},
	}
	m.resource = &m.config.ResourceConfigs[0]
	r.Cleanup(func() {
		if m.stop(); r.Failed() {
			r.Logf("%s:\n%s", name, m.log.String())
		}
	})
	return m
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (m *member) observed(config *rest.Config, isBroker bool) *rest.Config {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet {
				if m.writes.Add(1); isBroker && m.beforeWrite != nil {
					m.beforeWrite(req)
				}
			}
			return next.RoundTrip(req)
		})
	})
	return config
}

// start stops the syncer that is running, if any, and runs a new one.
func (m *member) start() *member {
	m.r.Helper()
	m.stop()
	m.writes.Store(0)
	m.synced.Store(0)
	s, err := broker.NewSyncer(m.config)
	require.NoError(m.r, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(m.r, s.Run(ctx)) })
	m.Syncer, m.stop = s, func() {
		cancel()
		running.Wait()
	}
	return m
}

// awaitIdle returns once the syncer has had at least that many successes, and has nothing left to do.
func (m *member) awaitIdle(successes int) {
	m.r.Helper()
	await.That(m.r, func(c *assert.CollectT) {
		require.NoError(c, m.Ready())
		require.GreaterOrEqual(c, int(m.synced.Load()), successes, m.Failures())
		families, err := m.registry.Gather()
		require.NoError(c, err)
		for _, family := range families {
			for _, series := range family.GetMetric() {
				assert.False(c, family.GetName() == "skein_broker_pending_objects" && series.GetGauge().GetValue() != 0, m.Failures())
			}
		}
	})
}

// awaitFailure returns the syncer's only failure, once that contains text.
func (m *member) awaitFailure(text string) (failure error) {
	m.r.Helper()
	await.That(m.r, func(c *assert.CollectT) {
		failures := m.Failures()
		require.Len(c, failures, 1)
		failure = failures[0]
		assert.ErrorContains(c, failure, text)
	})
	return failure
}

// collection is the objects of one kind in one namespace, as an administrator sees them.
type collection struct {
	r         *fixture
	client    client.Client
	namespace string
	kind      client.Object
}

func (s collection) named(name string) *unstructured.Unstructured {
	gvk, err := s.client.GroupVersionKindFor(s.kind)
	require.NoError(s.r, err)
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	obj.SetNamespace(s.namespace)
	obj.SetName(name)
	return obj
}

// create takes the object's other fields as JSON.
func (s collection) create(name, fields string) {
	s.r.Helper()
	obj := s.named(name)
	require.NoError(s.r, json.Unmarshal([]byte(fields), &obj.Object))
	obj.SetNamespace(s.namespace)
	obj.SetName(name)
	require.NoError(s.r, s.client.Create(s.r.Context(), obj))
}

// patch takes a merge patch, which goes to the subresource if it begins with the status. It does nothing if there is no such object.
func (s collection) patch(name, patch string) {
	s.r.Helper()
	obj, merge := s.named(name), client.RawPatch(types.MergePatchType, []byte(patch))
	var err error
	if strings.HasPrefix(patch, `{"status"`) && obj.GetKind() != "Note" {
		err = s.client.Status().Patch(s.r.Context(), obj, merge)
	} else {
		err = s.client.Patch(s.r.Context(), obj, merge)
	}
	require.NoError(s.r, client.IgnoreNotFound(err))
}

func (s collection) remove(name string) {
	s.r.Helper()
	require.NoError(s.r, client.IgnoreNotFound(s.client.Delete(s.r.Context(), s.named(name))))
}

func (s collection) wipe() {
	s.r.Helper()
	require.NoError(s.r, s.client.DeleteAllOf(s.r.Context(), s.named(""), client.InNamespace(s.namespace)))
}

func (s collection) list(t require.TestingT) map[string]*unstructured.Unstructured {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(s.named("").GroupVersionKind())
	require.NoError(t, s.client.List(s.r.Context(), list, client.InNamespace(s.namespace)))
	objects := map[string]*unstructured.Unstructured{}
	for _, item := range list.Items {
		objects[item.GetName()] = &item
	}
	return objects
}

// awaitField waits until the field at a dotted path has this value, in JSON, in exactly the named objects.
func (s collection) awaitField(path string, want map[string]string) {
	s.r.Helper()
	await.That(s.r, func(c *assert.CollectT) {
		got := map[string]string{}
		for name, obj := range s.list(c) {
			got[name] = fieldOf(c, obj, path)
		}
		assert.Equal(c, want, got)
	})
}

func fieldOf(t require.TestingT, obj *unstructured.Unstructured, path string) string {
	value, _, err := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	require.NoError(t, err)
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

type values = map[string]string
