// Package courier carries the policy controller's orders out on the members, and tells how they fare.
// Each kind is a loop of the core, so each cluster has its own queue and a sick one delays no other.
package courier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
)

const (
	workers    = 8
	minBackoff = 50 * time.Millisecond
	// The couriers count as busy for lull after a write that was beyond busyRate in a second.
	lull     = 500 * time.Millisecond
	busyRate = 50
)

// Options configure the couriers.
type Options struct {
	// Hub is the value of HubLabel. The members' caches must hold no object with another.
	Hub string
	// Reported is told that a template's outcome on some cluster has changed. It is called with no lock held.
	Reported func(id engine.ID)
	// InUse reports whether a namespace on a cluster has copies, or is to get one.
	InUse func(cluster, namespace string) bool
	// Resurvey is told when a cluster may serve other kinds.
	Resurvey func(cluster string)
}

// Couriers is safe for concurrent use.
type Couriers struct {
	ctx      context.Context
	members  *cluster.Fleet
	opts     Options
	pace     *rate.Limiter
	lastRush atomic.Pointer[time.Time]

	mu      sync.Mutex
	loops   map[schema.GroupVersionKind]kindLoop
	routes  map[address]*route
	errands map[engine.ID]map[string]*errand // by cluster
}

type kindLoop struct {
	*controller.Loop[courier]
	stop context.CancelFunc
}

// address is one kind on one cluster.
type address struct {
	cluster string
	gvk     schema.GroupVersionKind
}

type route struct {
	state   controller.State
	errands map[client.ObjectKey]*errand
	copies  map[client.ObjectKey]*unstructured.Unstructured
}

// errand is an order and what has come of it. A new order is a new errand.
type errand struct {
	Order
	id engine.ID
	// Couriers.mu guards these two.
	outcome Outcome
	ended   ending

	// Only the courier uses these.
	receipt  *receipt
	repairs  int
	repaired time.Time
}

// ending is how a Job or a Pod has ended, and the UID of its template. It outlasts the copy.
type ending struct {
	outcome  string
	template types.UID
}

// note takes nil for no copy.
func (e *ending) note(live *unstructured.Unstructured) {
	if live != nil && kinds.Finished(live) != "" {
		*e = ending{kinds.Finished(live), templateOf(live)}
	}
}

// New returns couriers that work until ctx ends.
func New(ctx context.Context, members *cluster.Fleet, opts Options) *Couriers {
	return &Couriers{
		ctx: ctx, members: members, opts: opts, pace: rate.NewLimiter(busyRate, busyRate),
		loops: map[schema.GroupVersionKind]kindLoop{}, routes: map[address]*route{}, errands: map[engine.ID]map[string]*errand{},
	}
}

func keyOf(id engine.ID) client.ObjectKey {
	return client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
}

// Send replaces a template's orders, which are by cluster. One that is as before goes on as it was.
func (c *Couriers) Send(id engine.ID, orders map[string]Order) error {
	changed, blocked, err := c.enter(id, orders)
	if blocked {
		c.opts.Reported(id) // No courier will get to it and say so.
	}
	for cluster, l := range changed {
		err = errors.Join(err, l.Enqueue(cluster, keyOf(id), func(courier) error { return nil }))
	}
	return err
}

// enter returns the loops of the new errands, and whether the watch of one of them is failing.
func (c *Couriers) enter(id engine.ID, orders map[string]Order) (changed map[string]kindLoop, blocked bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, errands := c.errands[id], make(map[string]*errand, len(orders))
	changed = map[string]kindLoop{}
	for cluster, order := range orders {
		if e := old[cluster]; e != nil && e.equal(order) {
			errands[cluster] = e
			continue
		}
		if changed[cluster], err = c.loopLocked(order.GVK); err != nil {
			return nil, false, err
		}
		blocked = blocked || c.routeLocked(address{cluster, order.GVK}).state.Err != nil
		errands[cluster] = &errand{Order: order, id: id, outcome: Outcome{State: placement.StatePending}}
		if e := old[cluster]; e != nil && e.Template == order.Template {
			errands[cluster].ended = e.ended
		}
	}
	for cluster, e := range old {
		delete(c.routeLocked(address{cluster, e.GVK}).errands, keyOf(id))
	}
	for cluster, e := range errands {
		c.routeLocked(address{cluster, e.GVK}).errands[keyOf(id)] = e
	}
	c.errands[id] = errands
	if len(errands) == 0 {
		delete(c.errands, id)
	}
	return changed, blocked, nil
}

func (c *Couriers) routeLocked(at address) *route {
	if c.routes[at] == nil {
		c.routes[at] = &route{errands: map[client.ObjectKey]*errand{}, copies: map[client.ObjectKey]*unstructured.Unstructured{}}
	}
	return c.routes[at]
}

func (c *Couriers) loopLocked(gvk schema.GroupVersionKind) (kindLoop, error) {
	if l, running := c.loops[gvk]; running {
		return l, nil
	}
	k, err := kind.For[*unstructured.Unstructured](c.members.Scheme, gvk)
	if err != nil {
		return kindLoop{}, err
	}
	ctx, stop := context.WithCancel(c.ctx)
	at := func(cluster string) courier { return courier{Couriers: c, address: address{cluster, gvk}, loop: ctx} }
	running, err := controller.Start(ctx, c.members, controller.Config{
		Name: "copies/" + gvk.GroupKind().String(), Kind: k, OnDemand: true,
		Queue:    workqueue.Options{Workers: workers, Backoff: workqueue.Backoff{Min: minBackoff}},
		Reported: func(cluster string, state controller.State) { at(cluster).setState(state) },
		Removed: func(_ context.Context, cluster string) error {
			at(cluster).onRoute(func(r *route) { clear(r.copies) })
			return nil
		},
	}, at)
	if err != nil {
		stop()
		return kindLoop{}, fmt.Errorf("watching the copies of %s: %w", k, err)
	}
	c.loops[gvk] = kindLoop{running, stop}
	return c.loops[gvk], nil
}

// Wake has a cluster that has joined take up the orders that were sent while it was away.
func (c *Couriers) Wake(cluster string) (err error) {
	c.mu.Lock()
	waiting := map[*controller.Loop[courier]]client.ObjectKey{}
	for gvk, l := range c.loops {
		if r := c.routes[address{cluster, gvk}]; r != nil && !r.state.Synced {
			for key := range r.errands {
				waiting[l.Loop] = key
				break
			}
		}
	}
	c.mu.Unlock()
	for l, key := range waiting {
		err = errors.Join(err, l.Enqueue(cluster, key, func(courier) error { return nil }))
	}
	return err
}

// Tidy stops the loops of the kinds that have no order, and forgets the clusters that have left.
func (c *Couriers) Tidy() {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := map[schema.GroupVersionKind]bool{}
	for at, r := range c.routes {
		used[at.gvk] = used[at.gvk] || len(r.errands) > 0
	}
	maps.DeleteFunc(c.routes, func(at address, r *route) bool {
		return !used[at.gvk] || len(r.errands) == 0 && c.members.Member(at.cluster) == nil
	})
	for _, gvk := range slices.Collect(maps.Keys(c.loops)) {
		if !used[gvk] {
			c.loops[gvk].stop()
			delete(c.loops, gvk)
		}
	}
}

// Busy reports whether many copies are being written.
func (c *Couriers) Busy() bool {
	last := c.lastRush.Load()
	return last != nil && time.Since(*last) < lull
}

// Outcomes returns how a template's orders have fared, by cluster.
func (c *Couriers) Outcomes(id engine.ID) map[string]Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	outcomes := make(map[string]Outcome, len(c.errands[id]))
	for cluster, e := range c.errands[id] {
		outcomes[cluster] = c.outcomeLocked(cluster, e)
	}
	return outcomes
}

// Outcome returns how a template's order on a cluster has fared. If wanted is set, any other order counts as none, which is Pending.
func (c *Couriers) Outcome(id engine.ID, cluster string, wanted *Order) Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.errands[id][cluster]
	if e == nil || wanted != nil && !e.equal(*wanted) {
		return Outcome{State: placement.StatePending}
	}
	return c.outcomeLocked(cluster, e)
}

// outcomeLocked puts the failure of the kind's watch before what was known until then.
func (c *Couriers) outcomeLocked(cluster string, e *errand) Outcome {
	r := c.routeLocked(address{cluster, e.GVK})
	err, outcome := r.state.Err, e.outcome
	if outcome.State == placement.StatePending {
		outcome.Copy = r.copies[keyOf(e.id)]
	}
	switch {
	case err == nil || outcome.Gone:
	case meta.IsNoMatchError(err) && (e.Action == engine.Delete || e.Action == engine.Release || e.Action == engine.Retain || e.AwaitGone):
		outcome = gone()
	default:
		outcome.State, outcome.Message = explain(err, "list and watch", e.GVK, "")
		outcome.Known, outcome.Current, outcome.Healthy = false, false, nil
	}
	return outcome
}
