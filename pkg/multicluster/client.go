package multicluster

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
)

// Client gives a client for each cluster. Unlike [ClusterWatcher], tests may implement it.
type Client interface {
	// Cluster never blocks: it fails with [ErrClusterNotFound], [ErrClusterNotOwned] or [ErrClusterNotConnected].
	Cluster(name string) (client.Client, error)
	// ListClusters returns the sorted names of all registered clusters, connected or not.
	ListClusters() []string
}

// NewClient returns the clients of clusters.
func NewClient(clusters ClusterWatcher) Client { return fleetClient{clusters, clusters} }

type fleetClient struct {
	// Source lets an applier end its background work with a cluster's connection.
	cluster.HasFleet
	clusters ClusterWatcher
}

func (c fleetClient) ListClusters() []string { return c.clusters.ListClusters() }

func (c fleetClient) Cluster(name string) (client.Client, error) { return c.clusters.Client(name) }
