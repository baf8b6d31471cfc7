package metrics

import "github.com/prometheus/client_golang/prometheus"

// The results of a run.
const succeeded, failed, panicked = "success", "error", "panic"

// Controller is the series of one controller-runtime controller on one cluster.
type Controller struct {
	Depth, Running              prometheus.Gauge
	Succeeded, Failed, Panicked prometheus.Counter
	Duration                    prometheus.Observer
	// Delete removes the series.
	Delete func()
}

// Controller returns series that look like those of a loop named "controller/" and name.
// It shares them with the controller of the cluster's next connection, which may start before this one has stopped.
func (m *Metrics) Controller(cluster, name string) Controller {
	loop := "controller/" + name
	leaveLoop := m.loops.add(loop, func() { m.duration.DeleteLabelValues(loop) })
	leaveCluster := m.loopsOnClusters.add([2]string{cluster, loop}, func() {
		m.running.DeleteLabelValues(cluster, loop)
		m.depth.DeleteLabelValues(cluster, loop)
		for _, result := range []string{succeeded, failed, panicked} {
			m.calls.DeleteLabelValues(cluster, loop, result)
		}
	})
	return Controller{
		Depth:     m.depth.WithLabelValues(cluster, loop),
		Running:   m.running.WithLabelValues(cluster, loop),
		Succeeded: m.calls.WithLabelValues(cluster, loop, succeeded),
		Failed:    m.calls.WithLabelValues(cluster, loop, failed),
		Panicked:  m.calls.WithLabelValues(cluster, loop, panicked),
		Duration:  m.duration.WithLabelValues(loop),
		Delete: func() {
			leaveCluster()
			leaveLoop()
		},
	}
}
