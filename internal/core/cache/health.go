package cache

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein/skein/internal/core/transport"
)

// Health says whether an informer is following the server. Its zero value means that it is about to.
type Health struct {
	Live bool
	// Err is why the last attempt failed.
	Err error
	// Lists counts the lists that the informer has taken. Versions have an order only between two lists:
	// a restored server goes back to lower ones, and the informer then lists again.
	Lists int
}

// Health returns how the informer is doing.
func (i *Informer) Health() Health {
	i.healthMu.Lock()
	defer i.healthMu.Unlock()
	return i.health
}

// Observe calls observer with the informer's health, now and after each attempt, until ctx ends. It must not block.
func (i *Informer) Observe(ctx context.Context, observer func(Health)) {
	i.healthMu.Lock()
	defer i.healthMu.Unlock()
	i.observers[&observer] = struct{}{}
	observer(i.health)
	context.AfterFunc(ctx, func() {
		i.healthMu.Lock()
		defer i.healthMu.Unlock()
		delete(i.observers, &observer)
	})
}

func (i *Informer) observed() bool {
	i.healthMu.Lock()
	defer i.healthMu.Unlock()
	return len(i.observers) > 0
}

func (i *Informer) report(f *feed, health Health) {
	i.healthMu.Lock()
	defer i.healthMu.Unlock()
	f.health = health
	i.health = Health{Live: true, Lists: int(i.lists.Load())}
	for _, each := range i.feeds {
		i.health.Live = i.health.Live && each.health.Live
		if i.health.Err == nil {
			i.health.Err = each.health.Err
		}
	}
	close(i.reported)
	i.reported = make(chan struct{})
	for observer := range i.observers {
		(*observer)(i.health)
	}
}

// failure returns the current error, and a channel that is closed at the next report.
func (i *Informer) failure() (next <-chan struct{}, err error) {
	i.healthMu.Lock()
	defer i.healthMu.Unlock()
	return i.reported, i.health.Err
}

// Retry has a feed that is failing try again now.
func (i *Informer) Retry() {
	for _, f := range i.feeds {
		f.wake.Raise()
	}
}

// awaitReadable returns nil once the store may be read. Through an outage that is the last known
// state; but what the server refuses to tell is not answered from memory.
func (i *Informer) awaitReadable(ctx context.Context) error {
	for first := true; ; first = false {
		next, err := i.failure()
		switch {
		case i.ctx.Err() != nil:
			return i.named(fmt.Errorf("%w: %w", transport.ErrNotConnected, context.Cause(i.ctx)))
		case i.HasSynced() && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err):
			return nil
		case err != nil && !first:
			return i.named(err)
		case err != nil:
			// The failure may be seconds old. A kind that was installed since then should be readable at once.
			i.Retry()
		}
		if first {
			timeout := i.cache.opts.ReadTimeout
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v: %w", timeout, context.DeadlineExceeded))
			defer cancel()
		}
		select {
		case <-next:
		case <-i.ctx.Done():
		case <-ctx.Done():
			return i.named(fmt.Errorf("the cache has not synced: %w", context.Cause(ctx)))
		}
	}
}

// awaitVerdict waits until the informer has synced, or has failed or is overdue for another reason than an outage.
func (i *Informer) awaitVerdict(ctx context.Context) bool {
	deadline, overdue := time.After(i.cache.opts.ReadTimeout-time.Since(i.started)), false
	for {
		next, err := i.failure()
		if i.HasSynced() || i.IsStopped() || (err != nil || overdue) && !errors.Is(err, transport.ErrNotConnected) {
			return true
		}
		select {
		case <-next:
		case <-deadline:
			overdue = true
		case <-i.ctx.Done():
		case <-ctx.Done():
			return false
		}
	}
}
