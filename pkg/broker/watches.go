package broker

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
)

// watches are a syncer's mirrors. Pipelines share them where they can, so a plain ResourceConfig takes one on each server.
type watches struct {
	syncer *Syncer

	mu      sync.Mutex
	mirrors []*endpoint.Mirror
}

// exactly returns a mirror that holds no more than scope.
func (w *watches) exactly(scope endpoint.Scope) *endpoint.Mirror {
	return w.find(scope, func(m *endpoint.Mirror) bool { return m.Scope == scope })
}

// covering returns a mirror that holds scope, and perhaps more.
func (w *watches) covering(scope endpoint.Scope) *endpoint.Mirror {
	return w.find(scope, func(m *endpoint.Mirror) bool { return m.Covers(scope) })
}

func (w *watches) find(scope endpoint.Scope, matches func(*endpoint.Mirror) bool) *endpoint.Mirror {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := slices.IndexFunc(w.mirrors, matches); n >= 0 {
		return w.mirrors[n]
	}
	m := endpoint.NewMirror(scope)
	w.mirrors = append(w.mirrors, m)
	w.syncer.launch(func() { w.run(w.syncer.ctx, m) })
	return m
}

// run runs m, and logs and counts each change of its health.
func (w *watches) run(ctx context.Context, m *endpoint.Mirror) {
	side := "local"
	if m.Endpoint == w.syncer.broker {
		side = "broker"
	}
	series := w.syncer.metrics.watch(side, kindName(m.GVK))
	log := logging.From(ctx).With(zap.String("side", side), zap.String("kind", kindName(m.GVK)))
	down, lastReason := false, ""
	setDown := func(now bool) {
		if now && !down {
			series.down.Inc()
		} else if down && !now {
			series.down.Dec()
		}
		down = now
	}
	setDown(true)
	defer setDown(false)
	m.Run(logging.Into(ctx, log), func(health cache.Health) {
		setDown(!health.Live)
		err, reason := health.Err, ""
		if err != nil {
			reason = reasonOf(err)
			series.errors.WithLabelValues(reason).Inc()
		} else if !health.Live {
			return // The list that follows tells whether anything is wrong.
		}
		switch {
		case reason == lastReason:
		case err != nil:
			log.Error("Cannot watch; it will be retried", zap.Error(err), zap.String("namespace", m.Namespace), zap.String("reason", reason))
		default:
			log.Info("Watching again", zap.String("namespace", m.Namespace))
		}
		lastReason = reason
	})
}

func (w *watches) all() []*endpoint.Mirror {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.mirrors)
}

func (w *watches) of(side *endpoint.Endpoint, gvk schema.GroupVersionKind) []*endpoint.Mirror {
	return slices.DeleteFunc(w.all(), func(m *endpoint.Mirror) bool { return m.Endpoint != side || m.GVK != gvk })
}

func (w *watches) failing(side *endpoint.Endpoint) bool {
	return slices.ContainsFunc(w.all(), func(m *endpoint.Mirror) bool { return m.Endpoint == side && m.Err() != nil })
}

// watchError is m.Err, with what m watches.
func watchError(m *endpoint.Mirror) error {
	if err := m.Err(); err != nil {
		return fmt.Errorf("watching %s in %s: %w", kindName(m.GVK), m.Endpoint.Name, err)
	}
	return nil
}

func sameGroupKind(gvk schema.GroupVersionKind) func(schema.GroupVersionKind) bool {
	return func(other schema.GroupVersionKind) bool { return other.GroupKind() == gvk.GroupKind() }
}
