// Package translation is the engine of package translate, which adds the Go types.
//
// A view of each input kind fills a table of stored objects. A [Run] of the user's function for one key reads those tables.
// Each read subscribes the key to its query under the lock that changes take, so no change falls between a read and its record.
//
// A view of each output kind finds the translation's own objects, by their marks. When a run has succeeded, commit compares
// what it made with the key's outputs, and queues a write for each difference on that output's cluster.
// An output that is up to date is kept only as a digest. If someone edits it, its key runs again to say what it should be.
//
// A read notes the gaps that it meets: what a cluster may have, and has not shown. An output whose stored sources lie in such a gap is held.
//
// One lock guards all state. No request is made and no user's code runs under it.
package translation
