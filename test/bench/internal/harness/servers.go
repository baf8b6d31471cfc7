package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/bench/internal/protocol"
)

// StartServers starts a hub and members that limit no client.
// It changes this process's environment, which is the only way to reach that of the servers.
func StartServers(ctx context.Context, members ...string) (*fleettest.Fleet, error) {
	err := errors.Join(
		os.Setenv("ETCD_QUOTA_BACKEND_BYTES", fmt.Sprint(int64(8<<30))),
		// Rare collections make the filling faster and disturb fewer measurements.
		os.Setenv("GOGC", "400"),
		os.Setenv("GOMEMLIMIT", "6GiB"),
	)
	if err != nil {
		return nil, err
	}
	return fleettest.Start(ctx, fleettest.Options{
		Members: members, Unjoined: true,
		APIServerFlags: map[string]string{
			"enable-priority-and-fairness":   "false",
			"max-requests-inflight":          "0",
			"max-mutating-requests-inflight": "0",
			"disable-admission-plugins":      "ServiceAccount,PodSecurity,LimitRanger,ResourceQuota",
		},
	})
}

// Confined returns access to a server for a cluster that has a connection of its own and sees one namespace.
func Confined(server *fleettest.Cluster, cluster, namespace string) *rest.Config {
	config := server.Config()
	config.CAData = protocol.MarkCA(config.CAData, cluster, namespace)
	return config
}

// Join writes the Secret of a cluster that is Confined, with more labels.
func Join(ctx context.Context, hub *fleettest.Cluster, secrets, cluster, namespace string, server *fleettest.Cluster, labels map[string]string) error {
	file, err := kubeconfig.FromRESTConfig(cluster, Confined(server, cluster, namespace))
	if err != nil {
		return err
	}
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, secrets, cluster, file)
	if err != nil {
		return err
	}
	maps.Copy(secret.Labels, labels)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, kubeconfig.NamespacesAnnotation, namespace)
	return hub.Client().Create(ctx, secret, client.FieldOwner("kubectl-create"))
}

// Kubeconfig returns an administrator's file for a subject.
func Kubeconfig(cluster *fleettest.Cluster) ([]byte, error) {
	file, err := kubeconfig.FromRESTConfig(cluster.Name, cluster.Config())
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(*file)
}
