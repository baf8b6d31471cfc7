// Package output makes clusters hold the objects that a translation produced, and no others of its own.
//
// A [Builder] collects the objects, each of which names its cluster. It builds a [Snapshot] under
// owner labels. An [Applier] writes what has changed by server-side apply, and prunes the
// objects that bear those labels and are no longer desired.
//
// skein gen writes the same with a method for each kind.
package output

import "github.com/skein/skein/internal/core/applier"

// ClusterLabel holds the cluster that an object was written for, and is empty for the hub.
// It keeps apart the objects of a hub that is also a member.
const ClusterLabel = applier.ClusterLabel
