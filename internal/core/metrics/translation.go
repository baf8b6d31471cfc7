package metrics

import "github.com/prometheus/client_golang/prometheus"

type translationVectors struct {
	runs                                        *prometheus.CounterVec
	failingKeys, conflicts, held, failingWrites *prometheus.GaugeVec
}

// Translation is the series of one keyed translation.
type Translation struct {
	Succeeded, Failed, Panicked                 prometheus.Counter
	FailingKeys, Conflicts, Held, FailingWrites prometheus.Gauge
	// Delete removes the series.
	Delete func()
}

// Translation shares the series with an earlier translation of that name, which may still be stopping.
func (m *Metrics) Translation(name string) Translation {
	v := m.translation
	leave := m.translations.add(name, func() {
		v.runs.DeletePartialMatch(prometheus.Labels{"translation": name})
		for _, gauges := range []*prometheus.GaugeVec{v.failingKeys, v.conflicts, v.held, v.failingWrites} {
			gauges.DeleteLabelValues(name)
		}
	})
	return Translation{
		Succeeded: v.runs.WithLabelValues(name, succeeded), Failed: v.runs.WithLabelValues(name, failed), Panicked: v.runs.WithLabelValues(name, panicked),
		FailingKeys: v.failingKeys.WithLabelValues(name), Conflicts: v.conflicts.WithLabelValues(name),
		Held: v.held.WithLabelValues(name), FailingWrites: v.failingWrites.WithLabelValues(name), Delete: leave,
	}
}
