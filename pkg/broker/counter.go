package broker

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// counter is the metric of a SyncCounterOpts. Once its syncer has stopped, another syncer may reuse it.
type counter struct {
	*prometheus.GaugeVec
	user atomic.Pointer[Syncer]
}

// registerCounters registers the metrics of all SyncCounterOpts. If one fails, it releases the others.
func (s *Syncer) registerCounters(config SyncerConfig) error {
	registry := config.Registerer
	if registry == nil {
		registry = prometheus.DefaultRegisterer
	}
	counters := map[int]*counter{}
	for n, r := range config.ResourceConfigs {
		if r.SyncCounterOpts == nil {
			continue
		}
		c, err := s.registerCounter(registry, *r.SyncCounterOpts)
		if err != nil {
			for _, taken := range counters {
				taken.user.Store(nil)
			}
			return fmt.Errorf("ResourceConfigs[%d].SyncCounterOpts: %q: %w", n, r.SyncCounterOpts.Name, err)
		}
		counters[n] = c
	}
	for _, p := range s.pipelines {
		name := "broker -> local for %T"
		if p.up {
			name = "local -> broker for %T"
		}
		if c := counters[p.config]; c != nil {
			p.counter = c.MustCurryWith(prometheus.Labels{"direction": p.directionLabel(), "syncer_name": fmt.Sprintf(name, p.sourceType)})
		}
	}
	return nil
}

func (s *Syncer) registerCounter(registry prometheus.Registerer, opts prometheus.GaugeOpts) (*counter, error) {
	c := &counter{GaugeVec: prometheus.NewGaugeVec(opts, []string{"direction", "operation", "syncer_name"})}
	c.user.Store(s)
	err := registry.Register(c)
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if existing, ok := taken.ExistingCollector.(*counter); ok {
			if user := existing.user.Load(); (user == nil || user.ending()) && existing.user.CompareAndSwap(user, s) {
				return existing, nil
			}
		}
	}
	return c, err
}
