package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/workqueue"
)

// MaxBacklog is how many events may wait for one object before its updates are merged.
const MaxBacklog = 1000

// Backlog is a Worker that hands over each object's changes one by one, in order.
// A change that fails stays first in its line.
type Backlog struct {
	handle func(ctx context.Context, change Change) error

	mu    sync.Mutex
	lines map[client.ObjectKey][]Change
}

// NewBacklog returns a Backlog that calls handle with the changes that pass the predicates.
func NewBacklog(handle func(ctx context.Context, change Change) error) *Backlog {
	return &Backlog{handle: handle, lines: map[client.ObjectKey][]Change{}}
}

// Observe implements Worker.
func (b *Backlog) Observe(change Change) bool {
	if !change.Passed {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	line := b.lines[change.Key()]
	if len(line) >= MaxBacklog && change.Type == Update {
		if last := &line[len(line)-1]; last.Type == Update && last.Object.UID == change.Object.UID {
			last.Object = change.Object
			return true
		}
	}
	b.lines[change.Key()] = append(line, change)
	return true
}

// Offer is Observe for a change whose sender can be refused.
func (b *Backlog) Offer(change Change) error {
	b.mu.Lock()
	full := len(b.lines[change.Key()]) >= MaxBacklog
	b.mu.Unlock()
	if full {
		return fmt.Errorf("%d events are already waiting for %s", MaxBacklog, change.Key())
	}
	b.Observe(change)
	return nil
}

// Process implements Worker.
func (b *Backlog) Process(ctx context.Context, _ manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	b.mu.Lock()
	line := b.lines[key]
	if len(line) == 0 {
		b.mu.Unlock()
		return workqueue.Outcome{}, nil
	}
	first := line[0]
	b.mu.Unlock()

	err := b.handle(ctx, first)
	if err != nil && !IsTerminal(err) {
		return workqueue.Outcome{}, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	line = b.lines[key]
	line[0] = Change{}
	if len(line) == 1 {
		delete(b.lines, key)
		return workqueue.Outcome{}, err
	}
	b.lines[key] = line[1:]
	// The rest go to the back of the queue, so that one busy object does not starve the others.
	return workqueue.Outcome{Again: true}, err
}

// Unfinished implements Worker.
func (b *Backlog) Unfinished() []client.ObjectKey {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.lines))
}
