package translate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

func TestMain(m *testing.M) {
	// On two threads, the race detector can crash at the timers of a synctest bubble: https://go.dev/issue/78156.
	runtime.GOMAXPROCS(1)
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	m.Run()
}

const shop = "shop"

var members = []string{"east", "north", "west"}

// rig is a fake fleet that counts runs and writes, and can answer in a server's place.
type rig struct {
	*testing.T
	*fleettest.FakeFleet
	program     program
	translation *translate.Translation

	mu     sync.Mutex
	runs   []string
	writes []string
	// intercept may block. If it returns an error, that is the answer.
	intercept func(cluster string, req *http.Request) *apierrors.StatusError
}

type function = func(key translate.Key, run *translate.Run) error

// program declares its kinds, and returns its keys and its function.
type program func(*translate.Translation) (translate.Keys, function)

// inFleet runs test on three members that have the namespace shop.
func inFleet(t *testing.T, opts multicluster.Options, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		opts.Configure = func(cluster string, config *rest.Config) error {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observer{r, cluster, next} })
			return nil
		}
		r.FakeFleet = fleettest.Fake(t, fleettest.FakeOptions{Members: members, Watcher: opts})
		for _, name := range members {
			r.create(name, namespace(shop))
		}
		test(r)
	})
}

type observer struct {
	r       *rig
	cluster string
	next    http.RoundTripper
}

func (o observer) RoundTrip(req *http.Request) (*http.Response, error) {
	o.r.mu.Lock()
	intercept := o.r.intercept
	if req.Method != http.MethodGet {
		o.r.writes = append(o.r.writes, req.Method+" "+o.cluster+" "+path.Base(req.URL.Path))
	}
	o.r.mu.Unlock()
	if intercept != nil {
		if refusal := intercept(o.cluster, req); refusal != nil {
			status := refusal.ErrStatus
			status.APIVersion, status.Kind = "v1", "Status"
			body, err := json.Marshal(status)
			return &http.Response{
				StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)), Request: req,
			}, err
		}
	}
	return o.next.RoundTrip(req)
}

func (r *rig) setIntercept(intercept func(cluster string, req *http.Request) *apierrors.StatusError) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// forbid refuses a cluster's requests whose path has the text.
func (r *rig) forbid(cluster, text string) {
	r.setIntercept(func(to string, req *http.Request) *apierrors.StatusError {
		if to == cluster && strings.Contains(req.URL.Path, text) {
			return apierrors.NewForbidden(corev1.Resource("any"), "", io.EOF)
		}
		return nil
	})
}

// begin does not wait for the program.
func (r *rig) begin(p program) {
	r.Helper()
	r.program, r.translation = p, translate.New("test", r.Watcher, translate.Options{})
	keys, each := p(r.translation)
	require.NoError(r, r.translation.Each(r.Context(), keys, func(_ context.Context, key translate.Key, run *translate.Run) error {
		r.mu.Lock()
		r.runs = append(r.runs, key.Name)
		r.mu.Unlock()
		return each(key, run)
	}))
}

func (r *rig) start(p program) {
	r.Helper()
	r.begin(p)
	r.settle()
	r.take()
}

// restart calls meanwhile while the program is down. It returns the writes of the new one.
func (r *rig) restart(meanwhile func()) []string {
	r.Helper()
	r.StopWatcher()
	meanwhile()
	r.take()
	r.StartWatcher()
	r.begin(r.program)
	r.settle()
	_, writes := r.take()
	return writes
}

// settle passes every backoff.
func (*rig) settle() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

// take returns the runs and the writes since the last call, sorted. It lets no time pass.
func (r *rig) take() (runs, writes []string) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	runs, writes, r.runs, r.writes = r.runs, r.writes, nil, nil
	slices.Sort(runs)
	slices.Sort(writes)
	return runs, writes
}

func (r *rig) create(cluster string, objects ...client.Object) {
	r.Helper()
	for _, obj := range objects {
		require.NoError(r, r.Member(cluster).Client().Create(r.Context(), obj))
	}
}

func (r *rig) delete(cluster string, obj client.Object) {
	r.Helper()
	require.NoError(r, r.Member(cluster).Client().Delete(r.Context(), obj))
}

func (r *rig) patch(cluster string, obj client.Object, patch string) {
	r.Helper()
	require.NoError(r, r.Member(cluster).Client().Patch(r.Context(), obj, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func get[T client.Object](r *rig, cluster string, obj T) T {
	r.Helper()
	synctest.Wait()
	require.NoError(r, r.Member(cluster).Client().Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

// values returns the value of each ConfigMap on a cluster, by name.
func (r *rig) values(cluster string) map[string]string {
	r.Helper()
	synctest.Wait()
	var list corev1.ConfigMapList
	require.NoError(r, r.Member(cluster).Client().List(r.Context(), &list))
	values := map[string]string{}
	for _, each := range list.Items {
		values[each.Name] = each.Data["value"]
	}
	return values
}

func (r *rig) gauge(name string) float64 {
	r.Helper()
	synctest.Wait()
	families, err := ctrlmetrics.Registry.Gather()
	require.NoError(r, err)
	for _, family := range families {
		if family.GetName() == "skein_translation_"+name {
			require.Len(r, family.GetMetric(), 1)
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	require.Fail(r, "there is no such series", name)
	return 0
}

func (r *rig) condition(cluster, name, kind string) metav1.Condition {
	r.Helper()
	if found := meta.FindStatusCondition(get(r, cluster, service(name)).Status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: shop, Name: name} }

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func service(name string) *corev1.Service { return &corev1.Service{ObjectMeta: named(name)} }

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"value": value}}
}

func slice(name, of string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{ObjectMeta: named(name), AddressType: discoveryv1.AddressTypeIPv4}
	s.Labels = map[string]string{discoveryv1.LabelServiceName: of}
	return s
}

func serviceOf(s *discoveryv1.EndpointSlice) []translate.Key {
	return []translate.Key{{Namespace: s.Namespace, Name: s.Labels[discoveryv1.LabelServiceName]}}
}

// mesh is a small control plane. Each cluster with a Service's namespace gets the ConfigMap NAME, which lists the clusters that have the Service,
// and NAME.CLUSTER, which lists that cluster's EndpointSlices. Each Service's condition Shared has the same list as the first.
func mesh(t *translate.Translation) (translate.Keys, function) {
	services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
	namespaces := translate.Watch[*corev1.Namespace](t, translate.InputOptions{})
	endpoints := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{}).Index(serviceOf)
	configMaps := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
	return services.Keys(), func(key translate.Key, run *translate.Run) error {
		var sources []string
		parts := map[string][]string{}
		for cluster := range services.Named(run, key) {
			sources = append(sources, cluster)
			for _, s := range endpoints.List(run, cluster, key) {
				parts[cluster] = append(parts[cluster], s.Name)
			}
		}
		for target := range namespaces.Named(run, translate.Key{Name: key.Namespace}) {
			add := func(name string, values []string, from ...string) {
				made := configMap(name, strings.Join(values, ","))
				made.Namespace = key.Namespace
				configMaps.Add(run, target, made, translate.From(from...))
			}
			add(key.Name, sources, sources...)
			for _, cluster := range sources {
				add(key.Name+"."+cluster, parts[cluster], cluster)
			}
		}
		for cluster, s := range services.Named(run, key) {
			meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: "Shared", Status: metav1.ConditionTrue, Reason: "Found", Message: strings.Join(sources, ",")})
			services.SetStatus(run, cluster, s)
		}
		return nil
	}
}

// perService calls each for every Service's name.
func perService(each func(key translate.Key, run *translate.Run, services *translate.Input[*corev1.Service], out *translate.Output[*corev1.ConfigMap]) error) program {
	return func(t *translate.Translation) (translate.Keys, function) {
		services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
		out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
		return services.Keys(), func(key translate.Key, run *translate.Run) error { return each(key, run, services, out) }
	}
}

type (
	services   = *translate.Input[*corev1.Service]
	configMaps = *translate.Output[*corev1.ConfigMap]
	values     = map[string]string
)
