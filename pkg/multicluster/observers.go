package multicluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
)

// OnStatusChange calls changed for every cluster that is registered now, and again whenever one joins or
// is removed, or its state, reason, problems, server, owner or labels change, until ctx ends. It returns at once.
//
// changed should ask [Watcher.ClusterStatus] for the present state: changes that come faster than it runs
// are folded into one call. Calls for different clusters run at once. An error is logged and retried.
func (w *Watcher) OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error {
	if changed == nil {
		return errors.New("OnStatusChange was given a nil function")
	}
	ctx, cancel := context.WithCancel(ctx)
	q := workqueue.New(ctx, workqueue.Options{Workers: workqueue.Unlimited}, func(ctx context.Context, cluster string) workqueue.Outcome {
		log := logging.Chosen(ctx, w.log.Load()).With(zap.String("cluster", cluster))
		err := guard.Call(func() error { return changed(logging.Into(ctx, log), cluster) })
		if err != nil && ctx.Err() == nil {
			log.Error("Status observer failed; it will be retried", guard.Fields(err)...)
		}
		return workqueue.Outcome{Retry: err != nil}
	})
	if !w.observers.add(q, cancel) {
		cancel()
		return fmt.Errorf("observing the status: %w", ErrShutdown)
	}
	w.goroutines.AfterFunc(ctx, func() {
		w.observers.remove(q)
		<-q.Idle()
	})
	for _, cluster := range w.ListClusters() {
		q.Add(cluster)
	}
	return nil
}

// observers are the queues behind OnStatusChange.
type observers struct {
	mu     sync.RWMutex
	queues map[*workqueue.Queue[string]]context.CancelFunc
	closed bool
}

func (o *observers) add(q *workqueue.Queue[string], cancel context.CancelFunc) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues == nil {
		o.queues = map[*workqueue.Queue[string]]context.CancelFunc{}
	}
	o.queues[q] = cancel
	return !o.closed
}

func (o *observers) remove(q *workqueue.Queue[string]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.queues, q)
}

func (o *observers) notify(cluster string) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for q := range o.queues {
		q.Add(cluster)
	}
}

func (o *observers) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for _, cancel := range o.queues {
		cancel()
	}
}
