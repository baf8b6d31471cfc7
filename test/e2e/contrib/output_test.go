package contrib_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	return skoutput.OutputOpts{Inputs: []skoutput.Input{skoutput.NoInput{}}, Timeout: time.Minute, PendingAfter: time.Hour}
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
	assert.Contains(t, stored.Annotations, "skein.dev/applied-fields")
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
	secret := &corev1.Secret{ObjectMeta: r.meta("east", "s"), StringData: map[string]string{"password": "hunter2"}, Data: map[string][]byte{"empty": nil}}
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
	assert.Len(t, get(r, r.east, "s", &corev1.Secret{}).Data, 2)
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
	afterARestart := func(wanted *corev1.Secret) *corev1.Secret {
		r.awaitCached(r.east, "s", &corev1.Secret{})
		r.apply(skoutput.NewApplier(r.clients), wanted)
		return get(r, r.east, "s", &corev1.Secret{})
	}
	wanted := secret("a", "b")
	delete(wanted.StringData, "b")
	assert.Equal(t, map[string][]byte{"a": []byte("x"), "theirs": []byte("x")}, afterARestart(wanted).Data)

	// The new finalizer is there already, as someone else's, and the list keeps its length.
	shared = get(r, r.east, "s", &corev1.Secret{})
	shared.Finalizers = append(shared.Finalizers, "example.com/theirs")
	r.must(r.east.Client().Update(r.ctx, shared))
	wanted.Finalizers[1] = "example.com/theirs"
	assert.Equal(t, wanted.Finalizers, afterARestart(wanted).Finalizers)
}

func TestEditsAndDeletionsByOthersAreUndone(t *testing.T) {
	r := running(t)
	applier, web := skoutput.NewApplier(r.clients), r.web("east", 80)
	r.apply(applier, web)
	for name, edit := range map[string]func(*corev1.Service){
		"a value":                  func(s *corev1.Service) { s.Spec.Selector["app"] = "other" },
		"a key in a whole map":     func(s *corev1.Service) { s.Spec.Selector["more"] = "x" },
		"the key of a list's item": func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 },
	} {
		edited := get(r, r.east, "web", &corev1.Service{})
		edit(edited)
		r.must(r.east.Client().Update(r.ctx, edited))
		r.awaitCached(r.east, "web", &corev1.Service{})
		r.apply(applier, web)
		stored := get(r, r.east, "web", &corev1.Service{})
		assert.Equal(t, web.Spec.Selector, stored.Spec.Selector, name)
		require.Len(t, stored.Spec.Ports, 1, name)
		assert.EqualValues(t, 80, stored.Spec.Ports[0].Port, name)
	}

	other := r.web("east", 8080)
	other.Spec.Ports[0].Name = "other"
	r.apply(applier, other)
	assert.Len(t, get(r, r.east, "web", &corev1.Service{}).Spec.Ports, 1, "a port that was put back still goes when it is left out")

	r.apply(applier, web)
	r.must(r.east.Client().Delete(r.ctx, web.DeepCopy()))
	r.await(func(c *assert.CollectT) { assert.Equal(c, 1, r.apply(applier, web)["east"].Written) })

	edited := get(r, r.east, "web", &corev1.Service{})
	edited.Spec.Selector["app"] = "other"
	r.must(r.east.Client().Update(r.ctx, edited))
	r.awaitCached(r.east, "web", &corev1.Service{})
	assert.Equal(t, 1, r.apply(skoutput.NewApplier(r.clients), web)["east"].Written, "an edit made while the program was down")

	released := get(r, r.east, "web", &corev1.Service{})
	released.Labels["owner"] = "other"
	r.must(r.east.Client().Update(r.ctx, released))
	r.awaitCached(r.east, "web", &corev1.Service{})
	_, err := r.output(web).ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorIs(t, err, skoutput.ErrNotOwned)
}

func TestDeploymentIsQuietAndShedsDefaultsThatNoLongerFit(t *testing.T) {
	r := running(t)
	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{ObjectMeta: r.meta("east", "web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "web", Image: "web"}},
			Volumes:    []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		}},
	}}
	// Each apply is a new applier's, as after a restart.
	apply := func() (skoutput.Counts, error) {
		builder := skoutput.NewBuilder("test", sets.KindOf[*appsv1.Deployment](appsv1.SchemeGroupVersion))
		skoutput.Get[*appsv1.Deployment](builder).Insert(web)
		snap, err := builder.Build(r.owner())
		r.must(err)
		report, err := snap.ApplyMultiCluster(r.ctx, skoutput.NewApplier(r.clients), noInput())
		r.awaitCached(r.east, "web", &appsv1.Deployment{})
		return report["east"], err
	}
	gives := func(want skoutput.Counts) *appsv1.Deployment {
		t.Helper()
		counts, err := apply()
		r.must(err)
		assert.Equal(t, want, counts)
		return get(r, r.east, "web", &appsv1.Deployment{})
	}
	require.NotNil(t, gives(skoutput.Counts{Written: 1}).Spec.Strategy.RollingUpdate)
	gives(skoutput.Counts{Unchanged: 1})

	web.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	edited := gives(skoutput.Counts{Written: 1})
	assert.Equal(t, web.Spec.Strategy, edited.Spec.Strategy)

	edited.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}
	r.must(r.east.Client().Update(r.ctx, edited))
	r.awaitCached(r.east, "web", &appsv1.Deployment{})
	before := gives(skoutput.Counts{Written: 1})
	assert.Equal(t, web.Spec.Template.Spec.Volumes, before.Spec.Template.Spec.Volumes)

	web.Spec.Template.Spec.Volumes = append(web.Spec.Template.Spec.Volumes, corev1.Volume{Name: "both", VolumeSource: edited.Spec.Template.Spec.Volumes[0].VolumeSource})
	web.Spec.Template.Spec.Volumes[1].EmptyDir = &corev1.EmptyDirVolumeSource{}
	_, err := apply()
	require.ErrorContains(t, err, "more than 1 volume type")
	assert.Equal(t, before, get(r, r.east, "web", &appsv1.Deployment{}), "an output that is wrong by itself changes nothing")
}

// frozen writes to a real server, and reads Go types from a cache that has stopped.
type frozen struct {
	client.Client
	cache client.Reader
}

func (f frozen) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if _, uncached := obj.(runtime.Unstructured); uncached {
		return f.Client.Get(ctx, key, obj, opts...)
	}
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
type deadWebhook struct{ client.Client }

func (d deadWebhook) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	if named, ok := obj.(client.Object); !ok || named.GetName() != "a" {
		return d.Client.Apply(ctx, obj, opts...)
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestWriteThatHangsStarvesNoOtherAndSoonCostsLittle(t *testing.T) {
	r := newRig(t)
	hub, opts := r.fleet.Hub, noInput()
	applier := skoutput.NewLocalApplier(deadWebhook{hub.Client()})
	r.apply(applier, r.configMap("", "old", "0"))
	opts.Timeout, opts.Workers = 3*time.Second, 1
	snap := r.output(r.configMap("", "a", "1"), r.configMap("", "b", "1"), r.configMap("", "c", "1"), r.web("", 80))

	_, err := snap.ApplyLocalCluster(r.ctx, applier, opts)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "no answer within 3s")
	assert.Equal(t, []string{"old=0"}, r.values(hub), "nothing goes while its successor may be untried")
	r.await(func(c *assert.CollectT) {
		_, err := snap.ApplyLocalCluster(r.ctx, applier, opts)
		require.ErrorContains(c, err, "no answer within 300ms")
		assert.Equal(c, []string{"b=1", "c=1"}, r.values(hub))
		assert.NoError(c, hub.Client().Get(r.ctx, r.key("web"), &corev1.Service{}))
	})
}
