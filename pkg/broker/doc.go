// Package broker exchanges objects among clusters through one namespace of a broker cluster.
//
// Each member runs a [Syncer]. For every [ResourceConfig] it copies the member's own objects up to the broker,
// labelled with the member's ID, and copies the other members' down. Members need not reach one another,
// and hold no credential but one for that namespace.
//
// A syncer never overwrites or deletes an object of another origin. It repairs copies that were edited or
// deleted, cleans up after deletions that it missed while it was stopped, and retries whatever fails.
// [Syncer.Ready] and [Syncer.Failures] say what does not work.
//
// The names and the format of the copies are those of Submariner's admiral library, so members
// of both kinds can share a broker. Unlike there, hooks run for several objects at once.
package broker
