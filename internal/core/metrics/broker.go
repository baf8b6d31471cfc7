package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Broker hands out the series of one broker syncer. Gauges are added to, never set, since syncers of one name share them.
type Broker struct {
	pending, failing, watchesDown *prometheus.GaugeVec
	runs, writes, watchErrors     *prometheus.CounterVec
	lag                           *prometheus.HistogramVec
}

// NewBroker registers the vectors, or finds the ones that are registered already. A nil registry is controller-runtime's.
func NewBroker(registry prometheus.Registerer, syncer string) (*Broker, error) {
	if registry == nil {
		registry = ctrlmetrics.Registry
	}
	var failure error
	own := prometheus.Labels{"syncer": syncer}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return Register(registry, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: own}, labels), &failure)
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return Register(registry, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: own}, labels), &failure)
	}
	b := &Broker{
		pending:     gauges("skein_broker_pending_objects", "Objects with work that is not finished.", "direction", "kind"),
		failing:     gauges("skein_broker_failing_objects", "Objects whose last attempt failed.", "direction", "kind", "reason"),
		runs:        counters("skein_broker_runs_total", "Attempts to sync an object, by result.", "direction", "kind", "result"),
		writes:      counters("skein_broker_writes_total", "Writes that were sent.", "direction", "kind", "verb"),
		watchesDown: gauges("skein_broker_watches_down", "Watches that do not follow their server.", "side", "kind"),
		watchErrors: counters("skein_broker_watch_errors_total", "Failed attempts to list or watch.", "side", "kind", "reason"),
		lag: Register(registry, prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skein_broker_lag_seconds", Help: "Time from a source's event until its copy was in step.", ConstLabels: own,
			Buckets: prometheus.ExponentialBuckets(0.004, 4, 9),
		}, []string{"direction", "kind"}), &failure),
	}
	if failure != nil {
		return nil, fmt.Errorf("registering metrics: %w", failure)
	}
	return b, nil
}

// Pipeline is the series of one kind in one direction. Each vector has one label left.
type Pipeline struct {
	Pending      prometheus.Gauge
	Lag          prometheus.Observer
	Failing      *prometheus.GaugeVec
	Runs, Writes *prometheus.CounterVec
}

// Pipeline creates the series of a kind in a direction.
func (b *Broker) Pipeline(direction, kind string) Pipeline {
	labels := prometheus.Labels{"direction": direction, "kind": kind}
	return Pipeline{
		Pending: b.pending.With(labels), Lag: b.lag.With(labels),
		Failing: b.failing.MustCurryWith(labels), Runs: b.runs.MustCurryWith(labels), Writes: b.writes.MustCurryWith(labels),
	}
}

// Watch is the series of one kind on one server.
type Watch struct {
	Down   prometheus.Gauge
	Errors *prometheus.CounterVec
}

// Watch creates the series of a kind on a side.
func (b *Broker) Watch(side, kind string) Watch {
	labels := prometheus.Labels{"side": side, "kind": kind}
	return Watch{Down: b.watchesDown.With(labels), Errors: b.watchErrors.MustCurryWith(labels)}
}
