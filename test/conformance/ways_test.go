package conformance_test

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// way is a way of using skein.
type way struct {
	name, title string
	// start runs it until ctx ends.
	start func(ctx context.Context, r *rig, c *cell) program
}

func ways() []way {
	return []way{
		{"loop", "Loop", withHooks(addLoop)},
		{"events", "Event handler", withHooks(addEventHandlers)},
		{"controller", "Plain controller", withHooks(addPlainController)},
		{"read", "Cached read", startReads},
		{"snapshot", "Snapshot with outputs", startSnapshots},
		{"translation", "Keyed translation", startTranslation},
		{"policy", "Policy", startPolicy},
		{"search", "Search", startSearch},
		{"broker", "Broker syncer", startSyncers},
	}
}

// program is a way that runs, as its user sees it. The first two fields are required.
type program struct {
	// current fails unless the way is up to date with one namespace of a member.
	current func(m *member, in namespace) error
	// report is what the way says is wrong with a member. It is empty if all is said to be well.
	report func(m *member) string
	// read answers a query, for a way that takes them.
	read func(m *member, in namespace) (values, error)
	// written fails unless the member has what the way makes of the other member's objects.
	written func(m *member) error
	// copies are the collections that the way writes.
	copies []collection
}

// statusOf reports a cluster's status, unless it is ready with nothing pending.
func statusOf(watcher *multicluster.Watcher) func(*member) string {
	return func(m *member) string {
		status, err := watcher.ClusterStatus(m.joined)
		switch {
		case err != nil:
			return err.Error()
		case status.State == multicluster.StateReady && len(status.Pending) == 0:
			return ""
		default:
			return fmt.Sprintf("%s %s: %s; pending: %v", status.State, status.Reason, status.Message, status.Pending)
		}
	}
}

// store is what hooks have been told.
type store struct {
	cell *cell

	mu     sync.Mutex
	values values
}

func (s *store) put(w *Widget) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[w.Name] = w.value()
	return nil
}

func (s *store) delete(name string) error {
	s.cell.deleted(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, name)
	return nil
}

func (s *store) all() values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values)
}

func withHooks(add func(context.Context, *multicluster.Watcher, *store) error) func(context.Context, *rig, *cell) program {
	return func(ctx context.Context, r *rig, c *cell) program {
		told := &store{cell: c, values: values{}}
		watcher := r.watch(ctx, c, multicluster.CacheOptions{}, func(_ manager.Manager, watcher *multicluster.Watcher) error { return add(ctx, watcher, told) })
		return program{
			current: func(m *member, in namespace) error {
				return r.widgets(m, in).matches(told.all().from(m.Name, in), typed)
			},
			report: statusOf(watcher),
		}
	}
}

func addLoop(ctx context.Context, watcher *multicluster.Watcher, s *store) error {
	return reconcile.NewLoop[*Widget]("widgets", watcher, reconcile.Options{}).Add(ctx, reconcile.Hooks[*Widget]{
		Reconcile: func(_ context.Context, _ string, w *Widget) (reconcile.Result, error) {
			return reconcile.Result{}, s.put(w)
		},
		Deleted:        func(_ context.Context, _ string, req reconcile.Request) error { return s.delete(req.Name) },
		ClusterRemoved: s.clusterRemoved,
	})
}

func addEventHandlers(ctx context.Context, watcher *multicluster.Watcher, s *store) error {
	return events.NewWatcher[*Widget]("widgets", watcher, events.Options{}).Add(ctx, events.Handlers[*Widget]{
		Create:         func(_ context.Context, _ string, w *Widget) error { return s.put(w) },
		Update:         func(_ context.Context, _ string, _, w *Widget) error { return s.put(w) },
		Delete:         func(_ context.Context, _ string, w *Widget) error { return s.delete(w.Name) },
		ClusterRemoved: s.clusterRemoved,
	})
}

func (s *store) clusterRemoved(_ context.Context, cluster string) error {
	s.cell.fail(fmt.Errorf("cluster %s was taken for removed, and never was", cluster))
	return nil
}

func addPlainController(_ context.Context, watcher *multicluster.Watcher, s *store) error {
	return watcher.RegisterClusterSetup("widgets", multicluster.ClusterSetupFunc(func(_ context.Context, _ string, mgr manager.Manager) error {
		return builder.ControllerManagedBy(mgr).For(&Widget{}).Complete(ctrlreconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			var w Widget
			err := mgr.GetClient().Get(ctx, req.NamespacedName, &w)
			if apierrors.IsNotFound(err) {
				err = s.delete(req.Name)
			} else if err == nil {
				err = s.put(&w)
			}
			return reconcile.Result{}, err
		}))
	}))
}

func startReads(ctx context.Context, r *rig, c *cell) program {
	watcher := r.watch(ctx, c, multicluster.CacheOptions{}, func(manager.Manager, *multicluster.Watcher) error { return nil })
	read := func(m *member, in namespace) (values, error) {
		cached, err := watcher.Client(m.joined)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		var list WidgetList
		err = cached.List(ctx, &list, client.InNamespace(r.namespace(in)))
		got := values{}
		for _, w := range list.Items {
			got[w.Name] = w.value()
		}
		return got, err
	}
	return program{current: r.readsMatch(read, typed), report: statusOf(watcher), read: read}
}

func (r *rig) readsMatch(read func(*member, namespace) (values, error), allowed ...leniency) func(*member, namespace) error {
	return func(m *member, in namespace) error {
		got, err := read(m, in)
		if err != nil {
			return err
		}
		return r.widgets(m, in).matches(got, allowed...)
	}
}

// copiesMatch compares the copies of one namespace of a member with their sources.
func (r *rig) copiesMatch(copies collection, m *member, in namespace, allowed ...leniency) error {
	got, err := copies.values()
	if err == nil {
		err = r.widgets(m, in).matches(got.from(m.Name, in), allowed...)
	}
	if err != nil {
		return fmt.Errorf("the copies on %s: %w", copies.cluster.Name, err)
	}
	return nil
}
