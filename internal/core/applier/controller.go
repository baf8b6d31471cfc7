package applier

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
)

// workers is how many objects of one kind are written to one cluster at once.
const workers = 8

// Work is what a caller wants done about one object on one cluster.
type Work interface {
	// Process is called when the work is set, and after each change of the object. It never runs beside other work on that object.
	Process(ctx context.Context, c client.Client, seen Observed) (workqueue.Outcome, error)
	// WatchChanged is called when the watch starts to fail, fails in another way, or recovers. It must not block.
	WatchChanged()
}

// Observed is what a watch shows of one object. Nobody may change the objects.
type Observed struct {
	// Cached is nil if the cache lacks the object. Deleted is then its last state, if it went while it had work.
	Cached, Deleted *unstructured.Unstructured
	// Err is why the kind cannot be watched.
	Err error
}

// Controller watches the objects that have work, and queues that work. It watches a kind only on the clusters that
// have work of that kind. It is safe for concurrent use.
type Controller struct {
	ctx   context.Context
	fleet *cluster.Fleet
	name  string

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*kindLoop
}

type kindLoop struct {
	*controller.Loop[reconciler]
	stop context.CancelFunc
	// clusters is guarded by Controller.mu. It keeps the work of a cluster that has left, for when it returns.
	clusters map[string]*clusterKind
}

// NewController returns a controller that runs until ctx ends. name starts the names of its loops.
func NewController(ctx context.Context, fleet *cluster.Fleet, name string) *Controller {
	return &Controller{ctx: ctx, fleet: fleet, name: name, kinds: map[schema.GroupVersionKind]*kindLoop{}}
}

// Set replaces an object's work, and queues it.
func (c *Controller) Set(cluster string, ref Ref, work Work) error {
	c.mu.Lock()
	l, err := c.loopLocked(ref.GVK)
	if err == nil {
		l.on(cluster).work[ref.Key] = work
	}
	c.mu.Unlock()
	if err != nil {
		return fmt.Errorf("watching %s %s: %w", ref.GVK.GroupVersion(), ref.GVK.Kind, err)
	}
	if c.Observed(cluster, ref).Err != nil {
		work.WatchChanged() // Process is not called until the watch works.
	}
	return l.enqueue(cluster, ref.Key)
}

// Forget drops an object's work. The object stays as it is.
func (c *Controller) Forget(cluster string, ref Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.kinds[ref.GVK]; l != nil {
		w := l.on(cluster)
		delete(w.work, ref.Key)
		delete(w.deleted, ref.Key)
	}
}

// Observed returns what the watch shows of an object that has work.
func (c *Controller) Observed(cluster string, ref Ref) Observed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.kinds[ref.GVK]; l != nil {
		return l.on(cluster).observed(ref.Key)
	}
	return Observed{}
}

// Resume starts the watches of a cluster that has joined since its work was set.
func (c *Controller) Resume(cluster string) (err error) {
	keys := map[*kindLoop]client.ObjectKey{}
	c.mu.Lock()
	for _, l := range c.kinds {
		if w := l.clusters[cluster]; w != nil && !w.state.Synced {
			for key := range w.work {
				keys[l] = key // One is enough: all are queued when the watch has synced.
				break
			}
		}
	}
	c.mu.Unlock()
	for l, key := range keys {
		err = errors.Join(err, l.enqueue(cluster, key))
	}
	return err
}

// StopUnused stops watching the kinds that have no work.
func (c *Controller) StopUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for gvk, l := range c.kinds {
		used := false
		for name, w := range l.clusters {
			if used = used || len(w.work) > 0; len(w.work) == 0 && c.fleet.Member(name) == nil {
				delete(l.clusters, name)
			}
		}
		if !used {
			l.stop()
			delete(c.kinds, gvk)
		}
	}
}

func (c *Controller) loopLocked(gvk schema.GroupVersionKind) (*kindLoop, error) {
	if l := c.kinds[gvk]; l != nil {
		return l, nil
	}
	k, err := kind.For[*unstructured.Unstructured](c.fleet.Scheme, gvk)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(c.ctx)
	l := &kindLoop{stop: stop, clusters: map[string]*clusterKind{}}
	at := func(cluster string) reconciler { return reconciler{c, l, cluster} }
	l.Loop, err = controller.Start(ctx, c.fleet, controller.Config{
		Name: c.name + "/" + gvk.GroupKind().String(), Kind: k, OnDemand: true,
		Queue:    workqueue.Options{Workers: workers, Backoff: workqueue.Backoff{Min: minBackoff}},
		Reported: func(cluster string, state controller.State) { at(cluster).setState(state) },
		Removed: func(_ context.Context, cluster string) error {
			at(cluster).locked(func(k *clusterKind) { clear(k.cached) })
			return nil
		},
	}, at)
	if err != nil {
		stop()
		return nil, err
	}
	c.kinds[gvk] = l
	return l, nil
}

func (l *kindLoop) enqueue(cluster string, key client.ObjectKey) error {
	return l.Enqueue(cluster, key, func(reconciler) error { return nil })
}

func (l *kindLoop) on(cluster string) *clusterKind {
	if l.clusters[cluster] == nil {
		l.clusters[cluster] = &clusterKind{work: map[client.ObjectKey]Work{}, cached: objects{}, deleted: objects{}}
	}
	return l.clusters[cluster]
}
