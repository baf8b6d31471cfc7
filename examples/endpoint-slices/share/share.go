// Package share configures a broker syncer that gives every member the other members' EndpointSlices.
package share

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/broker"
)

const (
	// Label shares the slices of a Service on which it has the value "true": Kubernetes copies a Service's labels to them.
	Label = "example.com/share"
	// ServiceLabel names a slice's Service, in the Multi-Cluster Services API.
	ServiceLabel = "multicluster.kubernetes.io/service-name"
	// ClusterLabel names its cluster, in that API.
	ClusterLabel = "multicluster.kubernetes.io/source-cluster"
	// BrokerNamespace is the one in broker-rbac.yaml.
	BrokerNamespace = "slice-broker"

	manager = "endpoint-slices.example.com"
)

// Config returns the configuration of one member. If brokerConfig is nil, the environment names the broker.
func Config(clusterID string, memberConfig, brokerConfig *rest.Config) (broker.SyncerConfig, error) {
	// It becomes the last part of names, which a dot in it would make ambiguous.
	if faults := validation.IsDNS1123Label(clusterID); len(faults) > 0 {
		return broker.SyncerConfig{}, fmt.Errorf("the cluster ID %q is not a DNS label: %s", clusterID, faults[0])
	}
	return broker.SyncerConfig{
		Name: "endpoint-slices", LocalClusterID: clusterID, LocalRestConfig: memberConfig,
		BrokerNamespace: BrokerNamespace, BrokerRestConfig: brokerConfig,
		ResourceConfigs: []broker.ResourceConfig{{
			LocalResourceType:        &discoveryv1.EndpointSlice{},
			LocalSourceLabelSelector: Label + "=true",
			LocalTransform: broker.Transform(func(slice *discoveryv1.EndpointSlice, _ int, _ broker.Operation) (*discoveryv1.EndpointSlice, bool) {
				return exported(slice, clusterID), false
			}),

			BrokerResourceType: &discoveryv1.EndpointSlice{},
			// Whatever another member sends, nothing is imported that kube-proxy or the EndpointSlice controller would act on.
			BrokerSourceLabelSelector: new(discoveryv1.LabelManagedBy + "=" + manager + ",!" + discoveryv1.LabelServiceName + "," + broker.OrigNamespaceLabelKey),
			BrokerTransform: broker.Transform(func(slice *discoveryv1.EndpointSlice, _ int, _ broker.Operation) (*discoveryv1.EndpointSlice, bool) {
				slice.Namespace = slice.Labels[broker.OrigNamespaceLabelKey]
				return slice, false
			}),
		}},
	}, nil
}

// exported changes slice before it leaves, since the broker is a cluster with controllers too.
func exported(slice *discoveryv1.EndpointSlice, clusterID string) *discoveryv1.EndpointSlice {
	slice.Name += "." + slice.Namespace + "." + clusterID

	// With its own label, kube-proxy would send a local Service's traffic to these addresses.
	if service, has := slice.Labels[discoveryv1.LabelServiceName]; has {
		slice.Labels[ServiceLabel] = service
		delete(slice.Labels, discoveryv1.LabelServiceName)
	}
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelManagedBy, manager)
	metav1.SetMetaDataLabel(&slice.ObjectMeta, ClusterLabel, clusterID)

	delete(slice.Annotations, corev1.LastAppliedConfigAnnotation)
	for n := range slice.Endpoints {
		endpoint := &slice.Endpoints[n]
		endpoint.NodeName, endpoint.TargetRef, endpoint.Hints = nil, nil, nil
	}
	return slice
}
