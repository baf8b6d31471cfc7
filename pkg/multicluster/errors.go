package multicluster

import (
	"github.com/skein/skein/internal/fleet"
	"github.com/skein/skein/internal/link"
)

// Why a cluster cannot be used. Test for them with errors.Is.
var (
	// ErrClusterNotFound means that no Secret registers the name.
	ErrClusterNotFound = fleet.ErrNotFound
	// ErrClusterNotConnected means that the cluster has not answered yet, or is not answering now.
	ErrClusterNotConnected = link.ErrNotConnected
)

// Why a cluster's context ended, from context.Cause.
var (
	// ErrRemoved means that the cluster left the fleet. It is the only cause on which it is safe to prune.
	ErrRemoved = fleet.ErrRemoved
	// ErrReplaced means that the name now stands for another server, Secret or set of namespaces. A new connection follows.
	ErrReplaced = fleet.ErrReplaced
	// ErrHandedOver means that another replica has taken the cluster. A watcher that runs by itself never gives it.
	ErrHandedOver = fleet.ErrHandedOver
	// ErrShutdown means that the hub's manager, or the loop, is stopping.
	ErrShutdown = fleet.ErrShutdown
)
