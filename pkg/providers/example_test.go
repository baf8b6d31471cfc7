package providers_test

import (
	"log"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
)

// This takes clusters from the hub's Secrets, from a folder of kubeconfigs and from ClusterProfiles. Where two give one name, the earlier wins.
func Example() {
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	_, err = multicluster.NewWatcher(hub, multicluster.Options{
		Namespaces: []string{"skein-system"},
		Providers: []multicluster.Provider{
			providers.Kubeconfig("/etc/fleet"),
			providers.ClusterProfile(hub.GetConfig(), providers.ClusterProfileOptions{Namespaces: []string{"fleet"}, ProviderFile: "/etc/plugins/providers.json"}),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := hub.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

func ExampleStatic() {
	east := multicluster.Registration{
		Name:   "east",
		Config: &rest.Config{Host: "https://east.example.com", BearerTokenFile: "/var/run/east/token"},
		Labels: map[string]string{"region": "eu"},
	}
	clusters, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{providers.Static(east)}})
	if err != nil {
		log.Fatal(err)
	}
	if err := clusters.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// This follows every context that kubectl has, and needs no hub.
func ExampleContexts() {
	contexts := providers.Contexts(clientcmd.NewDefaultClientConfigLoadingRules())
	clusters, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{contexts}})
	if err != nil {
		log.Fatal(err)
	}
	if err := clusters.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
