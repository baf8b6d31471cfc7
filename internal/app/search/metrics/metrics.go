// Package metrics has the Prometheus series of fleet search.
package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	coremetrics "github.com/skein/skein/internal/core/metrics"
)

// Search holds the metric vectors of fleet search.
type Search struct {
	// Requests has the label "code".
	Requests            *prometheus.CounterVec
	documents, failures *prometheus.CounterVec
}

// New registers the vectors, or finds the ones that are registered already.
func New() (*Search, error) {
	var failure error
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return coremetrics.Register(ctrlmetrics.Registry, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels), &failure)
	}
	s := &Search{
		Requests:  counters("skein_search_requests_total", "Requests to the search API, by status code.", "code"),
		documents: counters("skein_search_documents_total", "Documents sent to OpenSearch, by result.", "index", "result"),
		failures:  counters("skein_search_index_failures_total", "Failures after which an index is compared anew.", "index"),
	}
	if failure != nil {
		return nil, fmt.Errorf("registering metrics: %w", failure)
	}
	return s, nil
}

// Index is the series of one index name.
type Index struct {
	Written, Deleted, Rejected, Failures prometheus.Counter
}

// Index creates the series of an index.
func (s *Search) Index(name string) Index {
	return Index{
		Written: s.documents.WithLabelValues(name, "written"), Deleted: s.documents.WithLabelValues(name, "deleted"),
		Rejected: s.documents.WithLabelValues(name, "rejected"), Failures: s.failures.WithLabelValues(name),
	}
}
