package fanout

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/multicluster"
)

// Local is a fleet of the hub alone.
type Local struct{ Client client.Client }

// ListClusters implements multicluster.Client.
func (Local) ListClusters() []string { return []string{multicluster.LocalCluster} }

// Cluster implements multicluster.Client.
func (l Local) Cluster(name string) (client.Client, error) {
	if name != multicluster.LocalCluster {
		return nil, fmt.Errorf("%w: this client is for the hub alone", multicluster.ErrClusterNotFound)
	}
	return l.Client, nil
}
