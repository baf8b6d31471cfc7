package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/kind"
)

// Hooks are what a loop calls. Any may be nil, but not all.
//
// One object's hooks never run at the same time; different clusters' hooks do. A hook gets its own
// copy of the object. An error or a panic is logged and retried with backoff, unless it is a [TerminalError].
type Hooks[T client.Object] struct {
	// Reconcile is called with the latest state of an object that was created or changed. Changes that
	// come faster than it runs are folded into one call. With a finalizer, it never sees an object that is being deleted.
	Reconcile func(ctx context.Context, cluster string, obj T) (Result, error)

	// Deleted is called at least once for every reconciled object that goes away while the process runs, or that Known names,
	// whatever the predicates say, and for any other deletion that passes them. It comes before the
	// Reconcile of a new object of the same name. An outage or a cluster's removal is never a deletion.
	Deleted func(ctx context.Context, cluster string, req Request) error

	// FinalizerName, such as "example.com/cleanup", is put on each object before its first Reconcile.
	// It and Finalize go together.
	FinalizerName string

	// Finalize is called when an object that bears the finalizer is being deleted, whatever the predicates say.
	// The finalizer is removed when it succeeds. It may be called again after that, and must be idempotent.
	Finalize func(ctx context.Context, cluster string, obj T) error

	// ClusterRemoved is called only when a cluster was removed from the fleet ([multicluster.ErrRemoved]), so it
	// is safe to prune here. It runs after this loop's hooks on the cluster have stopped, and before any
	// on a new cluster of that name. An error is retried until it succeeds or the name is back in use.
	// If a hook ignores its cancellation for 5 s, ClusterRemoved is called then, and again when that hook has returned.
	ClusterRemoved func(ctx context.Context, cluster string) error

	// ClusterLeaving is called when a cluster is removed, after this loop's hooks on it have stopped and before its connection ends.
	// The watcher's client for the cluster still works, so the hook can release finalizers and take outputs back. An error is
	// retried until the watcher's LeaveTimeout has passed. It may be called again after a restart, and must be idempotent.
	//
	// With this hook the watcher keeps a finalizer, named after it and the loop, on each Secret of skein's own convention.
	ClusterLeaving func(ctx context.Context, cluster string) error

	// Known returns the objects that earlier processes have reconciled on a cluster, from your own store or outputs.
	// Those that are gone get Deleted. It is called for each connection, once the kind has synced.
	Known func(ctx context.Context, cluster string) ([]Request, error)

	// KnownClusters returns the clusters that earlier processes have worked on. It is called once. Those that
	// are gone get ClusterRemoved, but only once every provider has synced and some cluster has been seen.
	KnownClusters func(ctx context.Context) ([]string, error)
}

func (h Hooks[T]) knownKeys(ctx context.Context, cluster string) ([]client.ObjectKey, error) {
	requests, err := h.Known(ctx, cluster)
	keys := make([]client.ObjectKey, len(requests))
	for n, req := range requests {
		keys[n] = req.NamespacedName
	}
	return keys, err
}

func (h Hooks[T]) validate(k kind.Kind) error {
	switch {
	case h.FinalizerName != "" && h.Finalize == nil:
		return fmt.Errorf("the finalizer %q has no Finalize hook", h.FinalizerName)
	case h.FinalizerName == "" && h.Finalize != nil:
		return errors.New("the Finalize hook has no FinalizerName")
	case h.Known != nil && h.Deleted == nil:
		return errors.New("the Known hook has no Deleted hook to call")
	case h.KnownClusters != nil && h.ClusterRemoved == nil:
		return errors.New("the KnownClusters hook has no ClusterRemoved hook to call")
	case h.Reconcile == nil && h.Deleted == nil && h.Finalize == nil && h.ClusterRemoved == nil && h.ClusterLeaving == nil:
		return errors.New("every hook is nil")
	case h.FinalizerName == "":
		return nil
	}
	if faults := content.IsLabelKey(h.FinalizerName); len(faults) > 0 {
		return fmt.Errorf("%q is not a valid finalizer name: %s", h.FinalizerName, strings.Join(faults, "; "))
	}
	// API servers accept a name without a domain on custom resources only.
	if !strings.Contains(h.FinalizerName, "/") && builtin.Scheme.IsGroupRegistered(k.GVK.Group) {
		return fmt.Errorf("a finalizer on %s needs a domain, as in %q", k, "example.com/"+h.FinalizerName)
	}
	return nil
}
