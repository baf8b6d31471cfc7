// Package desired makes the objects that every subject writes, so that the subjects differ only in how they follow, join and write.
// It is the part of the Multi-Cluster Services API that an endpoint's change goes through: no status and no cluster IP.
package desired

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	builtin "k8s.io/client-go/kubernetes/scheme"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// Owner returns the labels of every output.
func Owner() map[string]string { return map[string]string{discoveryv1.LabelManagedBy: manager} }

// IsOutput reports whether obj has the [Owner] labels.
func IsOutput(obj metav1.Object) bool { return obj.GetLabels()[discoveryv1.LabelManagedBy] == manager }

const manager = "bench.example.com"

// Copy names one of the two copies of the EndpointSlices. Each subject sees one, so that two can run at once.
type Copy string

// The copies, and the label that tells them apart.
const (
	ForSkein  Copy = "a"
	ForPeer   Copy = "b"
	CopyLabel      = "bench.example.com/copy"
)

// Selector selects the copy's inputs and outputs.
func (c Copy) Selector() labels.Selector { return labels.Set{CopyLabel: string(c)}.AsSelector() }

// Scheme has the inputs and the outputs.
func Scheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(builtin.AddToScheme(scheme), mcs.Install(scheme))
}

// ServiceOf returns the Service of a slice that is an input. An output has none.
func ServiceOf(slice *discoveryv1.EndpointSlice) (types.NamespacedName, bool) {
	name, ok := slice.Labels[discoveryv1.LabelServiceName]
	return types.NamespacedName{Namespace: slice.Namespace, Name: name}, ok
}

// Import unites the ports of the exported Services of one name.
func Import(key types.NamespacedName, services []*corev1.Service) *mcs.ServiceImport {
	imported := &mcs.ServiceImport{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: Owner()},
		Spec:       mcs.ServiceImportSpec{Type: mcs.Headless},
	}
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if !slices.ContainsFunc(imported.Spec.Ports, func(taken mcs.ServicePort) bool { return taken.Name == port.Name }) {
				imported.Spec.Ports = append(imported.Spec.Ports, mcs.ServicePort{Name: port.Name, Protocol: port.Protocol, Port: port.Port})
			}
		}
	}
	return imported
}

// Slice returns the output for a slice of the cluster source. It shares the endpoints and the ports with that.
func Slice(source string, slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	own := Owner()
	own[mcs.LabelServiceName], own[mcs.LabelSourceCluster], own[CopyLabel] = slice.Labels[discoveryv1.LabelServiceName], source, slice.Labels[CopyLabel]
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: slice.Namespace, Name: slice.Name + "-" + source, Labels: own},
		AddressType: slice.AddressType, Endpoints: slice.Endpoints, Ports: slice.Ports,
	}
}
