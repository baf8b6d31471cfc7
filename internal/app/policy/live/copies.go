package live

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/cluster"
)

// Copies is busy for busyPeriod after a write that was beyond busyRate in a second.
const (
	busyPeriod = 500 * time.Millisecond
	busyRate   = 50
)

// CopyOptions configure Copies.
type CopyOptions struct {
	// Hub is the value of HubLabel. The members' caches must hold no object with another.
	Hub string
	// Reported is told that a template's outcome on some cluster has changed. It is called with no lock held.
	Reported func(id engine.ID)
	// InUse reports whether a namespace on a cluster has copies, or is to get one.
	InUse func(cluster, namespace string) bool
	// Resurvey is told when a cluster may serve other kinds.
	Resurvey func(cluster string)
}

// Copies gives each template's Works to the applier, and keeps their outcomes. It is safe for concurrent use.
type Copies struct {
	opts     CopyOptions
	applier  *applier.Controller
	writes   *rate.Limiter
	lastBusy atomic.Pointer[time.Time]

	mu   sync.Mutex
	work map[engine.ID]map[string]*copyWork // by cluster; an inner map is replaced, never changed
}

// NewCopies works on the members until ctx ends.
func NewCopies(ctx context.Context, members *cluster.Fleet, opts CopyOptions) *Copies {
	return &Copies{
		opts: opts, applier: applier.NewController(ctx, members, "copies"),
		writes: rate.NewLimiter(busyRate, busyRate), work: map[engine.ID]map[string]*copyWork{},
	}
}

// Send replaces a template's Works, which are by cluster. An unchanged one keeps its outcome. Calls for one template must not overlap.
func (c *Copies) Send(id engine.ID, works map[string]Work) (err error) {
	c.mu.Lock()
	old, next := c.work[id], make(map[string]*copyWork, len(works))
	for cluster, order := range works {
		if next[cluster] = old[cluster]; old[cluster] == nil || !old[cluster].equal(order) {
			ref := applier.Ref{GVK: order.GVK, Key: client.ObjectKey{Namespace: id.Namespace, Name: id.Name}}
			next[cluster] = &copyWork{Work: order, copies: c, id: id, cluster: cluster, ref: ref, outcome: Outcome{State: placement.StatePending}}
		}
	}
	if c.work[id] = next; len(next) == 0 {
		delete(c.work, id)
	}
	c.mu.Unlock()

	for cluster, w := range old {
		if next[cluster] == nil || next[cluster].ref != w.ref {
			c.applier.Forget(cluster, w.ref)
		}
	}
	for cluster, w := range next {
		if w != old[cluster] {
			err = errors.Join(err, c.applier.Set(cluster, w.ref, w))
		}
	}
	return err
}

// busy reports whether many copies are being written.
func (c *Copies) busy() bool {
	last := c.lastBusy.Load()
	return last != nil && time.Since(*last) < busyPeriod
}

// outcomes returns those of a template's Works, by cluster.
func (c *Copies) outcomes(id engine.ID) map[string]Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	outcomes := make(map[string]Outcome, len(c.work[id]))
	for cluster, w := range c.work[id] {
		outcomes[cluster] = c.outcomeLocked(w)
	}
	return outcomes
}

// Outcome returns that of a template's Work on a cluster. If wanted is set, any other Work counts as none, which is Pending.
func (c *Copies) Outcome(id engine.ID, cluster string, wanted *Work) Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.work[id][cluster]
	if w == nil || wanted != nil && !w.equal(*wanted) {
		return Outcome{State: placement.StatePending}
	}
	return c.outcomeLocked(w)
}

// outcomeLocked puts the failure of the kind's watch before what was known until then.
func (c *Copies) outcomeLocked(w *copyWork) Outcome {
	seen, outcome := c.applier.Observed(w.cluster, w.ref), w.outcome
	if outcome.State == placement.StatePending {
		outcome.Copy = seen.Cached
	}
	switch {
	case seen.Err == nil || outcome.Gone:
	case meta.IsNoMatchError(seen.Err) && (w.Action == engine.Delete || w.Action == engine.Release || w.Action == engine.Retain || w.AwaitGone):
		outcome = gone()
	default:
		outcome.State, outcome.Message = stateOf(seen.Err, "list and watch", w.GVK, "")
		outcome.Known, outcome.Current, outcome.Healthy = false, false, nil
		outcome.Description, outcome.ScalingReverted = kinds.Description{}, false
	}
	return outcome
}
