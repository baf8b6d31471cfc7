package contrib_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/multicluster"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/output"
	"github.com/skein/skein/test/internal/fixture/routepb"
)

func (r *rig) owner() map[string]string { return map[string]string{"owner": r.fleet.Namespace} }

func (r *rig) output(objects ...client.Object) output.Snapshot {
	r.t.Helper()
	builder := output.NewBuilder(r.ctx, "test")
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *corev1.ConfigMap:
			builder.AddConfigMaps(obj)
		case *corev1.Secret:
			builder.AddSecrets(obj)
		case *corev1.Service:
			builder.AddServices(obj)
		case *testv1.Route:
			builder.AddRoutes(obj)
		}
	}
	snap, err := builder.BuildSinglePartitionedSnapshot(r.owner())
	r.must(err)
	return snap
}

func noInput() skoutput.OutputOpts {
	return skoutput.OutputOpts{Inputs: []skoutput.Input{skoutput.NoInput{}}, Timeout: time.Minute}
}

func (r *rig) apply(applier *skoutput.Applier, objects ...client.Object) skoutput.Report {
	r.t.Helper()
	report, err := r.output(objects...).ApplyMultiCluster(r.ctx, applier, noInput())
	r.must(err)
	return report
}

func (r *rig) web(cluster string, port int32) *corev1.Service {
	return &corev1.Service{ObjectMeta: r.meta(cluster, "web"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Name: "http", Port: port}},
	}}
}

func TestApplyWritesAndPrunesKindsAndClustersThatBecomeEmpty(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	r.put(r.east, "theirs", "0")
	report := r.apply(applier, r.configMap("east", "a", "1"), r.configMap("east", "b", "2"), r.configMap("west", "a", "3"), r.web("east", 80))
	assert.Equal(t, skoutput.Report{"east": {Written: 3}, "west": {Written: 1}}, report)
	assert.Equal(t, []string{"a=3"}, r.values(r.west))
	stored := get(r, r.east, "a", &corev1.ConfigMap{})
	assert.Equal(t, map[string]string{"owner": r.fleet.Namespace, skoutput.ClusterLabel: "east"}, stored.Labels)
	assert.Len(t, stored.Annotations, 1)
	assert.Contains(t, stored.Annotations, skoutput.FieldsAnnotation)
	assert.EqualValues(t, "Apply", stored.ManagedFields[0].Operation)

	r.awaitCached(r.east, "b", &corev1.ConfigMap{})
	r.awaitCached(r.east, "web", &corev1.Service{})
	r.awaitCached(r.west, "a", &corev1.ConfigMap{})
	report = r.apply(skoutput.NewApplier(r.clients), r.configMap("east", "a", "4"))
	assert.Equal(t, skoutput.Report{"east": {Written: 1, Pruned: 2}, "west": {Pruned: 1}}, report, "a new applier needs no memory for this")
	assert.Equal(t, []string{"a=4", "theirs=0"}, r.values(r.east))
	assert.Empty(t, r.values(r.west))
}

func TestUnchangedOutputsCostNoRequest(t *testing.T) {
	r := running(t, rarelyProbing)
	secret := &corev1.Secret{ObjectMeta: r.meta("east", "s"), StringData: map[string]string{"password": "hunter2"}}
	objects := []client.Object{r.configMap("east", "a", "1"), secret, r.web("east", 80), r.fullRoute("east", "route")}
	applier := skoutput.NewApplier(r.clients)
	// Once each kind has delivered an event, the start of its watch cannot be taken for a read.
	r.apply(applier, objects...)
	for _, obj := range objects {
		r.awaitCached(r.east, obj.GetName(), obj.DeepCopyObject().(client.Object)) //nolint:forcetypeassert // It is a copy of one.
	}
	r.apply(applier)
	r.apply(applier, objects...)
	unchanged := func(applier *skoutput.Applier, why string) {
		t.Helper()
		assert.Empty(t, r.requests(r.east, func() {
			assert.Equal(t, skoutput.Counts{Unchanged: 4}, r.apply(applier, objects...)["east"], why)
		}), why)
	}
	unchanged(applier, "at once")
	objects[0].SetResourceVersion("7")
	unchanged(applier, "after a change to what is not sent")
	unchanged(skoutput.NewApplier(r.clients), "after a restart, with no managed fields in the cache")

	route := get(r, r.east, "route", &testv1.Route{})
	route.Annotations["theirs"], route.Finalizers = "kept", []string{"example.com/theirs"}
	r.must(r.east.Client().Update(r.ctx, route))
	route.Status.State = routepb.RouteStatus_ACCEPTED
	r.must(r.east.Client().Status().Update(r.ctx, route))
	r.awaitCached(r.east, "route", &testv1.Route{})
	unchanged(applier, "after others' changes to the metadata and the status")
	unchanged(skoutput.NewApplier(r.clients), "after those and a restart")

	assert.Equal(t, map[string]int{"PATCH": 1}, r.requests(r.east, func() {
		r.apply(applier, append(objects[1:], r.configMap("east", "a", "2"))...)
	}))
}

func TestFieldThatIsLeftOutGoesAndOthersFieldsStay(t *testing.T) {
	r := running(t)
	secret := func(keys ...string) *corev1.Secret {
		s := &corev1.Secret{ObjectMeta: r.meta("east", "s"), StringData: map[string]string{}}
		for _, key := range keys {
			s.StringData[key], s.Finalizers = "x", append(s.Finalizers, "example.com/"+key)
		}
		return s
	}
	applier := skoutput.NewApplier(r.clients)
	r.apply(applier, secret("a", "b", "c"))
	shared := get(r, r.east, "s", &corev1.Secret{})
	shared.Data["theirs"] = []byte("x")
	r.must(r.east.Client().Update(r.ctx, shared))

	r.apply(applier, secret("a", "b"))
	r.awaitCached(r.east, "s", &corev1.Secret{})
	r.apply(skoutput.NewApplier(r.clients), secret("a"))
	stored := get(r, r.east, "s", &corev1.Secret{})
	assert.Equal(t, map[string][]byte{"a": []byte("x"), "theirs": []byte("x")}, stored.Data)
	assert.Equal(t, []string{"example.com/a"}, stored.Finalizers)
}

func TestEditsAndDeletionsByOthersAreUndone(t *testing.T) {
	r := running(t)
	applier, web := skoutput.NewApplier(r.clients), r.web("east", 80)
	r.apply(applier, web)
	for name, edit := range map[string]func(*corev1.Service){
		"a value":              func(s *corev1.Service) { s.Spec.Selector["app"] = "other" },
		"a key in a whole map": func(s *corev1.Service) { s.Spec.Selector["more"] = "x" },
		"the owner label":      func(s *corev1.Service) { delete(s.Labels, "owner") },
	} {
		edited := get(r, r.east, "web", &corev1.Service{})
		edit(edited)
		r.must(r.east.Client().Update(r.ctx, edited))
		r.awaitCached(r.east, "web", &corev1.Service{})
		r.apply(applier, web)
		stored := get(r, r.east, "web", &corev1.Service{})
		assert.Equal(t, web.Spec.Selector, stored.Spec.Selector, name)
		assert.Contains(t, stored.Labels, "owner", name)
	}

	r.must(r.east.Client().Delete(r.ctx, web.DeepCopy()))
	r.await(func(c *assert.CollectT) { assert.Equal(c, 1, r.apply(applier, web)["east"].Written) })

	edited := get(r, r.east, "web", &corev1.Service{})
	edited.Spec.Selector["app"] = "other"
	r.must(r.east.Client().Update(r.ctx, edited))
	r.awaitCached(r.east, "web", &corev1.Service{})
	assert.Equal(t, 1, r.apply(skoutput.NewApplier(r.clients), web)["east"].Written, "an edit made while the program was down")
}

// frozen writes to a real server, and reads from a cache that has stopped.
type frozen struct {
	client.Client
	cache client.Reader
}

func (f frozen) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return f.cache.Get(ctx, key, obj, opts...)
}

func (f frozen) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return f.cache.List(ctx, list, opts...)
}

func TestLaggingCacheMisleadsNoApply(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.apply(skoutput.NewLocalApplier(hub.Client()), r.configMap("", "a", "1"))
	cache := fake.NewClientBuilder().WithScheme(hub.Client().Scheme()).WithObjects(get(r, hub, "a", &corev1.ConfigMap{})).Build()
	applier := skoutput.NewLocalApplier(frozen{hub.Client(), cache})

	for _, step := range [][]string{{"a=2"}, {"a=1"}, {"a=1", "b=1"}, {"a=1"}, nil, {"a=1"}} {
		var objects []client.Object
		for _, pair := range step {
			objects = append(objects, r.configMap("", pair[:1], pair[2:]))
		}
		r.apply(applier, objects...)
		require.Equal(t, step, r.values(hub))
	}
}

func TestOneClustersFailureStopsNoOther(t *testing.T) {
	r := running(t, func(o *multicluster.Options) { o.ProbeTimeout = time.Hour })
	applier, opts, collected := skoutput.NewApplier(r.clients), noInput(), &skoutput.AppendingErrHandler{}
	r.apply(applier, r.configMap("west", "old", "0"))
	r.west.Hang()
	opts.Timeout, opts.ErrHandler = 3*time.Second, collected
	snap := r.output(r.configMap("east", "a", "1"), r.configMap("east", "Not_Valid", ""), r.configMap("west", "a", "1"), r.configMap("north", "a", "1"), r.configMap("", "a", "1"))

	_, err := snap.ApplyMultiCluster(r.ctx, applier, opts)
	failures := multicluster.ErrorsByCluster(err)
	require.Len(t, failures, 4, err)
	assert.True(t, apierrors.IsInvalid(failures["east"]), failures["east"])
	assert.ErrorContains(t, failures["east"], `cluster "east": applying v1 ConfigMap `+r.fleet.Namespace+"/Not_Valid: ")
	assert.ErrorIs(t, failures["west"], context.DeadlineExceeded)
	assert.EqualError(t, failures["north"], `cluster "north": no such cluster`)
	assert.ErrorIs(t, failures["north"], multicluster.ErrClusterNotFound)
	assert.ErrorContains(t, failures[""], "an output names no cluster")
	assert.EqualError(t, collected.Errors(), err.Error())
	assert.Equal(t, []string{"a=1"}, r.values(r.east))
	assert.Equal(t, []string{"old=0"}, r.values(r.west))

	r.west.Heal()
	r.await(func(c *assert.CollectT) {
		_, err := r.output(r.configMap("west", "a", "2")).ApplyMultiCluster(r.ctx, applier, noInput())
		assert.NoError(c, err)
	})
	assert.Equal(t, []string{"a=2"}, r.values(r.west))
}

func TestClusterScopedKindsAndKindsThatAreNotServed(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	apply := func(gadgetCluster string) (skoutput.Report, error) {
		builder := skoutput.NewBuilder("test", sets.KindOf[*rbacv1.ClusterRole](rbacv1.SchemeGroupVersion), sets.KindOf[*testv1.Gadget](testv1.SchemeGroupVersion))
		skoutput.Get[*rbacv1.ClusterRole](builder).Insert(&rbacv1.ClusterRole{ObjectMeta: r.meta("west", "role-"+r.fleet.Namespace)})
		skoutput.Get[*testv1.Gadget](builder).Insert(&testv1.Gadget{ObjectMeta: r.meta(gadgetCluster, "a")})
		snap, err := builder.Build(r.owner())
		r.must(err)
		return snap.ApplyMultiCluster(r.ctx, applier, noInput())
	}
	_, err := apply("east")
	r.must(err)
	report, err := apply("west")
	require.ErrorContains(t, err, `cluster "west": listing test.skein.dev/v1 Gadget: `)
	assert.Equal(t, skoutput.Report{"east": {Pruned: 1}, "west": {Unchanged: 1}}, report)
}

func TestApplyNeedsToKnowItsInputs(t *testing.T) {
	r := newRig(t)
	_, err := r.output(r.configMap("", "a", "1")).ApplyLocalCluster(r.ctx, skoutput.NewLocalApplier(r.fleet.Hub.Client()), skoutput.OutputOpts{})
	require.ErrorContains(t, err, "option Inputs is required")
	_, err = r.output().ApplyLocalCluster(r.ctx, skoutput.NewApplier(r.clients), noInput())
	require.ErrorContains(t, err, "the applier is a fleet's")
	assert.Empty(t, r.values(r.fleet.Hub))
}

// deadWebhook never answers an apply of the ConfigMap "a".
type deadWebhook struct {
	client.Client
	patience *time.Duration
}

func (d deadWebhook) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	if named, ok := obj.(client.Object); !ok || named.GetName() != "a" {
		return d.Client.Apply(ctx, obj, opts...)
	}
	deadline, _ := ctx.Deadline()
	*d.patience = time.Until(deadline)
	<-ctx.Done()
	return ctx.Err()
}

func TestWriteThatHangsStarvesNoOtherAndSoonCostsLittle(t *testing.T) {
	r := newRig(t)
	hub, opts := r.fleet.Hub, noInput()
	opts.Timeout, opts.Workers = 6*time.Second, 1
	var patience time.Duration
	applier := skoutput.NewLocalApplier(deadWebhook{hub.Client(), &patience})
	r.apply(applier, r.configMap("", "old", "0"))
	snap := r.output(r.configMap("", "a", "1"), r.configMap("", "b", "1"), r.web("", 80))

	r.await(func(c *assert.CollectT) {
		_, err := snap.ApplyLocalCluster(r.ctx, applier, opts)
		require.ErrorIs(c, err, context.DeadlineExceeded)
		assert.Equal(c, []string{"b=1"}, r.values(hub))
		assert.LessOrEqual(c, patience, opts.Timeout/10)
	})
	get(r, hub, "web", &corev1.Service{})
}
