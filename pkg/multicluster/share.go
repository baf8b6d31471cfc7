package multicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/sharding"
)

// share stands between the registry and the members of a sharded watcher. It lists
// every registered cluster, and makes a member of each that the replica is given.
type share struct {
	Sharding
	w       *Watcher
	replica atomic.Pointer[sharding.Replica] // set before the first cluster is granted

	// admitting puts the registry's verdicts and the replica's in one order.
	admitting sync.Mutex
	terms     map[string]*leasectx.Context // of the members
	closed    bool

	mu           sync.RWMutex
	entries      map[string]entry
	watchFailure error
}

type entry struct {
	claim claim
	owner string
	since time.Time
}

func newShare(w *Watcher, sharding Sharding) *share {
	return &share{Sharding: sharding, w: w, terms: map[string]*leasectx.Context{}, entries: map[string]entry{}}
}

func (s *share) grant(c claim) {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	s.mu.Lock()
	e, known := s.entries[c.Name]
	if e.claim = c; !known {
		e.since = time.Now()
	}
	s.entries[c.Name] = e
	s.mu.Unlock()

	if m := s.w.lookUp(c.Name); m != nil {
		m.setClaim(c)
	} else {
		s.w.observers.notify(c.Name)
	}
	s.replica.Load().Register(c.Name)
}

func (s *share) revoke(name string) {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	s.mu.Lock()
	delete(s.entries, name)
	s.mu.Unlock()
	var told *leasectx.Context
	if m := s.w.lookUp(name); m != nil && m.Seated() {
		told = s.terms[name]
	}
	s.dismiss(name, ErrRemoved)
	s.w.observers.notify(name)
	s.replica.Load().Unregister(name, told)
}

// dismiss needs s.admitting.
func (s *share) dismiss(name string, cause error) {
	if m := s.w.lookUp(name); m != nil {
		m.leave(cause)
		s.mu.Lock()
		if e, listed := s.entries[name]; listed {
			e.since = time.Now()
			s.entries[name] = e
		}
		s.mu.Unlock()
		s.w.observers.notify(name)
	}
	delete(s.terms, name)
}

// close leaves the members to the watcher's shutdown, and has the replica free each as it ends.
func (s *share) close() {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	s.closed = true
	if replica := s.replica.Load(); replica != nil {
		replica.Leave()
	}
}

// Start implements sharding.Workload.
func (s *share) Start(t *leasectx.Context, name string) {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	e, listed := s.entry(name)
	if s.closed || !listed || s.terms[name] == t {
		return
	}
	s.dismiss(name, ErrHandedOver)
	s.terms[name] = t
	s.w.fleet.Keep(name, true)
	s.w.admit(t.Context, name, e.claim)
}

// Pause implements sharding.Workload.
func (s *share) Pause(name string) {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if !s.closed {
		s.dismiss(name, ErrHandedOver)
	}
}

// Stop implements sharding.Workload.
func (s *share) Stop(name string) {
	s.Pause(name)
	s.w.fleet.Keep(name, false)
}

// Stopped implements sharding.Workload.
func (s *share) Stopped(name string) bool { return s.w.fleet.Vacant(name) }

// CleanUp implements sharding.Workload.
func (s *share) CleanUp(ctx context.Context, name string) error {
	return s.w.fleet.TellRemoved(ctx, name)
}

// Owned implements sharding.Workload.
func (s *share) Owned(name, identity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, listed := s.entries[name]; listed && e.owner != identity {
		e.owner = identity
		s.entries[name] = e
		s.w.observers.notify(name)
	}
}

// Vacated implements fleet.Sharing.
func (s *share) Vacated(name string) { s.replica.Load().Enqueue(name) }

// Registered implements fleet.Sharing.
func (s *share) Registered(name string) bool {
	_, listed := s.entry(name)
	return listed
}

func (s *share) entry(name string) (entry, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, listed := s.entries[name]
	return e, listed
}

func (s *share) names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.entries))
}

// status is that of a cluster which is not a member here.
func (s *share) status(name string) (ClusterStatus, bool) {
	e, listed := s.entry(name)
	secret := &e.claim.secret
	status := ClusterStatus{
		Name: name, Secret: client.ObjectKeyFromObject(secret), Labels: maps.Clone(secret.Labels), Created: secret.CreationTimestamp.Time,
		State: StateNotOwned, Reason: ReasonNoOwner, Message: "no replica is known to serve it", Since: e.since,
	}
	if e.owner != "" && e.owner != s.Identity {
		status.Owner, status.Reason, status.Message = e.owner, ReasonOtherReplica, fmt.Sprintf("replica %q serves it", e.owner)
	}
	return status, listed
}

// err returns why the replica cannot serve its share, or nil.
func (s *share) err() error {
	replica := s.replica.Load()
	if replica == nil {
		return nil
	}
	s.mu.RLock()
	watchFailure := s.watchFailure
	s.mu.RUnlock()
	if err := replica.Err(); err != nil {
		return fmt.Errorf("sharding in namespace %q: %w", s.Namespace, errors.Join(err, watchFailure))
	}
	return nil
}
