package harness

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
)

// StartServers starts a hub and members that limit no client.
// It changes this process's environment, which is the only way to reach that of the servers.
func StartServers(ctx context.Context, members ...string) (*fleettest.Fleet, error) {
	err := errors.Join(
		os.Setenv("ETCD_QUOTA_BACKEND_BYTES", fmt.Sprint(int64(8<<30))),
		// Rare collections make the filling faster and disturb fewer measurements.
		os.Setenv("GOGC", "400"),
		os.Setenv("GOMEMLIMIT", "4GiB"),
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

// Kubeconfig returns an administrator's file for a subject.
func Kubeconfig(cluster *fleettest.Cluster) ([]byte, error) {
	file, err := kubeconfig.FromRESTConfig(cluster.Name, cluster.Config())
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(*file)
}
