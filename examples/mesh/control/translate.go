package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/refs"
	"github.com/skein/skein/examples/mesh/api/v1alpha1"
	"github.com/skein/skein/examples/mesh/input"
	"github.com/skein/skein/examples/mesh/output"
)

// Translate returns what each cluster needs, and sets the backends in the status of each GlobalService. It does no I/O.
//
// A cluster gets an ExternalName Service for each backend elsewhere, and a ConfigMap of routes for its proxies.
func Translate(ctx context.Context, hub input.HubSnapshot, fleet input.FleetSnapshot) output.Builder {
	out := output.NewBuilder(ctx, "mesh")
	for _, global := range hub.GlobalServices().List() {
		global.Status.Backends = backendsOf(global, fleet)
		if len(global.Status.Backends) == 0 {
			continue
		}
		for _, cluster := range fleet.ClusterNames() {
			routes := &corev1.ConfigMap{ObjectMeta: meta(cluster, global, "routes"), Data: map[string]string{}}
			for _, backend := range global.Status.Backends {
				host, role := global.Name, "primary"
				if backend.ClusterName != cluster {
					imported := importOf(cluster, global, backend)
					out.AddServices(imported)
					if host = imported.Name; global.Spec.Failover {
						role = "standby"
					}
				}
				routes.Data[host] = role
			}
			out.AddConfigMaps(routes)
		}
	}
	return out
}

func backendsOf(global *v1alpha1.GlobalService, fleet input.FleetSnapshot) (backends []refs.ClusterObjectRef) {
	for _, cluster := range fleet.ClusterNames() {
		backend := refs.ClusterObjectRef{ClusterName: cluster, Namespace: global.Namespace, Name: global.Name}
		// Of a cluster that has not been read since the start, the status is all that is known.
		remembered := slices.Contains(fleet.MissingClusters(), cluster) && slices.Contains(global.Status.Backends, backend)
		if remembered || fleet.Services().Has(&backend) {
			backends = append(backends, backend)
		}
	}
	return backends
}

func importOf(cluster string, global *v1alpha1.GlobalService, backend refs.ClusterObjectRef) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: meta(cluster, global, "in-"+strings.ReplaceAll(backend.ClusterName, ".", "-")),
		Spec: corev1.ServiceSpec{
			Type:         corev1.ServiceTypeExternalName,
			ExternalName: fmt.Sprintf("%s.%s.svc.%s.mesh", backend.Name, backend.Namespace, backend.ClusterName),
		},
	}
}

func meta(cluster string, global *v1alpha1.GlobalService, suffix string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: global.Namespace, Name: global.Name + "-" + suffix}
	ezkube.SetClusterName(&meta, cluster)
	return meta
}
