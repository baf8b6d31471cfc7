package main

import "fmt"

// fleet is a number of clusters, each of which sees one namespace of a real server.
type fleet struct {
	// family begins the names. Fleets of one family and one number of objects share their namespaces.
	family   string
	clusters int
	// objects counts those of one cluster.
	objects int
	// similar shows every cluster the same namespace.
	similar bool
}

// name is also the hub's namespace for the fleet's Secrets.
func (f fleet) name() string { return fmt.Sprintf("%s-%dx%d", f.family, f.clusters, f.objects) }

func (f fleet) namespaceNumber(cluster int) int {
	if f.similar {
		return 0
	}
	return cluster
}

func (f fleet) namespace(cluster int) string {
	return fmt.Sprintf("%s-%d-%d", f.family, f.objects, f.namespaceNumber(cluster))
}

func (f fleet) withClusters(clusters int) fleet {
	f.clusters = clusters
	return f
}

func clusterName(cluster int) string { return fmt.Sprintf("cluster-%d", cluster) }
