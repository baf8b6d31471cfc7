package chaos_test

import (
	"fmt"
	"time"

	"k8s.io/client-go/rest"
)

// config is the first message to a controller.
type config struct {
	Name string // unsharded, policies, or a replica's identity
	Hub  string
	TLS  rest.TLSClientConfig
	// Namespace has the cluster Secrets and the Leases. ControlNamespace is that of controlCluster.
	Namespace, ControlNamespace string
}

// command is every later message. The controller answers each with a report, and stops when its input ends.
type command struct {
	// HookFault sets what the hooks do on Cluster, if that is given.
	Cluster   string
	HookFault hookFault
	// Measure asks for the report's Usage, which costs a garbage collection.
	Measure bool
	// ReadCanary names the cluster whose Canary the report must have, and Namespace is that cluster's.
	ReadCanary, Namespace string
}

type hookFault string

const (
	noHookFault hookFault = ""
	panics      hookFault = "panic"
	blocks      hookFault = "block"
)

// message is one line from a controller.
type message struct {
	Entry  *entry  `json:",omitempty"`
	Report *report `json:",omitempty"`
}

type report struct {
	Ready    bool
	Clusters map[string]clusterReport
	Usage    usage
}

type clusterReport struct {
	Status       string   // state and reason
	Reasons      []string // of its problems
	Canary       string   // the value of that ConfigMap in the cache, or why it cannot be read
	Registration string   // the label that tells one join from the next
}

type usage struct {
	Goroutines    int
	LiveHeap      uint64
	ClusterSeries int
	Stacks        string
	HeapProfile   []byte
}

type hook string

const (
	hookReconcile      hook = "Reconcile"
	hookDeleted        hook = "Deleted"
	hookFinalize       hook = "Finalize"
	hookCreate         hook = "Create"
	hookUpdate         hook = "Update"
	hookDelete         hook = "Delete"
	hookClusterRemoved hook = "ClusterRemoved"
	hookAddCluster     hook = "AddCluster"
	hookRemoveCluster  hook = "RemoveCluster"
)

// loop is one call of Add.
type loop struct {
	Role role
	Kind kind
}

func (l loop) String() string { return string(l.Kind) + "-" + string(l.Role) }

type role string

const (
	// The unsharded controller's.
	reconciling role = "reconcile"
	watching    role = "events"
	// The replicas'. A holding loop stays in one hook for as long as its replica serves the cluster.
	finalizing role = "finalize"
	holding    role = "hold"
)

var (
	unshardedLoops = []loop{{reconciling, configMaps}, {reconciling, secrets}, {reconciling, widgets}, {reconciling, gadgets}, {watching, configMaps}, {watching, secrets}}
	finalizerLoop  = loop{finalizing, secrets}
	holdingLoop    = loop{holding, configMaps}
)

// entry is the start or the end of a hook. A cluster handler's call has only an end.
type entry struct {
	At      time.Time
	Hook    hook
	Loop    loop
	Cluster string
	Name    string

	State      state
	OldVersion uint64    `json:",omitempty"` // of an Update
	HookFault  hookFault `json:",omitempty"`
	HandedOver bool      `json:",omitempty"` // of a RemoveCluster: the cause was a handover or a shutdown

	Ended  bool `json:",omitempty"`
	Failed bool `json:",omitempty"`
}

func (e entry) object() object { return object{e.Cluster, e.Loop.Kind, e.Name} }

func (e entry) String() string {
	return fmt.Sprintf("%s of %s in %s at %s with %+v", e.Hook, e.object(), e.Loop, e.At.Format(clock), e.State)
}

const clock = "15:04:05.000"
