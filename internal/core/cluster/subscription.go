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
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
)

// Subscriber is a subscriber's presence on one cluster name. It outlives connections, and its
// methods are never called concurrently, so one connection's end always precedes the next one's start.
type Subscriber interface {
	// Start starts work on a connection. It may block until the attachment's context ends. An error is reported and retried.
	Start(a *Run) error
	// Stop follows a successful Start, once the attachment's context has ended.
	Stop()
	// Remove says that the cluster was removed. An error is retried until the cluster comes back.
	Remove(ctx context.Context) error
	// Busy reports whether work of a past attachment is still running.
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

// Subscription runs a tenant on every present and future cluster, each independently of the others.
type Subscription[T Subscriber] struct {
	SubscribeOptions[T]
	fleet *Fleet
	ctx   context.Context
	steps *workqueue.Queue[string]

	seats    sync.Map // cluster name to *seat[T]; looking one up takes no lock that clusters share
	seating  sync.Mutex
	occupied sync.WaitGroup
}

// seat is what a tenant has been told so far.
type seat[T Subscriber] struct {
	tenant        T
	selected      bool
	member        *Member
	attachment    *Run
	attached      bool
	toldWhileBusy bool
	vacate        func()
}

const (
	minRetry     = 50 * time.Millisecond
	maxRetry     = 10 * time.Second
	busyInterval = 200 * time.Millisecond
)

// Subscribe returns at once. The subscription lasts until ctx ends or the fleet closes.
func Subscribe[T Subscriber](ctx context.Context, f *Fleet, subscriber SubscribeOptions[T]) (*Subscription[T], error) {
	if cause := errors.Join(context.Cause(ctx), context.Cause(f.ctx)); cause != nil {
		return nil, fmt.Errorf("it can no longer start: %w", cause)
	}
	// Steps go on after the subscription has ended, to detach its tenants.
	stepping, stopStepping := context.WithCancel(context.WithoutCancel(ctx))
	ctx, end := f.Bind(ctx)

	s := &Subscription[T]{SubscribeOptions: subscriber, fleet: f, ctx: ctx}
	s.steps = workqueue.New(stepping, workqueue.Options{Workers: workqueue.Unlimited, Backoff: workqueue.Backoff{Min: minRetry, Max: maxRetry}}, s.step)
	f.enrol(subscriber.Name, func(unique string) { s.Name = unique }, s)

	finish := func() {
		end()
		s.vacate()
		stopStepping()
		<-s.steps.Idle()
		f.withdraw(s.Name)
	}
	if err := f.AfterFunc(ctx, finish); err != nil {
		finish()
		return nil, err
	}
	return s, nil
}

// Subscriber returns the tenant on a cluster, if the subscription runs there.
func (s *Subscription[T]) Subscriber(cluster string) (tenant T, ok bool) {
	st := s.seat(cluster)
	if st == nil && s.fleet.Member(cluster) != nil {
		st = s.takeSeat(cluster)
		s.steps.Add(cluster)
	}
	if st == nil || !st.selected {
		return tenant, false
	}
	return st.tenant, true
}

// Ended reports whether the subscription is over.
func (s *Subscription[T]) Ended() bool { return s.ctx.Err() != nil }

func (s *Subscription[T]) notify(cluster string) { s.steps.Add(cluster) }

func (s *Subscription[T]) seat(cluster string) *seat[T] {
	value, _ := s.seats.Load(cluster)
	st, _ := value.(*seat[T])
	return st
}

func (s *Subscription[T]) log(cluster string) *zap.Logger {
	return logging.Chosen(s.ctx, s.fleet.Log()).With(zap.String("cluster", cluster), zap.String("controller", s.Name))
}

// vacate detaches every tenant of a subscription that has ended.
func (s *Subscription[T]) vacate() {
	s.seating.Lock()
	for cluster := range s.seats.Range {
		if name, ok := cluster.(string); ok {
			s.steps.Add(name)
		}
	}
	s.seating.Unlock()
	s.occupied.Wait()
}

// step brings a cluster's tenant up to date with what has happened to the cluster.
func (s *Subscription[T]) step(_ context.Context, cluster string) workqueue.Outcome {
	// These are read first: by the time that they have a successor, their predecessors' contexts have ended.
	var member *Member
	var connection *Connection
	if !s.Ended() {
		if member = s.fleet.Member(cluster); member != nil {
			connection = member.Connection()
		}
	}
	st := s.seat(cluster)
	if st == nil && member != nil {
		st = s.takeSeat(cluster)
	}
	if st == nil {
		return workqueue.Outcome{}
	}

	log := s.log(cluster)
	if st.attachment != nil && (st.attachment.Connection != connection || s.Ended()) {
		st.detach(log)
	}
	busy := st.selected && st.tenant.Busy()
	if st.member != nil && st.member != member && (!busy || !st.toldWhileBusy) {
		if !s.removed(st) && member == nil {
			return workqueue.Outcome{Retry: true}
		}
		st.toldWhileBusy = busy
	}
	if member == nil && busy {
		// Work that is still running may undo the tenant's clean-up, so the tenant is told again after it.
		return workqueue.Outcome{After: busyInterval}
	}
	if member != nil && member != st.member {
		member.seats.Add(1)
	}
	st.member, st.toldWhileBusy = member, false

	switch {
	case member == nil && (s.Ended() || !s.fleet.kept(cluster)):
		s.seats.Delete(cluster)
		st.vacate()
		s.occupied.Done()
	case connection != nil && !st.attached && leasectx.Check(connection.Context) == nil:
		if st.attachment == nil {
			st.attachment = newRun(s.ctx, s.Name, connection, log)
		}
		return workqueue.Outcome{Retry: !st.attach(log)}
	}
	return workqueue.Outcome{}
}

// takeSeat returns the cluster's seat, or nil if the subscription has ended.
func (s *Subscription[T]) takeSeat(cluster string) *seat[T] {
	st := &seat[T]{selected: s.selects(cluster)}
	if st.selected {
		st.tenant = s.NewSubscriber(cluster)
	}
	s.seating.Lock()
	defer s.seating.Unlock()
	if taken := s.seat(cluster); taken != nil || s.Ended() {
		return taken
	}
	s.occupied.Add(1)
	st.vacate = s.fleet.Occupy(cluster)
	s.seats.Store(cluster, st)
	return st
}

func (s *Subscription[T]) selects(cluster string) (selected bool) {
	if err := guard.Run(func() { selected = s.Clusters == nil || s.Clusters(cluster) }); err != nil {
		s.log(cluster).Error("Cluster filter failed; leaving the cluster out", guard.Fields(err)...)
	}
	return selected
}

// removed tells the tenant if its member was removed, and reports whether that is done with.
func (s *Subscription[T]) removed(st *seat[T]) bool {
	if !st.selected || !errors.Is(context.Cause(st.member.Context), ErrRemoved) {
		return true
	}
	return s.remove(st.member.Context, st.member.Name, st.tenant)
}

func (s *Subscription[T]) tellRemoved(ctx context.Context, cluster string) bool {
	return !s.selects(cluster) || s.remove(ctx, cluster, s.NewSubscriber(cluster))
}

// remove reports false for a failure that should be retried. Past the term that within is part of, the removal is not its to tell.
func (s *Subscription[T]) remove(within context.Context, cluster string, tenant T) bool {
	log := s.log(cluster)
	ctx, cancel := leasectx.Bind(logging.Into(s.ctx, log), within)
	defer cancel()
	if leasectx.Check(ctx) != nil {
		return true
	}
	err := guard.Call(func() error { return tenant.Remove(ctx) })
	if err != nil {
		log.Error("ClusterRemoved failed", guard.Fields(err)...)
	}
	return err == nil
}

func (st *seat[T]) attach(log *zap.Logger) bool {
	if !st.selected {
		st.attachment.Working()
		return true
	}
	err := guard.Call(func() error { return st.tenant.Start(st.attachment) })
	if err != nil && st.attachment.Context.Err() == nil {
		log.Error("Set-up failed; it will be retried", guard.Fields(err)...)
		st.attachment.Failing(ReasonSetupFailed, err.Error())
	}
	st.attached = err == nil
	return st.attached
}

func (st *seat[T]) detach(log *zap.Logger) {
	st.attachment.release()
	if st.attached {
		if err := guard.Run(st.tenant.Stop); err != nil {
			log.Error("Clean-up failed", guard.Fields(err)...)
		}
	}
	st.attachment, st.attached = nil, false
}
