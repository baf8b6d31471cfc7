// Package member is the part of a measured syncer's process that is the same for both libraries.
//
// The driver sends one [Setup] and then any number of [Request]s, as lines of JSON. Each gets one [Reply].
// The member ends when its input does.
package member

// Setup starts the syncer. Its reply comes when both caches have synced.
type Setup struct {
	LocalKubeconfig, BrokerKubeconfig []byte
	ClusterID                         string
	// Namespace holds the sources and the imports, and in the broker the copies.
	Namespace string
	// QPS and Burst limit the client of each server. A negative QPS is no limit.
	QPS   float32
	Burst int
	// Tuned applies to admiral only.
	Tuned bool
	// AwaitedSyncs delays the reply until that many objects have synced. The syncer has a success hook only if this is set.
	AwaitedSyncs int
}

// Request asks for the memory, and for the requests that were sent so far.
type Request struct{}

// Reply answers a [Request]. The reply to a [Setup] is empty.
type Reply struct {
	// Reads include discovery, lists and watches.
	Reads, Writes int64
	// LiveHeap and PeakRSS are in bytes.
	LiveHeap, PeakRSS uint64
}
