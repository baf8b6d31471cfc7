package cluster

import (
	"context"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// OnStatusChange calls changed for every registered cluster, and again when its status changes, until ctx ends or the fleet closes.
// On a standby it starts when the replica leads.
func (f *Fleet) OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error {
	return f.observe(ctx, false, changed)
}

// FollowStatus is OnStatusChange for a function that also runs on a standby, and so must not write or run users' code.
func (f *Fleet) FollowStatus(ctx context.Context, changed func(ctx context.Context, cluster string) error) error {
	return f.observe(ctx, true, changed)
}

func (f *Fleet) observe(ctx context.Context, onStandby bool, changed func(ctx context.Context, cluster string) error) error {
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
	begin := func() {
		f.mu.Lock()
		if ctx.Err() == nil {
			f.observers.Insert(q)
		}
		f.mu.Unlock()
		for _, cluster := range f.Registered() {
			q.Add(cluster)
		}
	}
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
	if onStandby || !f.Standby() {
		begin()
		return nil
	}
	f.goroutines.Go(func() {
		if f.AwaitElected(ctx) == nil {
			begin()
		}
	})
	return nil
}

// IncompleteChanged calls the observers for the name Unnamed. Before the fleet has synced, nothing acts on Incomplete.
func (f *Fleet) IncompleteChanged() {
	if goroutine.IsClosed(f.Synced()) {
		f.StatusChanged(Unnamed)
	}
}

// StatusChanged queues a call of each function that OnStatusChange was given.
func (f *Fleet) StatusChanged(cluster string) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for q := range f.observers {
		q.Add(cluster)
	}
}
