package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// LazyGauge is a series that appears with its first value other than 0, so that a healthy fleet does not pay for it.
type LazyGauge struct {
	gauges *prometheus.GaugeVec
	labels [2]string

	mu      sync.Mutex
	gauge   prometheus.Gauge
	deleted bool
}

// Set does nothing once the series has been deleted.
func (g *LazyGauge) Set(value float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gauge == nil && value != 0 && !g.deleted {
		g.gauge = g.gauges.WithLabelValues(g.labels[:]...)
	}
	if g.gauge != nil {
		g.gauge.Set(value)
	}
}

func (g *LazyGauge) delete() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deleted = true
	g.gauges.DeleteLabelValues(g.labels[:]...)
}
