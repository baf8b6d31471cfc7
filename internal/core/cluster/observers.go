package cluster

import (
	"context"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// OnStatusChange calls changed for every registered cluster, and again when its status changes, until ctx ends or the fleet closes.
func (f *Fleet) OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error {
	if err := f.Err(); err != nil {
		return err
	}
	ctx, cancel := f.Bind(ctx)
	q := workqueue.New(ctx, workqueue.Options{Workers: workqueue.Unlimited}, func(ctx context.Context, cluster string) workqueue.Outcome {
		log := logging.Chosen(ctx, f.Log()).With(zap.String("cluster", cluster))
		err := goroutine.Recover(func() error { return changed(logging.Into(ctx, log), cluster) })
		if err != nil && ctx.Err() == nil {
			log.Error("Status observer failed; it will be retried", goroutine.LogFields(err)...)
		}
		return workqueue.Outcome{Retry: err != nil}
	})
	f.mu.Lock()
	f.observers.Insert(q)
	f.mu.Unlock()
	finish := func() {
		cancel()
		f.mu.Lock()
		f.observers.Delete(q)
		f.mu.Unlock()
		<-q.Idle()
	}
	if err := f.AfterFunc(ctx, finish); err != nil {
		finish()
		return err
	}
	for _, cluster := range f.Registered() {
		q.Add(cluster)
	}
	return nil
}

// StatusChanged queues a call of each function that OnStatusChange was given.
func (f *Fleet) StatusChanged(cluster string) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for q := range f.observers {
		q.Add(cluster)
	}
}
