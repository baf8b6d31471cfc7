package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/mcs-api/config/crd"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/translate/desired"
	"github.com/skein/skein/test/bench/translate/subject"
)

const (
	namespacesPerCluster = 10
	endpointsPerService  = 3
	writers              = 16
)

type member struct {
	*fleettest.Cluster
	client client.WithWatch
}

// fleet has the inputs. Service n is exported by member n modulo their number, and its namespace is on that member and the next ones.
type fleet struct {
	members   []member
	importers int
	// setup reaches the members through their proxies, which can hang.
	setup    subject.Setup
	services []*service
	lastIP   netip.Addr
}

type service struct {
	// importers begin with the exporter.
	importers []member
	service   *corev1.Service
	slices    map[desired.Copy]*discoveryv1.EndpointSlice
	exported  bool
}

func newFleet(ctx context.Context, clusters []*fleettest.Cluster, importers int) (*fleet, error) {
	scheme, err := desired.Scheme()
	var exports, imports apiextensionsv1.CustomResourceDefinition
	if err := errors.Join(err, yaml.Unmarshal(crd.ServiceExportCRD, &exports), yaml.Unmarshal(crd.ServiceImportCRD, &imports)); err != nil {
		return nil, err
	}
	f := &fleet{importers: importers, setup: subject.Setup{}, lastIP: netip.MustParseAddr("10.0.0.0")}
	for _, cluster := range clusters {
		installErr := cluster.InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{&exports, &imports}})
		c, clientErr := client.NewWithWatch(cluster.Config(), client.Options{Scheme: scheme})
		file, fileErr := kubeconfig.FromRESTConfig(cluster.Name, cluster.ProxyConfig())
		if err := errors.Join(installErr, clientErr, fileErr); err != nil {
			return nil, err
		}
		if f.setup[cluster.Name], err = clientcmd.Write(*file); err != nil {
			return nil, err
		}
		f.members = append(f.members, member{cluster, c})
	}
	for n := range namespacesPerCluster * len(f.members) {
		for _, m := range f.importersOf(n) {
			if err := m.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespaceOf(n)}}); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

func (f *fleet) namespaceOf(n int) string {
	return fmt.Sprintf("team-%d", n%(namespacesPerCluster*len(f.members)))
}

func (f *fleet) importersOf(n int) (importers []member) {
	for offset := range f.importers {
		importers = append(importers, f.members[(n+offset)%len(f.members)])
	}
	return importers
}

func (f *fleet) nextIP() string {
	f.lastIP = f.lastIP.Next()
	return f.lastIP.String()
}

// grow adds exported Services until there are that many.
func (f *fleet) grow(ctx context.Context, to size) error {
	first := len(f.services)
	for n := first; n < int(to); n++ {
		f.services = append(f.services, f.newService(n))
	}
	return harness.InParallel(ctx, writers, int(to)-first, func(ctx context.Context, n int) error {
		s := f.services[first+n]
		c := s.importers[0].client
		return errors.Join(c.Create(ctx, s.service), c.Create(ctx, s.slices[desired.ForSkein]), c.Create(ctx, s.slices[desired.ForPeer]), s.setExported(ctx, true))
	})
}

// newService returns a headless Service, which the server creates faster than one with an IP.
func (f *fleet) newService(n int) *service {
	namespace, name := f.namespaceOf(n), fmt.Sprintf("service-%d", n)
	s := &service{
		importers: f.importersOf(n),
		service: &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
			Spec: corev1.ServiceSpec{
				ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": name},
				Ports: []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80}},
			},
		},
	}
	s.slices = map[desired.Copy]*discoveryv1.EndpointSlice{desired.ForSkein: f.newSlice(n, s.service, desired.ForSkein), desired.ForPeer: f.newSlice(n, s.service, desired.ForPeer)}
	return s
}

func (f *fleet) newSlice(n int, of *corev1.Service, which desired.Copy) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: of.Namespace, Name: of.Name + "-x7k2" + string(which), Labels: map[string]string{
			"app": of.Name, desired.CopyLabel: string(which), discoveryv1.LabelServiceName: of.Name, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io",
		}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Protocol: new(corev1.ProtocolTCP), Port: new(int32(8080))}},
	}
	for pod := range endpointsPerService {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{f.nextIP()},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: of.Namespace, Name: fmt.Sprintf("%s-%d", of.Name, pod)},
			NodeName:   new(fmt.Sprintf("node-%d", (n+pod)%50)), Zone: new(fmt.Sprintf("zone-%d", pod)),
		})
	}
	return slice
}

func (s *service) setExported(ctx context.Context, exported bool) error {
	s.exported = exported
	export := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{Namespace: s.service.Namespace, Name: s.service.Name}}
	if exported {
		return s.importers[0].client.Create(ctx, export)
	}
	return s.importers[0].client.Delete(ctx, export)
}
