package projection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/projection/internal/metrics"
)

const (
	// resyncInterval bounds how long a change that no informer reports goes unseen.
	resyncInterval = 10 * time.Minute
	// clusterTimeout bounds one round of requests to the cluster.
	clusterTimeout = 30 * time.Second
)

// Controller keeps a Router, the APIServices and the projections' statuses in sync with the projections. Every replica of a server runs one.
// It is a controller-runtime Runnable.
type Controller struct {
	opts    Options
	series  *metrics.Projections
	started atomic.Bool
	running sync.WaitGroup
	// recorder is nil without Options.Events.
	recorder record.EventRecorder

	// Each projection is compiled, registered and reported by itself, so a database that hangs holds up no other.
	compiles, reports *workqueue.Queue[id]
	registrations     *workqueue.Queue[schema.GroupVersion]

	mu          sync.Mutex
	projections map[id]*state
	// listed means that the projections that existed at the start are known. initialized means that each has been compiled once.
	listed, initialized bool
	// trusted means that the APIServices known at the start have this replica's certificate. It stays true, so that a new APIService does not
	// make every replica unready.
	trusted bool
	static  map[string]definition
	// fileErrors are the errors of files that could not be read.
	fileErrors []error
	registered map[schema.GroupVersion]*registration
}

// id identifies a projection. One from a file and one from the cluster may have the same name.
type id struct {
	name   string
	static bool
}

// NewController checks the options, and starts nothing.
func NewController(opts Options) (*Controller, error) {
	opts, err := opts.completed()
	if err != nil {
		return nil, err
	}
	series, err := metrics.New()
	if err != nil {
		return nil, err
	}
	return &Controller{opts: opts, series: series, projections: map[id]*state{}, registered: map[schema.GroupVersion]*registration{}}, nil
}

// NeedLeaderElection is false, since every replica answers requests.
func (c *Controller) NeedLeaderElection() bool { return false }

// Start serves until ctx ends, and returns when the requests under way are answered and the connections are closed.
// It leaves the APIServices in place. It fails at once if StaticDir cannot be read, and can be called only once.
func (c *Controller) Start(ctx context.Context) error {
	if c.started.Swap(true) {
		return errors.New("the projection controller has been started before")
	}
	ctx, stop := context.WithCancel(logging.Into(ctx, logging.Chosen(ctx, logging.Unwrap(ctrllog.Log))))
	if c.opts.Events != nil {
		c.recorder = newRecorder(ctx, c.opts.Events)
	}
	queueOptions := workqueue.Options{Workers: workqueue.Unlimited, Backoff: workqueue.Backoff{Min: 100 * time.Millisecond, Max: 10 * time.Second}}
	c.compiles, c.reports, c.registrations = workqueue.New(ctx, queueOptions, c.compile), workqueue.New(ctx, queueOptions, c.report), workqueue.New(ctx, queueOptions, c.register)
	defer c.shutDown(ctx)
	defer stop()

	if err := c.followFiles(ctx); err != nil {
		return err
	}
	unfollow, err := c.followCluster(ctx)
	if err == nil {
		c.update(ctx, func() { c.listed = true })
		c.resyncUntil(ctx)
	}
	return errors.Join(err, unfollow())
}

func (c *Controller) resyncUntil(ctx context.Context) {
	for ticks := time.Tick(resyncInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			c.recompile(func(*state) bool { return true })
			c.registerAll()
		}
	}
}

func (c *Controller) shutDown(ctx context.Context) {
	for _, idle := range []<-chan struct{}{c.compiles.Idle(), c.reports.Idle(), c.registrations.Idle()} {
		<-idle
	}
	c.mu.Lock()
	c.listed, c.initialized = false, false
	c.opts.Router.withdraw()
	for _, p := range c.projections {
		c.retire(ctx, p.serving)
		p.uncount()
	}
	clear(c.projections)
	c.mu.Unlock()
	c.running.Wait()
}

// Ready fails until every projection that was there at the start has been tried, and is a readiness check.
// The Router answers 503 until then. A projection that fails does not fail it.
func (c *Controller) Ready(*http.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready()
}

func (c *Controller) ready() error {
	if !c.initialized {
		return errors.New("the projections have not all been compiled")
	}
	if !c.opts.APIService.Enabled || !c.opts.APIService.SelfSigned || c.trusted {
		return nil
	}
	for _, p := range c.projections {
		if known := c.registered[p.routed.GroupVersion()]; p.isRouted() && (known == nil || !known.done) {
			return fmt.Errorf("the APIService of %s does not have this replica's certificate yet", p.routed.GroupVersion())
		}
	}
	c.trusted = true
	return nil
}

// AllServing is a stricter readiness check. It names each projection that is not served as it is written, and each file that
// cannot be read. A database that is down does not fail it.
func (c *Controller) AllServing(*http.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	errs := append([]error{c.ready()}, c.fileErrors...)
	for _, p := range slices.SortedFunc(maps.Values(c.projections), func(a, b *state) int { return strings.Compare(a.name, b.name) }) {
		if _, err := p.problem(); err != nil {
			errs = append(errs, fmt.Errorf("projection %s: %w", p.name, err))
		}
	}
	return errors.Join(errs...)
}
