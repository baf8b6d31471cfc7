package multicluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/provider"
	"github.com/skein/skein/internal/core/secrets"
	"github.com/skein/skein/internal/core/sharding"
)

// State is where a cluster stands.
type State string

// The states of a cluster.
const (
	// StateConnecting means that the first probe of the cluster's server has not finished.
	StateConnecting State = cluster.StateConnecting
	// StateReady means that the cluster answers and has no problem.
	StateReady State = cluster.StateReady
	// StateDegraded means that the cluster answers and has a [Problem]. The reason is its first problem's.
	StateDegraded State = cluster.StateDegraded
	// StateDisconnected means that the cluster does not answer, or refuses the credentials. The watcher keeps trying.
	StateDisconnected State = cluster.StateDisconnected
	// StateInvalid means that the Secret or the provider gives no usable configuration, and no earlier one is in use.
	// The reason is one of package kubeconfig's, or [ReasonInvalidRegistration].
	StateInvalid State = cluster.StateInvalid
	// StateLeaving means that the cluster is being removed. Its loops have stopped, and its connection is kept for the ClusterLeaving hooks.
	StateLeaving State = cluster.StateLeaving
	// StateNotOwned means that this replica does not serve the cluster. The one that does knows its state.
	StateNotOwned State = cluster.StateNotOwned
)

// Reasons of a state, a [Problem] or an Event. Those of package kubeconfig occur too.
const (
	ReasonProbing      = cluster.ReasonProbing
	ReasonConnected    = cluster.ReasonConnected
	ReasonUnreachable  = cluster.ReasonUnreachable
	ReasonUnauthorized = cluster.ReasonUnauthorized
	ReasonLeaving      = cluster.ReasonLeaving
	ReasonRemoved      = cluster.ReasonRemoved
	// ReasonWaitingForPlugin means that a connecting cluster's login plugin has said something, which the message has, and is still running.
	ReasonWaitingForPlugin = cluster.ReasonWaitingForPlugin
	// ReasonLeaveFailed means that a ClusterLeaving hook has not succeeded in time.
	ReasonLeaveFailed = cluster.ReasonLeaveFailed
	// ReasonFinalizerFailed means that the finalizer of such a hook cannot be put on a Secret, or taken off it.
	ReasonFinalizerFailed = cluster.ReasonFinalizerFailed
	// ReasonNameConflict means that an older Secret has the cluster's name, or a provider that comes first.
	ReasonNameConflict = secrets.ReasonNameConflict
	// ReasonInvalidRegistration means that a provider's [Registration] has an error, no Config, or a label or a namespace that is not valid.
	ReasonInvalidRegistration = provider.ReasonInvalidRegistration
	// ReasonConfigureFailed means that [Options.Configure] has failed, panicked or not returned.
	ReasonConfigureFailed = cluster.ReasonConfigureFailed

	// ReasonOtherReplica and ReasonNoOwner say who serves a cluster that is [StateNotOwned].
	ReasonOtherReplica = sharding.ReasonOtherReplica
	ReasonNoOwner      = sharding.ReasonNoOwner

	// ReasonRotated means that new credentials have taken effect.
	ReasonRotated = cluster.ReasonRotated
	// ReasonRotationFailed means that new credentials failed their probe. It is repeated until they pass.
	ReasonRotationFailed = cluster.ReasonRotationFailed
	// ReasonCredentialsExpiring means that the token or certificate is in the last tenth of its life, and its last 30 days.
	ReasonCredentialsExpiring = cluster.ReasonCredentialsExpiring

	// ReasonKindNotServed, ReasonForbidden and ReasonWatchFailed say why a kind cannot be watched, for a loop, a controller or a read.
	ReasonKindNotServed = cache.ReasonKindNotServed
	ReasonForbidden     = cache.ReasonForbidden
	ReasonWatchFailed   = cache.ReasonWatchFailed
	// ReasonInvalidObject means that some objects of a kind do not decode, or make a transform panic. The others go on.
	ReasonInvalidObject = cache.ReasonInvalidObject
	// ReasonSetupFailed means that a cluster handler returned an error or panicked.
	ReasonSetupFailed = cluster.ReasonSetupFailed
	// ReasonRunnableFailed means that something added to the member's manager stopped with an error.
	ReasonRunnableFailed = cluster.ReasonRunnableFailed
)

// Status is the state of the whole fleet.
type Status struct {
	// Clusters are sorted by name.
	Clusters []ClusterStatus
	// Rejected are the clusters that got no name, and the sources that cannot be read. The Secrets' come first, and both parts are sorted by source.
	Rejected []Rejection
	// Errors are the watcher's own: bad arguments, a provider that fails or has not synced, and a failure to watch the hub or to hold a Lease.
	Errors []error
	// Stuck has the first 20 keys of translations that are failing or slow, in the order of [Watcher.StuckObjects].
	Stuck []StuckObject
	// Standby is true while the replica is a warm standby. Its clusters' states are those of its own connections and caches.
	Standby bool
}

// ClusterStatus is the state of one cluster.
type ClusterStatus struct {
	Name string
	// Source says where the cluster comes from, such as "Secret ns/name", "ClusterProfile ns/name" or "provider 2". It is empty for [LocalCluster].
	Source string
	// Secret is empty unless the source is a Secret.
	Secret types.NamespacedName
	// Labels are the Secret's or the [Registration]'s, overlaid as [Options.FollowKubernetesClusters] says.
	Labels map[string]string
	// Created is when the source was, if that is an object.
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
	// Stuck has the first 20 of [Watcher.StuckObjects]. They do not make the cluster degraded.
	Stuck []StuckObject
}

const maxStuckInStatus = 20

// StuckObject is an object whose last hook failed, or whose hook has been running for over 10 s.
type StuckObject struct {
	// Loop is the name of a loop, an event watcher or a translation.
	Loop   string
	Object types.NamespacedName
	// Failures counts the calls that have failed in a row.
	Failures int
	// Running is true for a hook that has not returned.
	Running bool
	// Message is the last error, or how long the hook has been running.
	Message string
	Since   time.Time
}

// Problem is a fault that affects a part of the work on a cluster.
type Problem struct {
	// Source is a loop's or a handler's name, "cache of" and a kind, "Secret" or for another source "registration", "credentials", or "runnable" and a number.
	Source  string
	Reason  string
	Message string
	Since   time.Time
}

// String returns the source and the message.
func (p Problem) String() string { return p.Source + ": " + p.Message }

// Rejection is a cluster whose name is unusable or taken, or a provider's source that cannot be read.
type Rejection struct {
	// Source and Secret are as in [ClusterStatus].
	Source string
	Secret types.NamespacedName
	// Cluster is the name that is taken, if that is the reason.
	Cluster string
	Reason  string
	Message string
	Since   time.Time
}

// Status returns the state of the whole fleet.
func (w *Watcher) Status() Status {
	status := Status{Errors: w.allFaults(), Standby: w.fleet.Standby()}
	for _, err := range []error{w.secrets.Err(), w.shard.Err()} {
		if err != nil {
			status.Errors = append(status.Errors, err)
		}
	}
	if w.secrets != nil {
		for _, r := range w.secrets.Rejections() {
			status.Rejected = append(status.Rejected, Rejection{
				Source: "Secret " + r.Secret.String(), Secret: r.Secret, Cluster: r.Cluster, Reason: r.Reason, Message: r.Message, Since: r.Since,
			})
		}
	}
	if w.providers != nil {
		status.Errors = append(status.Errors, w.providers.Errors()...)
		for _, r := range w.providers.Rejections() {
			status.Rejected = append(status.Rejected, Rejection{
				Source: r.Registration.Origin(), Secret: r.Registration.Secret(), Cluster: r.Cluster, Reason: r.Reason, Message: r.Message, Since: r.Since,
			})
		}
	}
	status.Stuck = firstStuck(w.fleet.StuckKeys(), maxStuckInStatus)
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
	s, err := w.fleet.Status(name)
	status := ClusterStatus{
		Name: s.Name, Source: s.Source, Secret: s.SourceKey, Labels: s.Labels, Created: s.Created, Server: s.Server, Owner: s.Owner,
		State: State(s.State), Reason: s.Reason, Message: s.Message, Since: s.Since, Pending: s.Pending,
	}
	for _, problem := range s.Problems {
		status.Problems = append(status.Problems, Problem(problem))
	}
	status.Stuck = firstStuck(w.fleet.Stuck(name), maxStuckInStatus)
	return status, err
}

// StuckObjects returns a cluster's objects whose hooks are failing or slow: the slow ones first, and then the oldest.
// It fails with [ErrClusterNotFound] or [ErrClusterNotOwned].
func (w *Watcher) StuckObjects(cluster string) ([]StuckObject, error) {
	return firstStuck(w.fleet.Stuck(cluster), math.MaxInt), w.fleet.Check(cluster)
}

func firstStuck(all []cluster.StuckObject, limit int) (stuck []StuckObject) {
	for _, each := range all[:min(len(all), limit)] {
		stuck = append(stuck, StuckObject(each))
	}
	return stuck
}

// OnStatusChange calls changed for every cluster that is registered now, and again whenever one joins or
// is removed, or its state, reason, problems, source, server, owner or labels change, until ctx ends. It returns at once.
//
// changed should ask [Watcher.ClusterStatus] for the present state: changes that come faster than it runs
// are folded into one call. Calls for different clusters run at once. An error is logged and retried.
// On a warm standby the calls begin when the replica leads.
func (w *Watcher) OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error {
	if changed == nil {
		return errors.New("OnStatusChange was given a nil function")
	}
	err := w.fleet.OnStatusChange(ctx, func(ctx context.Context, name string) error {
		if name == cluster.Unnamed {
			return nil
		}
		return changed(ctx, name)
	})
	if err != nil {
		return fmt.Errorf("observing the status: %w", err)
	}
	return nil
}
