// Package protocol is what the driver and a subject say to each other, as lines of JSON.
//
// The driver sends one [Setup] and then any number of [Request]s. Each gets one [Reply].
// The subject ends when its input does.
package protocol

import (
	"bytes"
	"fmt"
	"time"
)

// WrittenAnnotation holds the time at which the driver began a write, in Unix nanoseconds.
const WrittenAnnotation = "bench.skein.dev/written"

// TunedWorkers is how many each controller of the tuned peer has.
const TunedWorkers = 16

// Setup starts the controllers. Its reply comes when every object was reconciled, and sets [Reply.Elapsed] and [Reply.CPU].
type Setup struct {
	HubKubeconfig []byte
	// Namespace holds the cluster Secrets on the hub.
	Namespace string
	Clusters  int
	// Objects counts those of all clusters.
	Objects int
	Form    Form
	// Tuned applies to the peer only.
	Tuned bool
	// Eager has the tuned peer start a cluster's informers together.
	Eager bool
	// ProfilePrefix, if set, begins the path of each profile.
	ProfilePrefix string
}

// Verb says what a [Request] asks for.
type Verb string

const (
	// Weigh sets [Reply.Footprint]. It can be asked once.
	Weigh Verb = "weigh"
	// Record begins to count CPU time and stamped writes, and slows the hooks of [Request.SlowCluster].
	Record Verb = "record"
	// Collect ends the slowness, waits for [Request.Writes] stamped objects, and sets [Reply.CPU] and [Reply.Latencies].
	Collect Verb = "collect"
)

// Request is a command to a running subject.
type Request struct {
	Verb        Verb
	SlowCluster string
	HookTime    time.Duration
	Writes      int
}

// Reply has the fields set that its request names.
type Reply struct {
	Elapsed   time.Duration
	Footprint Footprint
	CPU       time.Duration
	Latencies []time.Duration
}

// Footprint is what a subject holds at rest.
type Footprint struct {
	// Reconciled counts distinct objects.
	Reconciled int
	Goroutines int
	// LiveHeap and PeakRSS are in bytes.
	LiveHeap, PeakRSS uint64
}

const caComment = "# cluster %s sees namespace %s\n"

// MarkCA begins a CA bundle with a comment that names the cluster and its namespace.
// client-go shares one transport between equal bundles, which no real fleet has.
func MarkCA(bundle []byte, cluster, namespace string) []byte {
	return append(fmt.Appendf(nil, caComment, cluster, namespace), bundle...)
}

// NamespaceOfCA returns the namespace that [MarkCA] wrote.
func NamespaceOfCA(bundle []byte) (string, error) {
	var cluster, namespace string
	if _, err := fmt.Fscanf(bytes.NewReader(bundle), caComment, &cluster, &namespace); err != nil {
		return "", fmt.Errorf("reading the CA bundle's comment: %w", err)
	}
	return namespace, nil
}
