package kubeconfig_test

import (
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/kubeconfig"
)

func Example() {
	file, err := kubeconfig.FromRESTConfig("east", &rest.Config{Host: "https://east.example.invalid", BearerToken: "token"})
	if err != nil {
		log.Fatal(err)
	}
	secret, err := kubeconfig.ToSecret(kubeconfig.Istio, "istio-system", "east", file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(secret.Name, secret.Labels)

	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{Conventions: []kubeconfig.Convention{kubeconfig.Istio}})
	if err != nil {
		log.Fatal(err)
	}
	for _, cluster := range clusters {
		if cluster.Err != nil {
			log.Fatal(cluster.Err)
		}
		fmt.Println(cluster.Name, cluster.Config.Host)
	}
	// Output:
	// istio-remote-secret-east map[istio/multiCluster:true]
	// east https://east.example.invalid
}
