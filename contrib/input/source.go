package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// Source follows some kinds on a set of clusters, until it or their watcher is stopped. It is safe for concurrent use.
type Source struct {
	name     string
	clusters multicluster.ClusterWatcher
	fleet    *cluster.Fleet
	err      error // a bad argument
	store    store
	views    []*controller.View // by kind
	// ctx ends when the source or the watcher is stopped.
	ctx  context.Context
	stop context.CancelFunc

	firstRead *controller.FirstRead

	mu        sync.Mutex
	listeners []*listener
}

// NewSource starts following kinds, each by a loop whose name in the status and the metrics is "name/Kind".
// With no kinds it follows the clusters alone.
//
// A bad argument shows in the watcher's status, fails its readiness, and is the error of every later call.
func NewSource(name string, clusters multicluster.ClusterWatcher, kinds ...sets.Kind) *Source {
	s := &Source{
		name: name, clusters: clusters,
		store: store{groups: objectset.NewGroups(kinds), clusters: map[string][]clusterKind{}, found: map[string]bool{}, registrations: map[string]registration{}},
	}
	if err := s.start(); err != nil {
		s.Stop()
		s.err = fmt.Errorf("input %q: %w", name, err)
		if s.fleet != nil && s.fleet.Err() == nil {
			s.fleet.ReportBadArgument(s.err)
		}
	}
	return s
}

// Stop ends the source and its reconcilers before the watcher does. Snapshots that were taken stay as they are.
func (s *Source) Stop() {
	if s.stop != nil {
		s.stop()
	}
}

func (s *Source) start() (err error) {
	if s.fleet, err = controller.FleetOf(s.clusters); err != nil {
		return err
	}
	s.ctx, s.stop = s.fleet.Bind(context.Background())
	s.firstRead = controller.NewFirstRead(s.fleet, s.store.settled, 0)
	if s.name == "" {
		return errors.New("the name is empty")
	}
	if s.fleet.Sharding != nil {
		return errors.New("a snapshot needs the whole fleet, and this watcher is sharded; give it a second watcher, with another Name and no Sharding")
	}
	if err := s.store.groups.Validate(); err != nil {
		return err
	}
	for n := range s.store.groups {
		if err := s.follow(s.ctx, n); err != nil {
			return err
		}
	}
	return s.fleet.FollowStatus(s.ctx, func(_ context.Context, name string) error {
		if s.store.readStatus(s.fleet, name); name == cluster.Unnamed {
			name = "" // Outputs that were held may now be pruned, and no one cluster is the cause.
		}
		s.clusterChanged(name)
		return nil
	})
}

func (s *Source) follow(ctx context.Context, n int) error {
	k, err := objectset.Resolve(s.store.groups[n].Kind, s.fleet.Scheme)
	if err != nil {
		return err
	}
	example, err := k.New()
	if err != nil {
		return err
	}
	deep := holdsMessage(reflect.TypeOf(example).Elem())
	view, err := controller.Watch(ctx, s.fleet, controller.Config{
		Name: s.name + "/" + k.GVK.Kind, Kind: k, FindNamespaces: true,
		AfterChange: func(ctx context.Context, cluster string, change controller.Change) {
			if s.store.syncState(cluster, n).Loaded {
				s.objectChanged(ctx, cluster, change)
			}
		},
		Reported: func(cluster string, state controller.State) {
			// This comes first, so that no snapshot has a cluster's objects with the labels of an earlier one of its name.
			s.store.readStatus(s.fleet, cluster)
			if s.store.setState(cluster, n, state) {
				s.clusterChanged(cluster)
			}
		},
		Removed: func(_ context.Context, cluster string) error {
			s.store.drop(cluster, n)
			s.store.readStatus(s.fleet, cluster)
			s.clusterChanged(cluster)
			return nil
		},
	}, writer{store: &s.store, kind: n, deep: deep}.changed)
	s.views = append(s.views, view)
	return err
}

// Snapshot returns the objects as they are now. A cluster that is down is no error: see [Snapshot.MissingClusters].
//
// At the start it waits until the watcher runs, and then until each cluster that it found has been read
// or has failed, for the watcher's ReadyTimeout at most. After that it never waits, except once more when a warm standby takes over.
func (s *Source) Snapshot(ctx context.Context, name string, options ...Option) (*Snapshot, error) {
	if s.err != nil {
		return nil, s.err
	}
	snap, err := s.snapshot(ctx, name, options)
	if err != nil {
		return nil, fmt.Errorf("input %q: taking snapshot %q: %w", s.name, name, err)
	}
	return snap, nil
}

func (s *Source) snapshot(ctx context.Context, name string, options []Option) (*Snapshot, error) {
	byKind, err := arrange(options, s.store.groups)
	if err != nil {
		return nil, err
	}
	for n, option := range byKind {
		if option.Optional {
			s.views[n].MakeOptional()
		}
	}
	if err := s.awaitStart(ctx); err != nil {
		return nil, err
	}
	// Asked first, so that a cluster that gets its name now is either unnamed or listed.
	var unknown []string
	if s.fleet.Incomplete() {
		unknown = []string{cluster.Unnamed}
	}
	snap := &Snapshot{name: name, clusters: s.fleet.Names(), registered: s.fleet.Names, unknown: unknown}
	s.store.fork(snap, s.fleet, byKind)
	// Checked last: the clusters of a watcher that is stopping leave without having been removed.
	if err := s.ended(); err != nil {
		return nil, err
	}
	for n, group := range snap.groups {
		if err := byKind[n].narrow(group.Set); err != nil {
			return nil, fmt.Errorf("%s: %w", group.Kind, err)
		}
	}
	snap.taken = snap.groups.Map((*objectset.Set).Fork)
	return snap, nil
}

func (s *Source) awaitStart(ctx context.Context) error {
	ctx, release := s.bind(ctx)
	defer release()
	return s.firstRead.Await(ctx)
}

// ended returns why the source no longer follows its clusters, or nil.
func (s *Source) ended() error { return cmp.Or(s.fleet.Err(), context.Cause(s.ctx)) }

// bind returns a context that also ends with the source.
func (s *Source) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return goroutine.Bind(ctx, s.ctx)
}
