// Package applier keeps objects on clusters as their callers want them. Snapshot outputs and propagated copies both go through it.
//
// A [Writer] brings one object up to date. It skips a write that would change nothing, reaches only the object that
// the caller has seen, takes fields over, repairs drift, and spaces out repairs with a [Damper]. What it has learnt of
// an object is in a [Record], which the caller keeps. Callers choose their own labels, and decide what to delete.
//
// An [Output] is what a program produces. It can also have a status and owners, and be recreated when an immutable
// field changes. A [Waiter] says when one that cannot be written yet is worth another attempt.
//
// No two clusters share a queue, so one that hangs delays no other. A [Controller] queues single objects, and watches
// them for drift. A [Queue] is for a caller that applies a whole set in one call, and waits for the result.
package applier
