package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Subscriber is a loop or a handler on one cluster name. It outlives connections, and its
// methods are never called concurrently, so one connection's end always precedes the next one's start.
type Subscriber interface {
	// Start starts work on a connection. It may block until the run's context ends. An error is reported and retried.
	Start(run *Run) error
	// Stop follows a successful Start, once the run's context has ended.
	Stop()
	// Remove says that the cluster was removed, also on a standby. An error is retried until the cluster comes back.
	Remove(ctx context.Context) error
	// Busy reports whether work of a past run is still running.
	Busy() bool
}

// SubscribeOptions describes a subscription.
type SubscribeOptions[T Subscriber] struct {
	// Name appears in the status, the logs and the metrics.
	Name string
	// Clusters selects the clusters to run on; nil selects all.
	Clusters      func(cluster string) bool
	NewSubscriber func(cluster string) T
}

// subscription is a Subscription of any type.
type subscription interface {
	enqueue(cluster string)
	reportRemoval(ctx context.Context, cluster string) bool
}

// Subscription runs a subscriber on every present and future cluster, each independently of the others.
type Subscription[T Subscriber] struct {
	SubscribeOptions[T]
	fleet *Fleet
	ctx   context.Context
	queue *workqueue.Queue[string]

	states sync.Map       // cluster name to *clusterState[T]; looking one up takes no lock that clusters share
	adding sync.Mutex     // keeps a state from being added after stopAll
	active sync.WaitGroup // counts the states
}

// clusterState is what one cluster's subscriber has been told so far.
type clusterState[T Subscriber] struct {
	subscriber       T
	selected         bool
	member           *Member
	run              *Run
	started          bool
	removedWhileBusy bool
	done             func() // ends the fleet's count of this work
}

const (
	minRetry     = 50 * time.Millisecond
	maxRetry     = 10 * time.Second
	busyInterval = 200 * time.Millisecond
)

// Subscribe returns at once. The subscription lasts until ctx ends or the fleet closes.
func Subscribe[T Subscriber](ctx context.Context, f *Fleet, opts SubscribeOptions[T]) (*Subscription[T], error) {
	if cause := errors.Join(context.Cause(ctx), context.Cause(f.ctx)); cause != nil {
		return nil, fmt.Errorf("it can no longer start: %w", cause)
	}
	// The queue goes on after the subscription has ended, to stop its subscribers.
	queueCtx, stopQueue := context.WithCancel(context.WithoutCancel(ctx))
	ctx, end := f.Bind(ctx)

	s := &Subscription[T]{SubscribeOptions: opts, fleet: f, ctx: ctx}
	s.queue = workqueue.New(queueCtx, workqueue.Options{Workers: workqueue.Unlimited, Backoff: workqueue.Backoff{Min: minRetry, Max: maxRetry}}, s.reconcile)
	f.subscribe(opts.Name, func(unique string) { s.Name = unique }, s)

	finish := func() {
		end()
		s.stopAll()
		stopQueue()
		<-s.queue.Idle()
		f.unsubscribe(s.Name)
	}
	if err := f.AfterFunc(ctx, finish); err != nil {
		finish()
		return nil, err
	}
	return s, nil
}

// Subscriber returns the subscriber on a cluster, if the subscription runs there.
func (s *Subscription[T]) Subscriber(cluster string) (subscriber T, ok bool) {
	st := s.state(cluster)
	if st == nil && s.fleet.Member(cluster) != nil {
		st = s.ensureState(cluster)
		s.queue.Add(cluster)
	}
	if st == nil || !st.selected {
		return subscriber, false
	}
	return st.subscriber, true
}

// Ended reports whether the subscription is over.
func (s *Subscription[T]) Ended() bool { return s.ctx.Err() != nil }

func (s *Subscription[T]) enqueue(cluster string) { s.queue.Add(cluster) }

func (s *Subscription[T]) state(cluster string) *clusterState[T] {
	value, _ := s.states.Load(cluster)
	st, _ := value.(*clusterState[T])
	return st
}

func (s *Subscription[T]) log(cluster string) *zap.Logger {
	return logging.Chosen(s.ctx, s.fleet.Log()).With(zap.String("cluster", cluster), zap.String("controller", s.Name))
}

// stopAll stops every subscriber of a subscription that has ended.
func (s *Subscription[T]) stopAll() {
	s.adding.Lock()
	for cluster := range s.states.Range {
		if name, ok := cluster.(string); ok {
			s.queue.Add(name)
		}
	}
	s.adding.Unlock()
	s.active.Wait()
}

// reconcile brings a cluster's subscriber up to date with what has happened to the cluster.
func (s *Subscription[T]) reconcile(_ context.Context, cluster string) workqueue.Outcome {
	// The member and the connection are read first. If either is new, the old one's context has then already ended.
	var member *Member
	var connection *Connection
	if !s.Ended() {
		if member = s.fleet.Member(cluster); member != nil {
			connection = member.Connection()
		}
	}
	st := s.state(cluster)
	if st == nil && member != nil {
		st = s.ensureState(cluster)
	}
	if st == nil {
		return workqueue.Outcome{}
	}

	log := s.log(cluster)
	if st.run != nil && (st.run.Connection != connection || s.Ended()) {
		st.stop(log)
	}
	busy := st.selected && st.subscriber.Busy()
	if st.member != nil && st.member != member && (!busy || !st.removedWhileBusy) {
		if !s.removeIfGone(st) && member == nil {
			return workqueue.Outcome{Retry: true}
		}
		st.removedWhileBusy = busy
	}
	if member == nil && busy {
		// Work that is still running may undo the subscriber's clean-up, so the subscriber is told again after it.
		return workqueue.Outcome{After: busyInterval}
	}
	if member != nil && member != st.member {
		member.subscriptions.Add(1)
	}
	st.member, st.removedWhileBusy = member, false

	switch {
	case member == nil && (s.Ended() || !s.fleet.retains(cluster)):
		s.states.Delete(cluster)
		st.done()
		s.active.Done()
	case connection != nil && !st.started && leasectx.Check(connection.Context) == nil:
		if st.run == nil {
			st.run = newRun(s.ctx, s.Name, connection, log)
		}
		return workqueue.Outcome{Retry: !st.start(log)}
	}
	return workqueue.Outcome{}
}

// ensureState returns the cluster's state, new if need be, or nil if the subscription has ended.
func (s *Subscription[T]) ensureState(cluster string) *clusterState[T] {
	st := &clusterState[T]{selected: s.selects(cluster)}
	if st.selected {
		st.subscriber = s.NewSubscriber(cluster)
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	if taken := s.state(cluster); taken != nil || s.Ended() {
		return taken
	}
	s.active.Add(1)
	st.done = s.fleet.beginWork(cluster)
	s.states.Store(cluster, st)
	return st
}

func (s *Subscription[T]) selects(cluster string) (selected bool) {
	if err := goroutine.RecoverFunc(func() { selected = s.Clusters == nil || s.Clusters(cluster) }); err != nil {
		s.log(cluster).Error("Cluster filter failed; leaving the cluster out", goroutine.LogFields(err)...)
	}
	return selected
}

// removeIfGone calls Remove if the member was removed, and reports false if that must be retried.
func (s *Subscription[T]) removeIfGone(st *clusterState[T]) bool {
	if cause := context.Cause(st.member.ctx); !st.selected || !errors.Is(cause, ErrRemoved) && !errors.Is(cause, errRemovedOnStandby) {
		return true
	}
	return s.remove(st.member.ctx, st.member.name, st.subscriber)
}

func (s *Subscription[T]) reportRemoval(ctx context.Context, cluster string) bool {
	return !s.selects(cluster) || s.remove(ctx, cluster, s.NewSubscriber(cluster))
}

// remove reports false for a failure that should be retried. After this replica's Lease has expired, the new owner reports the removal.
func (s *Subscription[T]) remove(leaseCtx context.Context, cluster string, subscriber T) bool {
	log := s.log(cluster)
	ctx, cancel := leasectx.Bind(logging.Into(s.ctx, log), leaseCtx)
	defer cancel()
	if leasectx.Check(ctx) != nil {
		return true
	}
	err := goroutine.Recover(func() error { return subscriber.Remove(ctx) })
	if err != nil {
		log.Error("ClusterRemoved failed", goroutine.LogFields(err)...)
	}
	return err == nil
}

func (st *clusterState[T]) start(log *zap.Logger) bool {
	if !st.selected {
		st.run.Working()
		return true
	}
	err := goroutine.Recover(func() error { return st.subscriber.Start(st.run) })
	if err != nil && st.run.Context.Err() == nil {
		log.Error("Set-up failed; it will be retried", goroutine.LogFields(err)...)
		st.run.Failing(ReasonSetupFailed, err.Error())
	}
	st.started = err == nil
	return st.started
}

func (st *clusterState[T]) stop(log *zap.Logger) {
	st.run.close()
	if st.started {
		if err := goroutine.RecoverFunc(st.subscriber.Stop); err != nil {
			log.Error("Clean-up failed", goroutine.LogFields(err)...)
		}
	}
	st.run, st.started = nil, false
}
