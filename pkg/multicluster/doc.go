// Package multicluster keeps a controller-runtime manager for every cluster that a Secret on the hub, or a [Provider], describes.
//
// Make a [Watcher] with [NewWatcher], hand it to loops (package reconcile), event watchers (package events)
// or a [ClusterHandler], and start the hub's manager. Clusters then come and go with their Secrets.
// A program with no hub uses [NewStandalone] and [Watcher.Start].
//
// # Connections
//
// A connection lasts from a cluster's first successful probe until the cluster is removed, pointed at
// another server, handed to another replica (see [Sharding]) or shut down.
// It survives outages and new credentials, and so does its manager:
//
//   - During an outage, requests fail at once with [ErrClusterNotConnected], and cached reads give the last known state.
//   - A kind that has never synced, or that the cluster refuses, reads as an error and never as empty.
//   - When the cluster is back, every kind is listed again, and what was deleted meanwhile is reported.
//
// A hook that meets any of these errors should return it. It is retried.
//
// # Status
//
// Every cluster has a [State], a reason and a since-when. They are in [Watcher.Status], in the hub's
// metrics, and in Events on the cluster's Secret, or on the [Registration]'s Source.
package multicluster
