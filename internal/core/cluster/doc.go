// Package cluster connects to the registered clusters, and runs loops and handlers on them.
//
// A cluster takes this path:
//
//  1. A provider, such as package secrets, gives a [Registration] to a [Registry].
//  2. [Fleet.Set] makes a [Member] of it. The member's one goroutine probes the server, rotates credentials and reconnects (connect.go).
//  3. After the first successful probe the member has a [Connection], with a manager and a cache (connection.go).
//  4. Each [Subscription] then calls its [Subscriber] for that cluster with a [Run] (subscription.go).
//  5. What the probes find and the subscribers report becomes the member's [Status], Events and metrics (status.go).
//  6. When the cluster is removed, the runs end, and the connection stays for the leaving hooks (leave.go). Then the subscribers are told (removal.go).
//
// A warm standby takes the same path. Its writes are refused (standby.go), and its runnables wait (warmup.go).
//
// A member has one lock, which also guards its connection and runs. The fleet's lock may be taken under it.
// Neither is held during a request or a call to a subscriber.
package cluster
