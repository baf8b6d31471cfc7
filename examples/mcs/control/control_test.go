package control_test

import (
	"errors"
	goruntime "runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/examples/mcs/control"
	"github.com/skein/skein/pkg/fleettest"
)

func TestMain(m *testing.M) {
	// On two threads, the race detector can crash at the timers of a synctest bubble: https://go.dev/issue/78156.
	goruntime.GOMAXPROCS(1)
	m.Run()
}

var web = metav1.ObjectMeta{Namespace: "shop", Name: "web"}

// fleet has the members east and west, which have the namespace shop, and north, which lacks it.
type fleet struct {
	*fleettest.FakeFleet
	t *testing.T
}

func withFleet(t *testing.T, test func(t *testing.T, f fleet)) {
	synctest.Test(t, func(t *testing.T) {
		scheme := runtime.NewScheme()
		require.NoError(t, errors.Join(builtin.AddToScheme(scheme), mcs.Install(scheme)))
		f := fleet{fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east", "west", "north"}, Scheme: scheme}), t}
		f.startController()
		f.create("east", shop())
		f.create("west", shop())
		test(t, f)
	})
}

func shop() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: web.Namespace}}
}

func (f fleet) startController() {
	_, err := control.Add(f.t.Context(), f.Watcher)
	require.NoError(f.t, err)
	f.settle()
}

// settle takes no real time. It passes the retries, and makes the next object younger than the last.
func (f fleet) settle() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

func (f fleet) create(cluster string, objects ...client.Object) {
	for _, obj := range objects {
		require.NoError(f.t, f.Member(cluster).Client().Create(f.t.Context(), obj))
	}
	f.settle()
}

func (f fleet) update(cluster string, obj client.Object) {
	require.NoError(f.t, f.Member(cluster).Client().Update(f.t.Context(), obj))
	f.settle()
}

func (f fleet) unexport(cluster string) {
	require.NoError(f.t, f.Member(cluster).Client().Delete(f.t.Context(), &mcs.ServiceExport{ObjectMeta: web}))
	f.settle()
}

// export gives the cluster the Service web, exported, with one endpoint.
func (f fleet) export(cluster, address string, spec corev1.ServiceSpec) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: web.Namespace, Name: "web-1", Labels: map[string]string{discoveryv1.LabelServiceName: web.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}, NodeName: new("node")}},
	}
	f.create(cluster, &corev1.Service{ObjectMeta: web, Spec: spec}, slice, &mcs.ServiceExport{ObjectMeta: web})
	return slice
}

// imported returns nil if the cluster has no import.
func (f fleet) imported(cluster string) *mcs.ServiceImport {
	imported := &mcs.ServiceImport{ObjectMeta: web}
	err := f.Member(cluster).Client().Get(f.t.Context(), client.ObjectKeyFromObject(imported), imported)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(f.t, err)
	return imported
}

func (f fleet) derived(cluster string) []corev1.Service {
	var list corev1.ServiceList
	require.NoError(f.t, f.Member(cluster).Client().List(f.t.Context(), &list, client.MatchingLabels{mcs.LabelServiceName: web.Name}))
	return list.Items
}

// slices returns the imported ones, by their source.
func (f fleet) slices(cluster string) map[string]discoveryv1.EndpointSlice {
	var list discoveryv1.EndpointSliceList
	require.NoError(f.t, f.Member(cluster).Client().List(f.t.Context(), &list, client.MatchingLabels{discoveryv1.LabelManagedBy: control.ManagedBy}))
	bySource := map[string]discoveryv1.EndpointSlice{}
	for _, slice := range list.Items {
		bySource[slice.Labels[mcs.LabelSourceCluster]] = slice
	}
	return bySource
}

func (f fleet) conditions(cluster string) (conditions []string) {
	export := &mcs.ServiceExport{ObjectMeta: web}
	require.NoError(f.t, f.Member(cluster).Client().Get(f.t.Context(), client.ObjectKeyFromObject(export), export))
	for _, c := range export.Status.Conditions {
		conditions = append(conditions, c.Type+"="+string(c.Status)+" "+c.Reason)
	}
	return conditions
}

func port(name string, number int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: number, Protocol: corev1.ProtocolTCP}
}

func ports(ports ...corev1.ServicePort) corev1.ServiceSpec { return corev1.ServiceSpec{Ports: ports} }

func TestImportLastsUntilTheLastExportHasGone(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		f.export("west", "10.2.0.1", ports(port("http", 80)))
		assert.Equal(t, []string{"Valid=True Valid", "Conflict=False NoConflicts", "Ready=True Exported"}, f.conditions("east"))
		assert.Equal(t, mcs.ServiceImportStatus{
			EndpointSliceObjects: mcs.EndpointSliceObjectsPresent, Clusters: []mcs.ClusterStatus{{Cluster: "east"}, {Cluster: "west"}},
		}, f.imported("west").Status)
		assert.Len(t, f.slices("west"), 2)

		f.unexport("east")
		assert.Equal(t, []mcs.ClusterStatus{{Cluster: "west"}}, f.imported("east").Status.Clusters)
		assert.NotContains(t, f.slices("west"), "east")

		f.unexport("west")
		for _, cluster := range []string{"east", "west"} {
			assert.Nil(t, f.imported(cluster))
			assert.Empty(t, f.derived(cluster))
			assert.Empty(t, f.slices(cluster))
		}
	})
}

func TestClusterImportsOnceItHasTheNamespace(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		assert.Nil(t, f.imported("north"))
		f.create("north", shop())
		assert.NotNil(t, f.imported("north"))
		assert.Contains(t, f.slices("north"), "east")
	})
}

func TestInvalidExportImportsNothing(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.create("east", &mcs.ServiceExport{ObjectMeta: web})
		assert.Equal(t, []string{"Valid=False NoService"}, f.conditions("east"))

		service := &corev1.Service{ObjectMeta: web, Spec: ports(port("http", 80))}
		f.create("east", service)
		assert.NotNil(t, f.imported("west"))

		service.Spec.Type = corev1.ServiceTypeExternalName
		f.update("east", service)
		assert.Equal(t, []string{"Valid=False InvalidServiceType"}, f.conditions("east"))
		assert.Nil(t, f.imported("west"))
	})
}

func TestImportHasTheIPsOfItsOwnCluster(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		for cluster, ip := range map[string]string{"east": "10.96.0.1", "west": "10.97.0.1"} {
			// A fake cluster allocates nothing.
			derived := f.derived(cluster)[0]
			derived.Spec.ClusterIP, derived.Spec.ClusterIPs, derived.Spec.IPFamilies = ip, []string{ip}, []corev1.IPFamily{corev1.IPv4Protocol}
			f.update(cluster, &derived)
			assert.Equal(t, []string{ip}, f.imported(cluster).Spec.IPs)
			assert.Equal(t, derived.Spec.IPFamilies, f.imported(cluster).Spec.IPFamilies)
			assert.Equal(t, derived.Name, f.slices(cluster)["east"].Labels[discoveryv1.LabelServiceName])
		}

		before := f.imported("west")
		f.StartWatcher()
		f.startController()
		assert.Equal(t, before, f.imported("west"), "a restart writes nothing")
	})
}

func TestEachClusterChoosesTheFamiliesOfADualStackImport(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		spec := ports(port("http", 80))
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
		f.export("east", "10.1.0.1", spec)
		derived := f.derived("west")[0]
		assert.Equal(t, new(corev1.IPFamilyPolicyPreferDualStack), derived.Spec.IPFamilyPolicy)
		assert.Empty(t, derived.Spec.IPFamilies)

		// Someone else's Service has the derived one's name, so the import gets no IP.
		f.create("north", &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: derived.Name}}, shop())
		assert.Empty(t, f.imported("north").Spec.IPFamilies)
	})
}

func TestLongestNamesGiveValidOnes(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		long := metav1.ObjectMeta{Namespace: web.Namespace, Name: strings.Repeat("a", 63)}
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: strings.Repeat("b", 253), Labels: map[string]string{discoveryv1.LabelServiceName: long.Name}},
		}
		f.create("east", &corev1.Service{ObjectMeta: long}, slice, &mcs.ServiceExport{ObjectMeta: long})
		assert.Empty(t, validation.IsDNS1035Label(f.slices("west")["east"].Labels[discoveryv1.LabelServiceName]))
	})
}

func TestExportThatIsDeletedDuringAnOutageGoesAfterIt(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		f.Member("east").Cut()
		f.unexport("east")
		assert.NotNil(t, f.imported("west"))
		f.StartWatcher()
		f.startController()
		assert.NotNil(t, f.imported("west"))

		f.Member("east").Heal()
		f.settle()
		for _, cluster := range []string{"east", "west"} {
			assert.Nil(t, f.imported(cluster))
			assert.Empty(t, f.derived(cluster))
			assert.Empty(t, f.slices(cluster))
		}
	})
}

func TestOnlyLocalEndpointsNameTheirNode(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		slice := f.export("east", "10.1.0.1", ports(port("http", 80)))
		slice.Endpoints[0].Addresses = []string{"10.1.0.2"}
		f.update("east", slice)
		assert.Equal(t, slice.Endpoints, f.slices("east")["east"].Endpoints)
		assert.Equal(t, []discoveryv1.Endpoint{{Addresses: []string{"10.1.0.2"}}}, f.slices("west")["east"].Endpoints)
	})
}

func TestOldestExportWinsAConflict(t *testing.T) {
	http, grpc := port("http", 80), port("grpc", 90)
	const portConflict = "Conflict=True PortConflict"
	for name, c := range map[string]struct {
		older, younger corev1.ServiceSpec
		ports          []int32
		conflict       string
	}{
		"ports in another order": {ports(http, grpc), ports(grpc, http), []int32{90, 80}, "Conflict=False NoConflicts"},
		"different ports":        {ports(http), ports(grpc), []int32{80, 90}, portConflict},
		"one name, two numbers":  {ports(http), ports(port("http", 81)), []int32{80}, portConflict},
		"one number, two names":  {ports(http), ports(port("www", 80)), []int32{80}, portConflict},
		"a port with no name":    {ports(port("", 70)), ports(http), []int32{70}, portConflict},
		"type and affinity": {
			ports(http), corev1.ServiceSpec{Ports: []corev1.ServicePort{http}, ClusterIP: corev1.ClusterIPNone, SessionAffinity: corev1.ServiceAffinityClientIP},
			[]int32{80}, "Conflict=True SessionAffinityConflict,TypeConflict",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f fleet) {
				f.export("west", "10.2.0.1", c.older)
				f.export("east", "10.1.0.1", c.younger)
				assert.Contains(t, f.conditions("east"), c.conflict)
				assert.Contains(t, f.conditions("west"), c.conflict)
				spec := f.imported("east").Spec
				assert.Equal(t, mcs.ClusterSetIP, spec.Type)
				assert.Empty(t, spec.SessionAffinity)
				var numbers []int32
				for _, port := range spec.Ports {
					numbers = append(numbers, port.Port)
				}
				assert.Equal(t, c.ports, numbers)
			})
		})
	}
}

func TestRefusedImportShowsOnTheExport(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		theirs := &mcs.ServiceImport{ObjectMeta: web, Spec: mcs.ServiceImportSpec{Type: mcs.Headless}}
		f.create("west", theirs)
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		assert.Contains(t, f.conditions("east"), "Ready=False Failed")
		assert.Equal(t, mcs.Headless, f.imported("west").Spec.Type)
		assert.NotNil(t, f.imported("east"))

		require.NoError(t, f.Member("west").Client().Delete(t.Context(), theirs))
		f.settle()
		assert.Contains(t, f.conditions("east"), "Ready=True Exported")
	})
}

func TestUnreadClusterKeepsItsShareAcrossARestart(t *testing.T) {
	withFleet(t, func(t *testing.T, f fleet) {
		f.export("east", "10.1.0.1", ports(port("http", 80)))
		slice := f.export("west", "10.2.0.1", ports(port("grpc", 90)))
		f.Member("east").Cut()
		f.StartWatcher()
		f.startController()

		slice.Endpoints[0].Addresses = []string{"10.2.0.2"}
		f.update("west", slice)
		assert.Len(t, f.imported("west").Spec.Ports, 2)
		assert.Contains(t, f.slices("west"), "east")
		assert.Equal(t, slice.Endpoints, f.slices("west")["west"].Endpoints, "the other clusters' endpoints are still followed")

		f.Member("east").Leave()
		f.settle()
		assert.Len(t, f.imported("west").Spec.Ports, 1)
		assert.NotContains(t, f.slices("west"), "east")
	})
}
