package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// maxLine is how many events may wait for one object before its updates are merged.
	maxLine = 1000
	// DefaultMaxBacklogBytes bounds the events that wait for one handler, on all clusters together.
	DefaultMaxBacklogBytes = 32 << 20
	// eventOverhead is about what an event takes besides its object's compressed bytes.
	eventOverhead = 512
)

// Handler is called with one change that passed the predicates.
type Handler func(ctx context.Context, cluster string, mgr manager.Manager, change Change) error

// StartBacklog starts a loop that gives handle every change. maxBytes is 0 for the default.
func StartBacklog(ctx context.Context, f *cluster.Fleet, config Config, maxBytes int64, handle Handler) (*Loop[*Backlog], error) {
	if maxBytes < 0 {
		return nil, fmt.Errorf("option MaxBacklogBytes is %d: it cannot be negative", maxBytes)
	}
	shared := &budget{max: cmp.Or(maxBytes, DefaultMaxBacklogBytes)}
	return start(ctx, f, config, func(name string) *Backlog { return newBacklog(name, shared, handle) }, (*Backlog).bytes)
}

// Backlog is a Reconciler that hands over each object's changes one by one, in order. A change that fails stays first in its line.
//
// Over its budget it merges each line into its net effect, as an outage would. Deletions cannot be merged away,
// so if they alone are over the budget, new objects wait in the cache until the handler has caught up.
type Backlog struct {
	cluster string
	handle  Handler
	usage   *usage

	mu    sync.Mutex
	lines map[client.ObjectKey][]queued
	// deletions is the part of the usage that is Delete events.
	deletions int64
	merging   bool
	warned    bool
}

type queued struct {
	Change
	// size is 0 until the change has had to wait. That spares a handler which keeps up the cost of measuring.
	size    int64
	running bool
}

func newBacklog(cluster string, shared *budget, handle Handler) *Backlog {
	b := &Backlog{cluster: cluster, handle: handle, usage: &usage{budget: shared}, lines: map[client.ObjectKey][]queued{}}
	// What the backlog holds is freed with it, and no sooner.
	runtime.AddCleanup(b, (*usage).release, b.usage)
	return b
}

func (b *Backlog) bytes() int64 { return b.usage.bytes.Load() }

// Observe implements Reconciler.
func (b *Backlog) Observe(change Change) bool {
	if !change.Passed {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	line := b.lines[change.Key()]
	line = append(line, queued{Change: change})
	if change.Type == Generic { // Nothing else bounds how many objects a sender names.
		b.measure(&line[len(line)-1])
	}
	if n := len(line); n > 1 {
		b.measure(&line[n-2])
		b.measure(&line[n-1])
		if b.merging || n > maxLine && change.Type == Update && line[n-2].Type == Update {
			line = b.mergeLast(line)
		}
	}
	b.setLine(change.Key(), line)
	b.enforceBudget()
	return true
}

// Offer is Observe for a change whose sender can be refused.
func (b *Backlog) Offer(change Change) error {
	b.mu.Lock()
	full, over := len(b.lines[change.Key()]) >= maxLine, b.usage.over(b.bytes())
	b.mu.Unlock()
	switch {
	case full:
		return fmt.Errorf("%d events are already waiting for %s", maxLine, change.Key())
	case over:
		return fmt.Errorf("%d bytes of events are already waiting", b.bytes())
	}
	b.Observe(change)
	return nil
}

// Process implements Reconciler.
func (b *Backlog) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (outcome workqueue.Outcome, err error) {
	first, found, err := b.begin(ctx, key)
	if !found || err != nil {
		return outcome, err
	}
	done := false // also after a panic
	// The rest of the line goes to the back of the queue, so that one busy object does not starve the others.
	defer func() { outcome.Again = b.finish(key, done) && done }()
	err = b.handle(ctx, b.cluster, mgr, first)
	done = err == nil || IsTerminal(err)
	return outcome, err
}

func (b *Backlog) begin(ctx context.Context, key client.ObjectKey) (first Change, found bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.merging && !b.warned {
		logging.From(ctx).Warn("The handler has fallen too far behind; waiting events are merged into their net effect", zap.Int64("maxBytes", b.usage.budget.max))
	}
	b.warned = b.merging
	line := b.lines[key]
	if len(line) == 0 {
		return first, false, nil
	}
	// A line with a deletion of its own must go on, or it would wait for itself.
	if line[0].Type == Create && b.usage.over(b.deletions) && !slices.ContainsFunc(line, func(event queued) bool { return event.Type == Delete }) {
		return first, true, fmt.Errorf("new objects wait until the handler has caught up on %d bytes of deletions", b.deletions)
	}
	line[0].running = true
	return line[0].Change, true, nil
}

// finish reports whether the line has more.
func (b *Backlog) finish(key client.ObjectKey, done bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	line := b.lines[key]
	if line[0].running = false; done {
		b.drop(&line[0])
		line = line[1:]
	} else if b.measure(&line[0]); b.merging {
		line = b.mergeAll(line)
	}
	b.setLine(key, line)
	b.enforceBudget()
	return len(line) > 0
}

// Unfinished implements Reconciler.
func (b *Backlog) Unfinished() []client.ObjectKey {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.lines))
}

func (b *Backlog) setLine(key client.ObjectKey, line []queued) {
	if len(line) == 0 {
		delete(b.lines, key)
	} else {
		b.lines[key] = line
	}
}
