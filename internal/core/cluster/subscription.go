package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"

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

	// Selector follows the clusters' labels; nil matches all. On a cluster that it rejects, the subscriber
	// is started only if WatchesDeselected is set, with a run that is Deselected.
	Selector          labels.Selector
	WatchesDeselected bool

	// Leaving, if set, is called after the subscriber on a leaving cluster has stopped. An error is retried until the time is up, unless it is terminal.
	Leaving func(ctx context.Context, cluster string) error
	// Known, if set, returns the clusters of earlier processes. Those that are gone get Remove. An error is retried.
	Known func(ctx context.Context) ([]string, error)
}

// subscription is a Subscription of any type.
type subscription interface {
	enqueue(cluster string)
	followLabels(m *Member)
	// leavingHook returns the subscription's name without its number, or nothing if it has no such hook.
	leavingHook() string
	reportRemoval(ctx context.Context, cluster string) bool
}

// Subscription runs a subscriber on every present and future cluster, each independently of the others.
type Subscription[T Subscriber] struct {
	SubscribeOptions[T]
	baseName string
	fleet    *Fleet
	ctx      context.Context
	queue    *workqueue.Queue[string]

	states         sync.Map       // cluster name to *clusterState[T]; looking one up takes no lock that clusters share
	adding         sync.Mutex     // keeps a state from being added after stopAll
	active         sync.WaitGroup // counts the states
	known          sync.Map       // the names from Known that have not had Remove
	askingForKnown atomic.Bool
	loggedHold     atomic.Bool
}

// clusterState is what one cluster's subscriber has been told so far.
type clusterState[T Subscriber] struct {
	subscriber       T
	selected         bool // by name
	matched          bool // by its labels, at some time
	member           *Member
	run              atomic.Pointer[Run]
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

	s := &Subscription[T]{SubscribeOptions: opts, baseName: opts.Name, fleet: f, ctx: ctx}
	s.askingForKnown.Store(opts.Known != nil)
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
	if opts.Known != nil {
		f.goroutines.Go(s.askForKnown)
	}
	return s, nil
}

// Subscriber returns the subscriber on a cluster, if the subscription runs there.
func (s *Subscription[T]) Subscriber(cluster string) (subscriber T, ok bool) {
	st, member := s.state(cluster), s.fleet.Member(cluster)
	if st == nil && member != nil {
		st = s.ensureState(cluster)
		s.queue.Add(cluster)
	}
	if st == nil || !st.selected || member != nil && !s.matches(member) {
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
	return s.subscriptionLog().With(zap.String("cluster", cluster))
}

func (s *Subscription[T]) subscriptionLog() *zap.Logger {
	return logging.Chosen(s.ctx, s.fleet.Log()).With(zap.String("controller", s.Name))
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
		return s.removeIfKnown(cluster)
	}

	log := s.log(cluster)
	if run := st.run.Load(); run != nil && (run.Connection != connection || run.Context.Err() != nil || s.Ended()) {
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
	st.matched = st.matched || member != nil && s.matches(member)

	switch {
	case member == nil && (s.Ended() || !s.fleet.retains(cluster)):
		s.states.Delete(cluster)
		st.done()
		s.active.Done()
		return s.removeIfKnown(cluster)
	case connection != nil && !st.started && leasectx.Check(connection.Context) == nil:
		return workqueue.Outcome{Retry: !s.start(st, connection, log)}
	case member != nil && st.run.Load() == nil:
		return workqueue.Outcome{Retry: !s.leave(st, member)}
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

func (s *Subscription[T]) start(st *clusterState[T], connection *Connection, log *zap.Logger) bool {
	run := st.run.Load()
	if run == nil {
		run = newRun(s.ctx, s.Name, connection, log)
		run.Deselected = !s.matches(st.member)
		st.matched = st.matched || !run.Deselected
		st.run.Store(run)
		if s.Selector != nil && st.selected {
			log.Info("Checked the cluster's labels", zap.Stringer("selector", s.Selector), zap.Bool("selected", !run.Deselected))
		}
		s.followLabels(st.member) // They may have changed before the run could be found.
	}
	if !st.selected || run.Deselected {
		run.Working()
	}
	if !st.selected || run.Deselected && !s.WatchesDeselected {
		return true
	}
	err := goroutine.Recover(func() error { return st.subscriber.Start(run) })
	if err != nil && run.Context.Err() == nil {
		log.Error("Set-up failed; it will be retried", goroutine.LogFields(err)...)
		run.Failing(ReasonSetupFailed, err.Error())
	}
	st.started = err == nil
	return st.started
}

func (st *clusterState[T]) stop(log *zap.Logger) {
	st.run.Swap(nil).close()
	if st.started {
		if err := goroutine.RecoverFunc(st.subscriber.Stop); err != nil {
			log.Error("Clean-up failed", goroutine.LogFields(err)...)
		}
	}
	st.started = false
}
