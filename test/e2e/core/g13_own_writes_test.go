package core_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// lagging is a rig whose member east is behind a proxy that delays what its watches send, and counts its other reads.
type lagging struct {
	*rig
	east  client.Client
	cache client.Reader
	reads atomic.Int64
	// earlyReads are the reads that no slowness can explain, since they came less than watchGrace after firstWrite.
	earlyReads atomic.Int64
	// firstWrite is when the first write since the last requireCurrent was answered.
	firstWrite atomic.Pointer[time.Time]
	// held is locked to keep the watches silent.
	held sync.RWMutex
}

const (
	// watchLag is long enough for a read to come before the event.
	watchLag = 50 * time.Millisecond
	// watchGrace is how long after a write a read waits for its event, before it asks the server.
	watchGrace = time.Second
)

// rarelyRenewing leaves no cause for the cache to read from the server but a write.
func rarelyRenewing(s *setup) {
	rarelyProbing(s)
	s.watcher.WatchTimeout = time.Hour
}

func newLagging(r *rig) *lagging {
	r.t.Helper()
	l := &lagging{rig: r}
	config := r.east.ProxyConfig()
	upstream, err := rest.TransportFor(config)
	r.must(err)
	r.register(r.key("east"), r.impostor((&httputil.ReverseProxy{
		Transport: upstream, FlushInterval: -1,
		Rewrite: func(req *httputil.ProxyRequest) {
			req.SetURL(&url.URL{Scheme: "https", Host: hostOf(config)})
			req.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(resp *http.Response) error {
			switch req := resp.Request; {
			case req.URL.Query().Has("watch"):
				resp.Body = laggingBody{resp.Body, &l.held}
			case req.Method != http.MethodGet:
				l.firstWrite.CompareAndSwap(nil, new(time.Now()))
			case strings.Contains(req.URL.Path, "/namespaces"):
				l.reads.Add(1)
				if wrote := l.firstWrite.Load(); wrote == nil || time.Since(*wrote) < watchGrace {
					l.earlyReads.Add(1)
				}
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP))
	r.start()
	r.awaitSynced("east")
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	l.east, l.cache = r.client("east"), mgr.GetCache()
	return l
}

type laggingBody struct {
	io.ReadCloser
	held *sync.RWMutex
}

func (b laggingBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	time.Sleep(watchLag)
	b.held.RLock()
	defer b.held.RUnlock()
	return n, err
}

// hold keeps the watches silent until the test ends, or the result is called.
func (l *lagging) hold() (release func()) {
	l.held.Lock()
	release = sync.OnceFunc(l.held.Unlock)
	l.t.Cleanup(release)
	return release
}

// requireCurrent checks that each form of the cache has the object as the server has it, or lacks it if want is false.
func (l *lagging) requireCurrent(like client.Object, want bool) {
	l.t.Helper()
	gvk, err := l.east.GroupVersionKindFor(like)
	l.must(err)
	forms := []client.Object{&unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}}
	if typed, err := l.east.Scheme().New(gvk); err == nil {
		obj, ok := typed.(client.Object)
		require.True(l.t, ok)
		forms = append(forms, obj)
	}
	// They are read at once, or the wait of the first would let the others catch up.
	errs := make([]error, len(forms))
	var reads sync.WaitGroup
	for n, form := range forms {
		form.GetObjectKind().SetGroupVersionKind(gvk)
		reads.Go(func() { errs[n] = l.cache.Get(l.ctx, client.ObjectKeyFromObject(like), form) })
	}
	reads.Wait()
	l.firstWrite.Store(nil)
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(gvk)
	if want {
		l.must(l.rig.east.Client().Get(l.ctx, client.ObjectKeyFromObject(like), live))
	}
	for n, form := range forms {
		require.NoError(l.t, client.IgnoreNotFound(errs[n]))
		require.Equal(l.t, live.ResourceVersion, form.GetResourceVersion(), "%T of %s", form, like.GetName())
	}
}

// cacheAllForms starts the informers of like's kind, and counts reads from then on.
func (l *lagging) cacheAllForms(like client.Object) {
	l.t.Helper()
	l.requireCurrent(like, false)
	l.earlyReads.Store(0)
}

func (l *lagging) names(opts ...client.ListOption) (names []string) {
	l.t.Helper()
	var list corev1.ConfigMapList
	l.must(l.east.List(l.ctx, &list, opts...))
	for _, obj := range list.Items {
		names = append(names, obj.Name)
	}
	return names
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func byValue(s *setup) {
	s.watcher.Cache.Indexes = []multicluster.Index{multicluster.NewIndex(&corev1.ConfigMap{}, "value", func(obj configMap) []string { return []string{obj.Data["value"]} })}
}

// writeConfigMaps makes each kind of write, and checks the next reads.
func (l *lagging) writeConfigMaps() {
	l.t.Helper()
	obj := &corev1.ConfigMap{ObjectMeta: l.meta(""), Data: map[string]string{"value": "1"}}
	obj.GenerateName = "generated-"
	l.must(l.east.Create(l.ctx, obj))
	l.requireCurrent(obj, true)

	obj.Data["value"] = "2"
	l.must(l.east.Update(l.ctx, obj))
	require.Equal(l.t, []string{obj.Name}, l.names(client.MatchingFields{"value": "2"}))
	require.Empty(l.t, l.names(client.MatchingFields{"value": "1"}))
	l.requireCurrent(obj, true)
	l.must(l.east.Update(l.ctx, obj))
	l.must(l.east.Delete(l.ctx, obj, client.DryRunAll))
	l.requireCurrent(obj, true)

	l.must(l.east.Patch(l.ctx, obj, mergePatch(`{"metadata":{"labels":{"a":"b"},"finalizers":["example.com/a"]}}`)))
	require.Equal(l.t, []string{obj.Name}, l.names(client.MatchingLabels{"a": "b"}))
	l.must(l.east.Delete(l.ctx, obj))
	l.requireCurrent(obj, true)
	partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: l.meta(obj.Name)}
	l.must(l.east.Patch(l.ctx, partial, mergePatch(`{"metadata":{"finalizers":null}}`)))
	l.requireCurrent(obj, false)

	applied := &corev1.ConfigMap{ObjectMeta: l.meta("applied")}
	for _, remove := range []func() error{
		func() error { return l.east.Delete(l.ctx, applied) },
		func() error { return l.east.DeleteAllOf(l.ctx, applied, client.InNamespace(applied.Namespace)) },
		func() error { return l.east.DeleteAllOf(l.ctx, partial, client.InNamespace(applied.Namespace)) },
	} {
		l.must(l.east.Apply(l.ctx, applycorev1.ConfigMap(applied.Name, applied.Namespace), client.FieldOwner("test")))
		l.requireCurrent(applied, true)
		l.must(remove())
		l.requireCurrent(applied, false)
	}
}

func TestG13ReadsShowEachWriteWithNoRequest(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t, rarelyRenewing, byValue))
	l.cacheAllForms(&corev1.ConfigMap{ObjectMeta: l.meta("none")})
	l.writeConfigMaps()

	l.install(l.rig.east, l.widgetCRD())
	l.putWidget(l.rig.east, "other")
	widget := l.widget("a")
	require.Zero(t, l.earlyReads.Load())
	l.cacheAllForms(widget)
	l.must(l.east.Apply(l.ctx, client.ApplyConfigurationFromUnstructured(widget), client.FieldOwner("test")))
	l.requireCurrent(widget, true)
	l.must(l.east.Delete(l.ctx, widget))
	l.requireCurrent(widget, false)
	require.Zero(t, l.earlyReads.Load())
}

func TestG13ReadsShowEachWriteWhileTheWatchIsSilent(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t, rarelyRenewing, byValue))
	l.cacheAllForms(&corev1.ConfigMap{ObjectMeta: l.meta("none")})
	l.hold()
	l.writeConfigMaps()

	const many = 30
	for n := range many {
		l.must(l.east.Create(l.ctx, &corev1.ConfigMap{ObjectMeta: l.meta(strconv.Itoa(n))}))
	}
	require.Empty(t, l.names(&client.ListOptions{DisableReadYourWritesConsistency: true}))
	l.reads.Store(0)
	require.Len(t, l.names(), many)
	require.EqualValues(t, 1, l.reads.Load())
}

func TestG13SubresourcesAndOtherVersions(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t, rarelyRenewing))
	running := pod(l.fleet.Namespace, 0)
	running.Spec.NodeName = "node"
	deployment := &appsv1.Deployment{ObjectMeta: l.meta("a"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: running.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: running.Labels}, Spec: running.Spec},
	}}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.fleet.Namespace + "-terminating"}}
	v2 := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: l.meta("a")}
	for _, obj := range []client.Object{running, deployment, namespace, v2} {
		l.cacheAllForms(obj)
	}
	after := func(err error, obj client.Object, exists bool) {
		t.Helper()
		l.must(err)
		l.requireCurrent(obj, exists)
	}

	after(l.east.Create(l.ctx, deployment), deployment, true)
	deployment.Status.Replicas = 1
	after(l.east.Status().Update(l.ctx, deployment), deployment, true)
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
	after(l.east.SubResource("scale").Update(l.ctx, deployment, client.WithSubResourceBody(scale)), deployment, true)
	after(l.east.Create(l.ctx, &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: l.meta("a"), Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
		MaxReplicas: 2, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "a"},
	}}), v2, true)
	after(l.east.Create(l.ctx, namespace), namespace, true)
	after(l.east.Delete(l.ctx, namespace), namespace, true)

	everyPod := client.InNamespace(running.Namespace)
	after(l.east.Create(l.ctx, running.DeepCopy()), running, true)
	after(l.east.DeleteAllOf(l.ctx, running, everyPod, client.GracePeriodSeconds(0)), running, false)
	for _, remove := range []func(grace client.GracePeriodSeconds) error{
		func(grace client.GracePeriodSeconds) error { return l.east.Delete(l.ctx, running, grace) },
		func(grace client.GracePeriodSeconds) error {
			// From here on, the replies do not tell what has become of the Pod.
			if grace == 0 {
				require.Zero(t, l.earlyReads.Load())
			}
			return l.east.DeleteAllOf(l.ctx, running, everyPod, grace)
		},
		func(grace client.GracePeriodSeconds) error {
			eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(grace))}}
			return l.east.SubResource("eviction").Create(l.ctx, running, eviction)
		},
	} {
		after(l.east.Create(l.ctx, running.DeepCopy()), running, true)
		after(remove(30), running, true)
		after(remove(0), running, false)
	}
}

func TestG13TheWatchShowsBindingsAndEvictions(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t, rarelyRenewing))
	obj := pod(l.fleet.Namespace, 0)
	obj.Spec.NodeName = ""
	l.cacheAllForms(obj)
	l.must(l.east.Create(l.ctx, obj))
	l.requireCurrent(obj, true)

	l.must(l.east.SubResource("binding").Create(l.ctx, obj, &corev1.Binding{ObjectMeta: l.meta(obj.Name), Target: corev1.ObjectReference{Name: "node"}}))
	l.requireCurrent(obj, true)
	require.LessOrEqual(t, l.earlyReads.Swap(0), int64(1), "only the cache of metadata cannot see the node")

	evict := func(options metav1.DeleteOptions) {
		t.Helper()
		l.must(l.east.SubResource("eviction").Create(l.ctx, obj, &policyv1.Eviction{DeleteOptions: &options}))
	}
	evict(metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	l.requireCurrent(obj, true)
	// The first event shows a Pod that is terminating, but not as the second eviction has left it.
	release := l.hold()
	evict(metav1.DeleteOptions{GracePeriodSeconds: new(int64(300))})
	evict(metav1.DeleteOptions{GracePeriodSeconds: new(int64(200))})
	release()
	l.requireCurrent(obj, true)
	require.Zero(t, l.earlyReads.Load())
}

func TestG13AHungServerGivesTheLastKnownState(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t, func(s *setup) {
		s.watcher.ProbeInterval, s.watcher.ProbeTimeout, s.watcher.RequestTimeout = time.Hour, 3*time.Second, time.Minute
	}))
	l.put(l.rig.east, "known", "1")
	require.Equal(t, []string{"known"}, l.names())
	l.hold()
	l.must(l.east.Create(l.ctx, &corev1.ConfigMap{ObjectMeta: l.meta("late")}))
	l.rig.east.Hang()
	defer l.rig.east.Heal()
	require.Equal(t, []string{"known"}, l.names())
}

func TestG13WritesInAndOutOfTheScope(t *testing.T) {
	t.Parallel()
	var second string
	l := newLagging(newRig(t, rarelyRenewing, func(s *setup) {
		second = s.fleet.Namespace + "-second"
		s.watcher.Cache.Scopes = []multicluster.Scope{
			{Namespaces: []string{s.fleet.Namespace, second}, Labels: labels.SelectorFromSet(labels.Set{"scope": "in"})},
			{Kind: &corev1.Secret{}, Fields: fields.OneTermEqualSelector("type", "example.com/in")},
		}
	}))
	l.namespace("second", l.rig.east)
	uncached := l.namespace("uncached", l.rig.east)
	in := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"scope": "in"}}
	}
	moved := &corev1.ConfigMap{ObjectMeta: l.meta("moved")}
	l.cacheAllForms(moved)
	l.cacheAllForms(&corev1.Secret{ObjectMeta: l.meta("none")})

	l.must(l.east.Create(l.ctx, &corev1.ConfigMap{ObjectMeta: in(second, "second")}))
	l.must(l.east.Create(l.ctx, &corev1.ConfigMap{ObjectMeta: in(uncached, "uncached")}))
	l.must(l.east.Create(l.ctx, moved))
	require.Equal(t, []string{"second"}, l.names())
	for _, scope := range []string{"in", "out", "elsewhere", "in"} {
		l.must(l.east.Patch(l.ctx, moved, mergePatch(`{"metadata":{"labels":{"scope":%q}}}`, scope)))
		l.requireCurrent(moved, scope == "in")
	}
	for _, scope := range []string{"in", "out"} {
		secret := &corev1.Secret{ObjectMeta: in(second, scope), Type: corev1.SecretType("example.com/" + scope)}
		l.must(l.east.Create(l.ctx, secret))
		l.requireCurrent(secret, scope == "in")
	}
	require.Zero(t, l.earlyReads.Load())
}

func TestG13OutageGivesTheLastKnownState(t *testing.T) {
	t.Parallel()
	l := newLagging(newRig(t))
	l.put(l.rig.east, "known", "1")
	require.Equal(t, []string{"known"}, l.names())
	release := l.hold()
	l.must(l.east.Create(l.ctx, &corev1.ConfigMap{ObjectMeta: l.meta("late")}))
	l.outage(l.rig.east, func() {
		require.Equal(t, []string{"known"}, l.names())
		require.True(t, apierrors.IsNotFound(l.east.Get(l.ctx, l.key("late"), &corev1.ConfigMap{})))
	})
	release()
	l.awaitSynced("east")
	require.ElementsMatch(t, []string{"known", "late"}, l.names())
}

func TestG13WriteAfterARestore(t *testing.T) {
	t.Parallel()
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east"}, Unjoined: true})
	hub, err := fleet.NewManager(manager.Options{})
	require.NoError(t, err)
	r := &rig{journal: &journal{t: t}, t: t, ctx: t.Context(), fleet: fleet, east: fleet.Member("east"), hub: hub}
	r.watcher, err = multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{fleet.Namespace}, ProbeInterval: time.Second})
	r.must(err)
	l := newLagging(r)

	obj := r.put(r.east, "a", "before the backup")
	backup, err := r.east.Backup(r.ctx)
	r.must(err)
	for n := range 50 {
		r.must(l.east.Patch(r.ctx, obj, mergePatch(`{"data":{"value":"lost %d"}}`, n)))
	}
	l.requireCurrent(obj, true)
	// The cache hears nothing of the restore, and has a higher version than the next write gets.
	l.hold()
	r.must(r.east.Restore(r.ctx, backup, fleettest.RestoreOptions{NoOutage: true}))
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, l.east.Patch(r.ctx, obj, mergePatch(`{"data":{"value":"after the restore"}}`)))
	})
	read := &corev1.ConfigMap{}
	r.must(l.east.Get(r.ctx, r.key("a"), read))
	require.Equal(t, "after the restore", read.Data["value"])
}

// BenchmarkWriteThenGet gives what a read waits for its event, beside a read that does not.
func BenchmarkWriteThenGet(b *testing.B) {
	ctx, fleet := b.Context(), servers.Fork(b, "east")
	require.NoError(b, fleet.Member("east").Join(ctx))
	hub, err := fleet.NewManager(manager.Options{})
	require.NoError(b, err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{fleet.Namespace}})
	require.NoError(b, err)
	run(b, hub)
	var east client.Client
	await.That(b, func(c *assert.CollectT) {
		east, err = watcher.Client("east")
		require.NoError(c, err)
	})
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "a"}}
	require.NoError(b, east.Create(ctx, obj))
	require.NoError(b, east.Get(ctx, client.ObjectKeyFromObject(obj), obj))

	for _, disabled := range []bool{false, true} {
		b.Run(fmt.Sprintf("disabled=%t", disabled), func(b *testing.B) {
			for b.Loop() {
				obj.Data = map[string]string{"value": obj.ResourceVersion}
				require.NoError(b, east.Update(ctx, obj, &client.UpdateOptions{DisableReadYourWritesConsistency: disabled}))
				require.NoError(b, east.Get(ctx, client.ObjectKeyFromObject(obj), &corev1.ConfigMap{}))
			}
		})
	}
}
