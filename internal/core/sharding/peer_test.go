package sharding

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/core/metrics"
)

// idleReplica takes no step by itself. It has one cluster, east, that its one peer wins and holds.
func idleReplica(t *testing.T) (r *Replica, peerLease *lease) {
	series, err := metrics.New(t.Name())
	require.NoError(t, err)
	ended, end := context.WithCancel(t.Context())
	end()
	r = New(ended, Config{Group: "g", Identity: "pod-a", Duration: time.Hour, Series: series.Shard()})
	other := New(ended, Config{Group: "g", Identity: "pod-b", Duration: time.Hour})
	peerLease = other.withHolder(other.newLease(other.replicaLeaseName(other.id)), other.id)
	east := other.withHolder(other.newLease(other.clusterLeaseName("east")), other.id)
	east.UID = "1"
	r.Observe(peerLease, false)
	r.Observe(east, false)
	r.Register("east")
	require.False(t, r.Wants("east"))
	return r, peerLease
}

func TestPeerWhoseLeaseWasDeletedWinsNothingButMayStillBeAtWork(t *testing.T) {
	r, peerLease := idleReplica(t)
	r.Observe(peerLease, true)
	require.True(t, r.Wants("east"))
	require.True(t, r.assess("east", true).taken)
}

func TestPeerWhoseLeaseWasEmptiedHoldsNothing(t *testing.T) {
	r, peerLease := idleReplica(t)
	require.True(t, r.assess("east", true).taken)
	r.Observe(withoutHolder(peerLease), false)
	require.False(t, r.assess("east", true).taken)
}
