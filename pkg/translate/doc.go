// Package translate joins objects of several kinds across clusters, and writes the results to many, one key at a time.
//
// Make a [Translation], declare its inputs with [Watch] and its outputs with [Write], and give [Translation.Each] a plain function
// for one key. What the function reads is recorded, so it runs again only when one of those results changes, also one that was empty.
// What it adds is written, repaired, and pruned once the key stops making it, also across a restart.
//
// Through an outage, a cluster's last known objects stand in for it. While a cluster is unread, as one that is down at a restart,
// the outputs that came from it are neither rewritten nor pruned. All others go on.
//
// A translation needs list and watch on its inputs, and get, list, watch, create, patch and delete on its outputs.
package translate

import "github.com/skein/skein/internal/core/translation"

// What is stored on each output, beside the label skein.dev/output-cluster and the annotation skein.dev/applied-fields.
const (
	// NameLabel holds the translation's name.
	NameLabel = translation.NameLabel
	// KeyAnnotation holds the key as namespace/name, each escaped as a segment of a URL's path.
	KeyAnnotation = translation.KeyAnnotation
	// SourcesAnnotation lists where the output came from, with commas between. east/shop stands for objects in that namespace of
	// that cluster, east/ for cluster-scoped ones, east/* for any, and east for the cluster's name and labels. The hub's name is empty.
	SourcesAnnotation = translation.SourcesAnnotation
)
