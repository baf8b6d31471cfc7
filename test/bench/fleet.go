package main

import (
	"fmt"

	"github.com/skein/skein/test/bench/internal/protocol"
)

// fleet is a number of clusters, each of which sees one namespace of a real server.
type fleet struct {
	// family begins the names. Fleets of one family and one number of objects share their namespaces.
	family   string
	clusters int
	// objects counts those of one cluster.
	objects int
	// namespaces, if set, is how many the clusters share. Otherwise each has its own.
	namespaces int
	form       protocol.Form
}

// name is also the hub's namespace for the fleet's Secrets.
func (f fleet) name() string { return fmt.Sprintf("%s-%dx%d", f.family, f.clusters, f.objects) }

func (f fleet) namespaceNumber(cluster int) int {
	if f.namespaces > 0 {
		return cluster % f.namespaces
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

func (f fleet) withObjects(objects int) fleet {
	f.objects = objects
	return f
}

func clusterName(cluster int) string { return fmt.Sprintf("cluster-%d", cluster) }
