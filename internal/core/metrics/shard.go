package metrics

import "github.com/prometheus/client_golang/prometheus"

// Ownership is how a cluster stands to a replica. The empty one is not counted.
type Ownership string

// The ownerships.
const (
	Own      Ownership = "own"
	Other    Ownership = "other"
	Unowned  Ownership = "none"
	Draining Ownership = "draining"
)

// Shard is the series of a replica that shares a fleet.
type Shard struct {
	Replicas     prometheus.Gauge
	Acquisitions prometheus.Counter

	held     prometheus.Gauge
	clusters *prometheus.GaugeVec
}

// Shard creates a replica's series.
func (m *Metrics) Shard() Shard {
	for _, ownership := range []Ownership{Own, Other, Unowned, Draining} {
		m.ownership.WithLabelValues(string(ownership))
	}
	return Shard{
		Replicas: m.replicas.WithLabelValues(), Acquisitions: m.acquisitions.WithLabelValues(),
		held: m.leaseHeld.WithLabelValues(), clusters: m.ownership,
	}
}

// SetHeld says whether the replica's Lease is valid.
func (s Shard) SetHeld(held bool) { setTruth(s.held, held) }

// Move counts a cluster under another ownership.
func (s Shard) Move(from, to Ownership) {
	if from != to && from != "" {
		s.clusters.WithLabelValues(string(from)).Dec()
	}
	if from != to && to != "" {
		s.clusters.WithLabelValues(string(to)).Inc()
	}
}
