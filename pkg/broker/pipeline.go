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
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

const (
	defaultWorkers = 8
	minBackoff     = 50 * time.Millisecond
)

// pipeline syncs one direction. Its queue is keyed by source name, so one source is never handled by two workers at once.
type pipeline struct {
	direction
	syncer  *Syncer
	sources *endpoint.Mirror
	// siblings are all of the syncer's pipelines in this direction, including this one.
	siblings []*pipeline
	// sourceTemplate is the part of a wire.Source that is the same for all copies.
	sourceTemplate wire.Source
	series         pipelineSeries
	counter        *prometheus.GaugeVec // nil, or curried with every label but the operation

	ctx   context.Context
	queue *workqueue.Queue[wire.Key]

	mu            sync.Mutex
	records       map[wire.Key]*record
	failing       map[wire.Key]*record
	targetIndexes map[schema.GroupVersionKind]*targetIndex
	// unlocated counts the sources of the first list whose copy's location is not known yet, plus one until that list has arrived. located is
	// closed when it reaches 0.
	unlocated int
	located   chan struct{}
	// locationUnknown is whether a hook has skipped a source of the first list, so that the location of its copy will never be known.
	locationUnknown bool
	// refilled has the time at which each member last created a source after losing some. lost counts the losses not yet logged.
	refilled map[string]time.Time
	lost     int
	// cleaned has the source UIDs of the exports that were recently cleaned up.
	cleaned *cache.Expiring
}

// prepare creates the queue and subscribes to the sources. It must be called before any mirror runs.
func (p *pipeline) prepare(ctx context.Context, workers int) {
	p.ctx = logging.With(ctx, zap.String("direction", p.directionLabel()), zap.String("kind", kindName(p.from.GVK)))
	p.queue = workqueue.New(p.ctx, workqueue.Options{Workers: workers, Backoff: workqueue.Backoff{Min: minBackoff}}, p.work)
	countList := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.countLocatedLocked()
	})
	p.sources.Listen(endpoint.Listener{Changed: p.observe, Watching: func() {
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
		p.refreshLocked(key, r)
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

// observe queues a source's change, unless a hook or the loop filter drops it.
func (p *pipeline) observe(change endpoint.Change) {
	e := event{op: Update, source: change.New, at: time.Now()}
	switch {
	case change.Old == nil:
		e.op = Create
	case change.New == nil:
		e.op, e.source = Delete, change.Old
	}
	accepted, err := p.accepts(e)
	e.filterFailed = err != nil
	refused := !accepted && !e.filterFailed
	skipped := refused || e.op == Update && p.isEquivalent(change)
	e.dropped = !p.passes(e.source) || refused && e.op == Delete
	first := change.Backlog && e.op == Create

	key := change.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.locationUnknown = p.locationUnknown || first && refused && !e.dropped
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
		r.unlocated = true
		p.unlocated++
	}
	p.refreshLocked(key, r)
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
	err = goroutine.RecoverFunc(func() { accepted = p.shouldProcess(e.source.Unpack(), e.op) })
	return accepted, hookError("should-process", err)
}

func (p *pipeline) isEquivalent(change endpoint.Change) (equivalent bool) {
	if p.equivalent == nil {
		return false
	}
	if err := goroutine.RecoverFunc(func() { equivalent = p.equivalent(change.Old.Unpack(), change.New.Unpack()) }); err != nil {
		logging.From(p.ctx).Error("The equivalence hook failed, so the update is processed", append(goroutine.LogFields(err), zap.Stringer("object", change.Key()))...)
	}
	return equivalent
}

func (p *pipeline) recordLocked(key wire.Key) *record {
	if p.records[key] == nil {
		p.records[key] = &record{}
	}
	return p.records[key]
}

// refreshLocked must be called after any change to r. It updates the gauges, and deletes a record that has no work and no copy.
func (p *pipeline) refreshLocked(key wire.Key, r *record) {
	pending := r.pending() && p.ctx.Err() == nil
	if pending && !r.counted {
		p.series.pending.Inc()
	} else if !pending && r.counted {
		p.series.pending.Dec()
	}
	r.counted = pending
	if pending {
		return
	}
	p.setFailureLocked(key, r, nil)
	if !r.running && r.location == (location{}) {
		delete(p.records, key)
	}
}

func (p *pipeline) markLocatedLocked(r *record) {
	if r.unlocated {
		r.unlocated = false
		p.countLocatedLocked()
	}
}

func (p *pipeline) countLocatedLocked() {
	if p.unlocated--; p.unlocated == 0 {
		close(p.located)
	}
}

// named adds the cluster and the object to err.
func (p *pipeline) named(key wire.Key, err error) error {
	verb := "importing"
	if p.up {
		verb = "exporting"
	}
	return fmt.Errorf("%s: %s %s %s: %w", p.syncer.local.Name, verb, kindName(p.from.GVK), objectName(key), err)
}

// await reports whether all channels were closed before ctx ended.
func await(ctx context.Context, channels ...<-chan struct{}) bool {
	for _, channel := range channels {
		select {
		case <-channel:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
