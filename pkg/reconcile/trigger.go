package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/multicluster"
)

// Target names an object of a loop's kind, somewhere in the fleet.
type Target struct {
	Cluster, Namespace, Name string
}

func (t Target) key() client.ObjectKey { return client.ObjectKey{Namespace: t.Namespace, Name: t.Name} }

// Trigger makes changes to another kind reconcile a loop's objects, whatever the loop's own predicates say.
// A trigger whose kind is missing or forbidden on a cluster shows in the status, and does not hold up the loop.
type Trigger struct {
	watched    client.Object
	predicates []predicate.Predicate
	targets    func(ctx context.Context, in triggerInput, obj *object.Stored) ([]Target, error)

	elsewhere bool
	clusters  multicluster.ClusterWatcher
	only      []string
}

// triggerInput is the loop's kind, the watched one, and the cluster on which an object changed.
type triggerInput struct {
	reconciled, watched kind.Kind
	cluster             string
	mapper              meta.RESTMapper
}

// Owns reconciles an object when one that it controls changes: one of owned's kind, in the same
// cluster, whose controller reference points to it.
func Owns(owned client.Object, predicates ...predicate.Predicate) Trigger {
	return Trigger{watched: owned, predicates: predicates, targets: controllerOf}
}

func controllerOf(_ context.Context, in triggerInput, obj *object.Stored) ([]Target, error) {
	ref, owner := metav1.GetControllerOfNoCopy(obj.Shared()), in.reconciled.GVK
	if ref == nil || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != owner.GroupKind() {
		return nil, nil
	}
	// A reference does not say whether the owner has a namespace.
	mapping, err := in.mapper.RESTMapping(owner.GroupKind(), owner.Version)
	switch {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return []Target{{Cluster: in.cluster, Name: ref.Name}}, nil
	default:
		return []Target{{Cluster: in.cluster, Namespace: obj.Key.Namespace, Name: ref.Name}}, nil
	}
}

// Watches reconciles the objects that targets returns, in any cluster, when an object of watched's kind changes.
// For an update, targets is called with both the old and the new state. It may read and block, and an error is retried.
func Watches[W client.Object](watched W, targets func(ctx context.Context, cluster string, obj W) ([]Target, error), predicates ...predicate.Predicate) Trigger {
	t := Trigger{watched: watched, predicates: predicates}
	if targets != nil {
		t.targets = func(ctx context.Context, in triggerInput, cached *object.Stored) ([]Target, error) {
			obj, err := object.CopyAs[W](in.watched, cached)
			if err != nil {
				return nil, err
			}
			return targets(ctx, in.cluster, obj)
		}
	}
	return t
}

// In watches the trigger's kind in clusters, or only in the named ones of them, instead of where the loop runs.
// With [multicluster.Single], it lets the hub's objects trigger a loop over the members, and the other way round.
func (t Trigger) In(clusters multicluster.ClusterWatcher, only ...string) Trigger {
	t.elsewhere, t.clusters, t.only = true, clusters, slices.Clone(only)
	return t
}

// resolvedTrigger is a Trigger that was checked against its loop.
type resolvedTrigger struct {
	Trigger
	fleet      *cluster.Fleet
	config     controller.Config
	reconciled kind.Kind
}

func resolveTriggers(triggers []Trigger, f *cluster.Fleet, parent controller.Config) ([]resolvedTrigger, error) {
	resolved := make([]resolvedTrigger, len(triggers))
	for n, t := range triggers {
		var err error
		if resolved[n], err = t.resolve(f, parent); err != nil {
			return nil, fmt.Errorf("trigger %d: %w", n+1, err)
		}
	}
	return resolved, nil
}

func (t Trigger) resolve(f *cluster.Fleet, parent controller.Config) (r resolvedTrigger, err error) {
	r = resolvedTrigger{Trigger: t, fleet: f, reconciled: parent.Kind}
	if t.targets == nil {
		return r, errors.New("it has no function that gives its targets; make it with Owns or Watches")
	}
	r.config = controller.Config{
		Clusters: parent.Clusters, Selector: parent.Selector, Predicates: t.predicates, Timeout: parent.Timeout, Queue: workqueue.Options{Backoff: parent.Queue.Backoff},
	}
	if t.elsewhere {
		r.config.Selector = nil
		r.config.Clusters = func(cluster string) bool { return len(t.only) == 0 || slices.Contains(t.only, cluster) }
		if r.fleet, err = controller.FleetOf(t.clusters); err != nil {
			return r, err
		}
	}
	if r.config.Kind, err = kind.Of(t.watched, r.fleet.Scheme); err != nil {
		return r, err
	}
	r.config.Name = parent.Name + "/" + r.config.Kind.GVK.Kind
	return r, r.config.Validate()
}

func (t resolvedTrigger) start(ctx context.Context, enqueue func(context.Context, Target) error) error {
	_, err := controller.StartBacklog(ctx, t.fleet, t.config, 0, func(ctx context.Context, cluster string, mgr manager.Manager, change controller.Change) error {
		return t.fire(ctx, triggerInput{t.reconciled, t.config.Kind, cluster, mgr.GetRESTMapper()}, change, enqueue)
	})
	return err
}

func (t resolvedTrigger) fire(ctx context.Context, in triggerInput, change controller.Change, enqueue func(context.Context, Target) error) error {
	var all []Target
	for _, obj := range []*object.Stored{change.Old, change.Object} {
		if obj == nil {
			continue
		}
		targets, err := t.targets(ctx, in, obj)
		if err != nil {
			return fmt.Errorf("finding the targets: %w", err)
		}
		all = append(all, targets...)
	}
	var unknown error
	done := make(map[Target]bool, len(all))
	for _, target := range all {
		if !done[target] {
			done[target] = true
			err := enqueue(ctx, target)
			// Every replica sees the events of a watcher that is not sharded, the target's own among them.
			if seenByOwner := t.fleet.Sharding == nil && errors.Is(err, multicluster.ErrClusterNotOwned); !seenByOwner {
				unknown = errors.Join(unknown, err)
			}
		}
	}
	if unknown != nil {
		// No retry is needed: a cluster that joins starts with all its objects.
		return TerminalError(unknown)
	}
	return nil
}
