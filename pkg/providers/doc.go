// Package providers has sources of clusters for [multicluster.Options.Providers]:
//
//   - [Static], for clusters that the program knows;
//   - [Kubeconfig] and [Contexts], for the contexts of kubeconfig files;
//   - [ClusterProfile], for SIG-Multicluster's cluster inventory.
//
// A source that cannot be read removes no cluster. It shows in [multicluster.Status.Rejected], with its cause,
// and meanwhile the watcher takes no cluster for gone merely because it does not know it.
package providers
