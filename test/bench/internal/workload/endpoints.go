package workload

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const endpointsPerSlice = 10

// NewEndpointSlice returns what the EndpointSlice controller makes of a Service with ten Pods. Its number seeds all that varies.
func NewEndpointSlice(namespace string, number int) *discoveryv1.EndpointSlice {
	d := dice{rand.New(rand.NewPCG(0, uint64(number)))}
	service, templateHash := fmt.Sprintf("%s-%s%d", d.pick("cart", "search", "billing", "orders"), d.word(4), number), d.word(10)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: service + "-" + d.word(5),
			Labels: map[string]string{
				discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io", "team": "team-" + d.word(5),
			},
			Annotations:     map[string]string{corev1.EndpointsLastChangeTriggerTime: "2026-01-02T03:04:05Z"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service, UID: d.uid(), Controller: new(true)}},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Protocol: new(corev1.ProtocolTCP), Port: new(8000 + d.Int32N(1000))}},
	}
	for range endpointsPerSlice {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{fmt.Sprintf("10.%d.%d.%d", 128+d.IntN(128), d.IntN(256), 1+d.IntN(254))},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			NodeName:   new(fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", d.IntN(256), 1+d.IntN(254))),
			Zone:       new("eu-west-1" + d.pick("a", "b", "c")),
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: service + "-" + templateHash + "-" + d.word(5), UID: d.uid()},
		})
	}
	return slice
}

func (d dice) uid() types.UID {
	return types.UID(d.hex(8) + "-" + d.hex(4) + "-" + d.hex(4) + "-" + d.hex(4) + "-" + d.hex(12))
}
