package translate_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

func addAddresses(ctx context.Context, clusters multicluster.ClusterWatcher) error {
	t := translate.New("addresses", clusters, translate.Options{})
	services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
	namespaces := translate.Watch[*corev1.Namespace](t, translate.InputOptions{})
	configMaps := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})

	return t.Each(ctx, services.Keys(), func(_ context.Context, key translate.Key, run *translate.Run) error {
		addresses := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name + "-addresses"}, Data: map[string]string{}}
		var sources []string
		for cluster, service := range services.Named(run, key) {
			addresses.Data[cluster] = service.Spec.ClusterIP
			sources = append(sources, cluster)
		}
		for cluster := range namespaces.Named(run, translate.Key{Name: key.Namespace}) {
			configMaps.Add(run, cluster, addresses, translate.From(sources...))
		}
		return nil
	})
}

// For each name that a Service has somewhere, every cluster with that namespace gets a ConfigMap of its addresses.
func Example() {
	ctx := ctrl.SetupSignalHandler()
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{"skein-system"}})
	if err != nil {
		log.Fatal(err)
	}
	if err := addAddresses(ctx, clusters); err != nil {
		log.Fatal(err)
	}
	if err := hub.Start(ctx); err != nil {
		log.Fatal(err)
	}
}
