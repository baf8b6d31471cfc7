package multicluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/core/cluster"
)

// State is where a cluster stands.
type State string

// The states of a cluster.
const (
	// StateConnecting means that the first probe of the cluster's server has not finished.
	StateConnecting State = "Connecting"
	// StateReady means that the cluster answers and has no problem.
	StateReady State = "Ready"
	// StateDegraded means that the cluster answers and has a [Problem]. The reason is its first problem's.
	StateDegraded State = "Degraded"
	// StateDisconnected means that the cluster does not answer, or refuses the credentials. The watcher keeps trying.
	StateDisconnected State = "Disconnected"
	// StateInvalid means that the Secret holds no usable kubeconfig, and no earlier one is in use. The reason is one of package kubeconfig's.
	StateInvalid State = "Invalid"
	// StateNotOwned means that this replica does not serve the cluster. The one that does knows its state.
	StateNotOwned State = "NotOwned"
)

// Reasons of a state, a [Problem] or an Event. Those of package kubeconfig occur too.
const (
	ReasonProbing      = "Probing"
	ReasonConnected    = "Connected"
	ReasonUnreachable  = "Unreachable"
	ReasonUnauthorized = "Unauthorized"
	ReasonRemoved      = "Removed"
	// ReasonNameConflict means that an older Secret has the cluster's name.
	ReasonNameConflict = "NameConflict"

	// ReasonOtherReplica and ReasonNoOwner say who serves a cluster that is [StateNotOwned].
	ReasonOtherReplica = "OtherReplica"
	ReasonNoOwner      = "NoOwner"

	// ReasonRotated means that new credentials have taken effect.
	ReasonRotated = "CredentialsRotated"
	// ReasonRotationFailed means that new credentials failed their probe. It is repeated until they pass.
	ReasonRotationFailed = "RotationFailed"
	// ReasonCredentialsExpiring means that the token or certificate is in the last tenth of its life, and its last 30 days.
	ReasonCredentialsExpiring = "CredentialsExpiring"

	// ReasonKindNotServed, ReasonForbidden and ReasonWatchFailed say why a loop cannot watch its kind.
	ReasonKindNotServed = cluster.ReasonKindNotServed
	ReasonForbidden     = cluster.ReasonForbidden
	ReasonWatchFailed   = cluster.ReasonWatchFailed
	// ReasonSetupFailed means that a cluster handler returned an error or panicked.
	ReasonSetupFailed = cluster.ReasonSetupFailed
	// ReasonRunnableFailed means that something added to the member's manager stopped with an error.
	ReasonRunnableFailed = cluster.ReasonRunnableFailed
)

const (
	sourceSecret      = "Secret"
	sourceCredentials = "credentials"
)

// Status is the state of the whole fleet.
type Status struct {
	// Clusters are sorted by name.
	Clusters []ClusterStatus
	// Rejected are the Secrets that describe a cluster but got no name for it, sorted by Secret.
	Rejected []Rejection
	// Errors are the watcher's own: bad arguments, and a failure to watch the hub's Secrets or to hold a Lease.
	Errors []error
}

// ClusterStatus is the state of one cluster.
type ClusterStatus struct {
	Name string
	// Secret registers the cluster; Labels and Created are that Secret's. All are empty for [LocalCluster].
	Secret  types.NamespacedName
	Labels  map[string]string
	Created time.Time
	// Server is the address that the watcher connects to.
	Server string
	// Owner is the [Sharding.Identity] of the replica that serves the cluster, if one is known to.
	Owner string

	State  State
	Reason string
	// Message gives the cause and, where there is one, the remedy.
	Message string
	// Since is when the cluster entered the state.
	Since time.Time

	Problems []Problem
	// Pending names the loops and handlers that are not at work on a connected cluster, because they are syncing or failing.
	Pending []string
}

// Problem is a fault that affects a part of the work on a cluster.
type Problem struct {
	// Source is a loop's or a handler's name, "Secret", "credentials", or "runnable" and a number.
	Source  string
	Reason  string
	Message string
	Since   time.Time
}

// String returns the source and the message.
func (p Problem) String() string { return p.Source + ": " + p.Message }

func (p Problem) sameAs(other Problem) bool {
	return p.Source == other.Source && p.Reason == other.Reason
}

// Rejection is a cluster in a Secret whose name is unusable or taken.
type Rejection struct {
	Secret types.NamespacedName
	// Cluster is the name that is taken, if that is the reason.
	Cluster string
	Reason  string
	Message string
	Since   time.Time
}

// Status returns the state of the whole fleet.
func (w *Watcher) Status() Status {
	status := Status{Rejected: w.registry.rejections(), Errors: w.allFaults()}
	if err := w.readiness.hubFailure(); err != nil {
		status.Errors = append(status.Errors, err)
	}
	if err := w.shareFailure(); err != nil {
		status.Errors = append(status.Errors, err)
	}
	for _, name := range w.ListClusters() {
		// An error means that it has left since.
		if cluster, err := w.ClusterStatus(name); err == nil {
			status.Clusters = append(status.Clusters, cluster)
		}
	}
	return status
}

// ClusterStatus returns the state of one cluster, or [ErrClusterNotFound].
func (w *Watcher) ClusterStatus(name string) (ClusterStatus, error) {
	if m := w.serving(name); m != nil {
		return m.status(), nil
	}
	if w.share != nil {
		if status, listed := w.share.status(name); listed {
			return status, nil
		}
	}
	return ClusterStatus{}, fmt.Errorf("cluster %q: %w", name, ErrClusterNotFound)
}

func (w *Watcher) shareFailure() error {
	if w.share == nil {
		return nil
	}
	return w.share.err()
}

func (w *Watcher) allFaults() []error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Clone(w.faults)
}

// equal leaves out Pending, which is worked out on demand, and messages that change with each attempt.
func (s ClusterStatus) equal(other ClusterStatus) bool {
	return s.State == other.State && s.Reason == other.Reason && s.Secret == other.Secret && s.Server == other.Server &&
		(s.Message == other.Message || s.State == StateDisconnected || s.State == StateDegraded) &&
		maps.Equal(s.Labels, other.Labels) && slices.EqualFunc(s.Problems, other.Problems, Problem.sameAs)
}
