// Package output makes clusters hold the objects that a translation produced, and no others of its own.
//
// A [Builder] collects the objects, each of which names its cluster. It builds a [Snapshot] under
// owner labels. An [Applier] writes what has changed by server-side apply, and prunes the
// objects that bear those labels and are no longer desired.
//
// skein gen writes the same with a method for each kind.
package output

// What an [Applier] stores on each object that it writes.
const (
	// ClusterLabel holds the cluster that the object was written for, and is empty for the hub.
	// It keeps apart the objects of a hub that is also a member.
	ClusterLabel = "skein.dev/output-cluster"

	// fieldsAnnotation holds a digest of which fields were applied, and not of their values.
	// After a restart it tells whether a field has been left out since.
	fieldsAnnotation = "skein.dev/applied-fields"
)
