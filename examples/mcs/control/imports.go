package control

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/pkg/translate"
)

// ManagedBy marks the imported EndpointSlices, so that Kubernetes' own controllers leave them alone.
const ManagedBy = "mcs.skein.dev"

// serviceImport unites the exports' ports, and takes all else from the first. It has no IPs yet.
func serviceImport(key translate.Key, exports []export) *mcs.ServiceImport {
	oldest, spec := exports[0], exports[0].service.Spec
	imported := &mcs.ServiceImport{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: oldest.Spec.ExportedLabels, Annotations: oldest.Spec.ExportedAnnotations},
		Spec: mcs.ServiceImportSpec{
			Type: mcs.ClusterSetIP, Ports: []mcs.ServicePort{}, IPFamilies: spec.IPFamilies,
			SessionAffinity: spec.SessionAffinity, SessionAffinityConfig: spec.SessionAffinityConfig,
			InternalTrafficPolicy: spec.InternalTrafficPolicy, TrafficDistribution: spec.TrafficDistribution,
		},
		Status: mcs.ServiceImportStatus{EndpointSliceObjects: mcs.EndpointSliceObjectsPresent},
	}
	if isHeadless(oldest.service) {
		imported.Spec.Type = mcs.Headless
	}
	for _, e := range exports {
		imported.Status.Clusters = append(imported.Status.Clusters, mcs.ClusterStatus{Cluster: e.cluster})
		for _, port := range portsOf(e.service) {
			if !slices.ContainsFunc(imported.Spec.Ports, func(taken mcs.ServicePort) bool { return clash(taken, port) }) {
				imported.Spec.Ports = append(imported.Spec.Ports, port)
			}
		}
	}
	return imported
}

func isHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// portsOf sorts them by name, since their order is no conflict.
func portsOf(service *corev1.Service) (ports []mcs.ServicePort) {
	for _, port := range service.Spec.Ports {
		ports = append(ports, mcs.ServicePort{Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port})
	}
	slices.SortFunc(ports, func(a, b mcs.ServicePort) int { return cmp.Compare(a.Name, b.Name) })
	return ports
}

// clash reports whether one Service could not have both ports. A port with no name must be the only one.
func clash(a, b mcs.ServicePort) bool {
	return a.Name == b.Name || a.Name == "" || b.Name == "" || a.Port == b.Port && a.Protocol == b.Protocol
}

func derivedName(service string) string { return ezkube.DerivedName("derived", service) }

// derivedService has the cluster allocate the import's IPs, and kube-proxy route them to the imported slices. It has no selector.
func derivedService(imported *mcs.ServiceImport) *corev1.Service {
	spec := imported.Spec
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: imported.Namespace, Name: derivedName(imported.Name), Labels: map[string]string{mcs.LabelServiceName: imported.Name}},
		Spec: corev1.ServiceSpec{
			SessionAffinity: spec.SessionAffinity, SessionAffinityConfig: spec.SessionAffinityConfig,
			InternalTrafficPolicy: spec.InternalTrafficPolicy, TrafficDistribution: spec.TrafficDistribution,
			IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack), IPFamilies: spec.IPFamilies,
		},
	}
	if len(spec.IPFamilies) > 1 { // A cluster refuses a family that it lacks, so each takes those that it has.
		service.Spec.IPFamilyPolicy, service.Spec.IPFamilies = new(corev1.IPFamilyPolicyPreferDualStack), nil
	}
	if spec.Type == mcs.Headless {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	for _, port := range spec.Ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port, TargetPort: intstr.FromInt32(port.Port),
		})
	}
	return service
}

// importedSlice is what the cluster target gets for a slice of the cluster source.
func importedSlice(key translate.Key, slice *discoveryv1.EndpointSlice, source, target string) *discoveryv1.EndpointSlice {
	imported := slice.DeepCopy()
	imported.ObjectMeta = metav1.ObjectMeta{Namespace: key.Namespace, Name: ezkube.DerivedName(slice.Name, source), Labels: map[string]string{
		mcs.LabelServiceName: key.Name, mcs.LabelSourceCluster: source,
		discoveryv1.LabelServiceName: derivedName(key.Name), discoveryv1.LabelManagedBy: ManagedBy,
	}}
	if source == target {
		return imported
	}
	// In another cluster, the name of a node or a Pod would mean another one.
	for n := range imported.Endpoints {
		endpoint := &imported.Endpoints[n]
		endpoint.NodeName, endpoint.TargetRef = nil, nil
		if endpoint.Hints != nil {
			endpoint.Hints.ForNodes = nil
		}
	}
	return imported
}
