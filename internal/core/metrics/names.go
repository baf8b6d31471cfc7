package metrics

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.collectors {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.collectors {
		collector.Collect(out)
	}
}

// Serve puts the series into the process's registry until stop is called. Their label "watcher" is the
// watcher's name or, while another watcher has that, name#2 and so on.
//
// manager, unless it is nil, stands for the watcher's manager. Serve fails if that has another watcher of the same name.
func (m *Metrics) Serve(manager <-chan struct{}) (stop func(), err error) {
	m.manager = manager
	for n := 1; ; n++ {
		registry := labelled(numbered(m.watcher, n))
		other := Register(registry, m, &err)
		switch {
		case err != nil:
			return nil, fmt.Errorf("registering metrics: %w", err)
		case other == m:
			return func() { registry.Unregister(m) }, nil
		case manager != nil && other.manager == manager:
			return nil, fmt.Errorf("the manager has two watchers named %q, and one's health checks would hide the other's: set Options.Name", m.watcher)
		}
	}
}

// Shared returns the series that all callers with one name share. They are served for the life of the process.
func Shared(watcher string) (*Metrics, error) {
	m, err := New(watcher)
	if err != nil {
		return nil, err
	}
	if m = Register(labelled(watcher), m, &err); err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}
	return m, nil
}

func labelled(watcher string) prometheus.Registerer {
	return prometheus.WrapRegistererWith(prometheus.Labels{"watcher": watcher}, ctrlmetrics.Registry)
}

func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s#%d", name, n)
}

// Loop creates the series of a loop on a cluster. Until Delete, other loops of that name there are labelled name#2 and so on.
func (m *Metrics) Loop(cluster, name string) Loop {
	for n := 1; ; n++ {
		label := numbered(name, n)
		if leave := m.loopsOnClusters.addFirst([2]string{cluster, label}); leave != nil {
			series := m.newLoop(cluster, label)
			deleteSeries := series.Delete
			series.Delete = sync.OnceFunc(func() {
				deleteSeries()
				leave()
			})
			return series
		}
	}
}
