package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

const (
	defaultWorkers = 8
	minBackoff     = 50 * time.Millisecond
)

// pipeline runs a leg. All work on one source name goes through one key of its queue, so it never runs beside itself.
type pipeline struct {
	leg
	syncer  *Syncer
	sources *endpoint.Mirror
	// siblings are the syncer's pipelines in this direction, this one among them.
	siblings []*pipeline
	// signature is the part of a wire.Source that is the same for all copies.
	signature wire.Source
	series    metrics.Pipeline
	counter   *prometheus.GaugeVec // nil, or with the operation left to give

	ctx   context.Context
	queue *workqueue.Queue[wire.Key]

	mu      sync.Mutex
	records map[wire.Key]*record
	failing map[wire.Key]*record
	shelves map[schema.GroupVersionKind]*shelf
	// unplaced counts those records, and the first list itself until it has been seen. placed is closed at 0.
	unplaced int
	placed   chan struct{}
	// placeless is whether a source in the first list has not said where its copy would go, since a hook has left it out.
	placeless bool
	// refilled is when each member last created a source, since it lost some. lost counts the losses that have not been logged.
	refilled map[string]time.Time
	lost     int
	// cleaned has the source UIDs of the exports that were cleaned up a moment ago.
	cleaned *cache.Expiring
}

// prepare comes before any mirror runs.
func (p *pipeline) prepare(ctx context.Context, workers int) {
	p.ctx = logging.With(ctx, zap.String("direction", p.direction()), zap.String("kind", kindName(p.from.GVK)))
	p.queue = workqueue.New(p.ctx, workqueue.Options{Workers: workers, Backoff: workqueue.Backoff{Min: minBackoff}}, p.work)
	countList := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.countPlacedLocked()
	})
	p.sources.Listen(endpoint.Listener{Changed: p.observe, Listed: func() {
		countList()
		p.reportLost()
	}})
}

// run returns when the pipeline's context has ended and its hooks have returned.
func (p *pipeline) run() {
	p.resyncUntilStopped()
	controller.Drain(p.ctx, p.queue)
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.records {
		p.settleLocked(key, r)
	}
}

func (p *pipeline) resyncUntilStopped() {
	for ticks := time.Tick(p.resync); p.ctx.Err() == nil; {
		select {
		case <-ticks:
			await(p.ctx, p.sources.Replay(p.observe))
		case <-p.ctx.Done():
		}
	}
}

// observe puts a source's change in line, unless a hook or the loop filter drops it.
func (p *pipeline) observe(change endpoint.Change) {
	e := event{op: Update, source: change.New, at: time.Now()}
	switch {
	case change.Old == nil:
		e.op = Create
	case change.New == nil:
		e.op, e.source = Delete, change.Old
	}
	accepted, err := p.accepts(e)
	e.unjudged = err != nil
	refused := !accepted && !e.unjudged
	skipped := refused || e.op == Update && p.isEquivalent(change)
	e.dropped = !p.passes(e.source) || refused && e.op == Delete
	first := change.Backlog && e.op == Create

	key := change.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.placeless = p.placeless || first && refused && !e.dropped
	if r := p.records[key]; r != nil && e.op == Create {
		r.cancelLoss(e)
	}
	if skipped && !e.dropped || e.dropped && p.records[key] == nil {
		return
	}
	switch {
	case e.dropped:
	case e.op == Create:
		p.noteRefillLocked(e.source)
	case e.op == Delete:
		e.lost = p.lossOfLocked(change)
	}
	r := p.recordLocked(key)
	r.add(e)
	if first {
		r.unplaced = true
		p.unplaced++
	}
	p.settleLocked(key, r)
	if change.Backlog {
		p.queue.Defer(key)
	} else {
		p.queue.Add(key)
	}
}

func (p *pipeline) accepts(e event) (accepted bool, err error) {
	if p.shouldProcess == nil {
		return true, nil
	}
	err = guard.Run(func() { accepted = p.shouldProcess(e.source.Unpack(), e.op) })
	return accepted, hookError("should-process", err)
}

func (p *pipeline) isEquivalent(change endpoint.Change) (equivalent bool) {
	if p.equivalent == nil {
		return false
	}
	if err := guard.Run(func() { equivalent = p.equivalent(change.Old.Unpack(), change.New.Unpack()) }); err != nil {
		logging.From(p.ctx).Error("The equivalence hook failed, so the update is processed", append(guard.Fields(err), zap.Stringer("object", change.Key()))...)
	}
	return equivalent
}

func (p *pipeline) recordLocked(key wire.Key) *record {
	if p.records[key] == nil {
		p.records[key] = &record{}
	}
	return p.records[key]
}

// settleLocked follows any change to r: it brings the gauges up to date, and forgets a record that says nothing.
func (p *pipeline) settleLocked(key wire.Key, r *record) {
	pending := r.pending() && p.ctx.Err() == nil
	if pending && !r.counted {
		p.series.Pending.Inc()
	} else if !pending && r.counted {
		p.series.Pending.Dec()
	}
	r.counted = pending
	if pending {
		return
	}
	p.setFailureLocked(key, r, nil)
	if !r.running && r.place == (place{}) {
		delete(p.records, key)
	}
}

func (p *pipeline) markPlacedLocked(r *record) {
	if r.unplaced {
		r.unplaced = false
		p.countPlacedLocked()
	}
}

func (p *pipeline) countPlacedLocked() {
	if p.unplaced--; p.unplaced == 0 {
		close(p.placed)
	}
}

// named says which cluster and object err is about.
func (p *pipeline) named(key wire.Key, err error) error {
	verb := "importing"
	if p.up {
		verb = "exporting"
	}
	return fmt.Errorf("%s: %s %s %s: %w", p.syncer.local.Name, verb, kindName(p.from.GVK), objectName(key), err)
}

// await reports whether all of milestones were closed before ctx ended.
func await(ctx context.Context, milestones ...<-chan struct{}) bool {
	for _, milestone := range milestones {
		select {
		case <-milestone:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
