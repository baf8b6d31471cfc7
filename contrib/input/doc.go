// Package input gathers objects of several kinds from every cluster, for one function to translate.
//
// A [Source] follows the kinds by their events. A [Snapshot] of it never changes, says which clusters
// it lacks, and takes no time to speak of, however large the fleet. [Reconcile] folds all events into one serial run.
//
// skein gen writes the same with a method for each kind.
package input
