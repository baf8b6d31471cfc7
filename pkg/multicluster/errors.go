package multicluster

import (
	"errors"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/transport"
)

// Why a cluster cannot be used. Test for them with errors.Is.
var (
	// ErrClusterNotFound means that no Secret or provider registers the name.
	ErrClusterNotFound = cluster.ErrNotFound
	// ErrClusterNotConnected means that the cluster has not answered yet, or is not answering now.
	ErrClusterNotConnected = transport.ErrNotConnected
	// ErrClusterNotOwned means that the cluster is registered, and that this replica does not serve it. See [Sharding].
	ErrClusterNotOwned = cluster.ErrNotOwned
)

// ErrStandby means that the replica is a warm standby, and leaves a write or a request for work to the leader. See [Options.WarmStandby].
// It is also why a cluster's context ends when the cluster is removed meanwhile.
var ErrStandby = cluster.ErrStandby

// Why a cluster's context ended, from context.Cause.
var (
	// ErrRemoved means that the cluster left the fleet. It is the only cause on which it is safe to prune.
	ErrRemoved = cluster.ErrRemoved
	// ErrReplaced means that the name now stands for another server, source or set of namespaces. A new connection follows.
	ErrReplaced = cluster.ErrReplaced
	// ErrHandedOver means that the cluster goes to another replica, or that this replica's Lease has lapsed. See [Sharding].
	ErrHandedOver = cluster.ErrHandedOver
	// ErrDeselected means that the cluster's labels no longer match a loop's ClusterSelector. The cluster is still in the fleet.
	ErrDeselected = cluster.ErrDeselected
	// ErrShutdown means that the hub's manager, or the loop, is stopping.
	ErrShutdown = cluster.ErrShutdown
)

// ClusterError is one cluster's failure in an operation over many.
type ClusterError struct {
	Cluster string
	Err     error
}

// Error names the cluster once.
func (e *ClusterError) Error() string {
	cluster := transport.Describe(e.Cluster) + ": "
	return cluster + strings.ReplaceAll(e.Err.Error(), cluster, "")
}

// Unwrap returns Err.
func (e *ClusterError) Unwrap() error { return e.Err }

// ErrorsByCluster returns the failures of each cluster in err, which an operation over many clusters returned.
func ErrorsByCluster(err error) map[string]error {
	found := map[string][]error{}
	var visit func(errs ...error)
	visit = func(errs ...error) {
		for _, err := range errs {
			switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As would stop at the first match.
			case *ClusterError:
				found[err.Cluster] = append(found[err.Cluster], err)
			case *multierror.Error:
				visit(err.WrappedErrors()...)
			case interface{ Unwrap() []error }:
				visit(err.Unwrap()...)
			case interface{ Unwrap() error }:
				visit(err.Unwrap())
			}
		}
	}
	visit(err)
	byCluster := make(map[string]error, len(found))
	for cluster, failures := range found {
		byCluster[cluster] = errors.Join(failures...)
	}
	return byCluster
}
