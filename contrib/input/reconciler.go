package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/contrib/internal/rerun"
	"github.com/skein/skein/contrib/refs"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// Feed is a [*Source], or a generated builder, which embeds one.
type Feed interface{ source() *Source }

func (s *Source) source() *Source { return s }

// ReconcileOptions configure [Reconcile]. The zero value works.
type ReconcileOptions struct {
	// Name appears in the logs and the metrics. The default is the first source's.
	Name string

	// Debounce is how long the inputs must be quiet before a run. Under a steady stream of events,
	// a run starts ten times that after the first. The default is 50 ms.
	Debounce time.Duration

	// ReconcileInterval is the least time from the end of one run to the start of the next. The default is none.
	ReconcileInterval time.Duration

	// Predicates must all pass for an object's event to cause a run. Snapshots hold the object either way.
	// They are shown the cache's own objects, which do not name their cluster and must not be changed.
	Predicates []predicate.Predicate
}

const (
	defaultDebounce = 50 * time.Millisecond
	maxDebounces    = 10
	minBackoff      = 100 * time.Millisecond
)

// Reconcile returns at once, with an error for bad arguments. Until ctx ends or a source is stopped, it calls run
// once at the start, and again after objects of the feeds change, or a cluster joins, leaves or changes its status or its labels.
// It is also called once an output that had to wait in its last apply has been written.
// On a warm standby the first run waits until the replica leads.
//
// Runs never overlap, and a snapshot that is taken in one shows every event that caused it. An error or
// a panic is logged and retried with backoff, unless it is a [reconcile.TerminalError].
func Reconcile(ctx context.Context, run func(ctx context.Context) (reconcile.Result, error), opts ReconcileOptions, feeds ...Feed) error {
	if run == nil {
		return errNoFunction
	}
	return startReconciler(ctx, func(ctx context.Context, _ cause) (reconcile.Result, error) { return run(ctx) }, opts, feeds)
}

var errNoFunction = errors.New("input reconciler: the function is nil")

// cause is the latest of the events that led to a run.
type cause struct {
	source *Source
	id     refs.ClusterObjectRef
}

type reconciler struct {
	run     func(context.Context, cause) (reconcile.Result, error)
	opts    ReconcileOptions
	sources []*Source
	series  metrics.Loop
	queue   *workqueue.Queue[struct{}]
	ended   time.Time // of the last run

	mu          sync.Mutex
	cause       cause
	first, last time.Time // of the events since the last run began
}

func startReconciler(ctx context.Context, run func(context.Context, cause) (reconcile.Result, error), opts ReconcileOptions, feeds []Feed) error {
	sources, err := opts.check(feeds)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return fmt.Errorf("input reconciler: %w", err)
	}
	home := sources[0].fleet
	opts.Name, opts.Debounce = cmp.Or(opts.Name, sources[0].name), cmp.Or(opts.Debounce, defaultDebounce)
	ctx = logging.Into(ctx, logging.Chosen(ctx, home.Log()).With(zap.String("controller", opts.Name)))
	releases := make([]context.CancelFunc, len(sources))
	for n, s := range sources {
		ctx, releases[n] = s.bind(ctx)
	}

	r := &reconciler{run: run, opts: opts, sources: sources, cause: cause{source: sources[0]}}
	r.series = home.Metrics.Loop(multicluster.LocalCluster, opts.Name)
	again := &rerun.Reconciler{Context: ctx, Trigger: func() { r.trigger(cause{source: sources[0]}) }}
	r.queue = workqueue.New(rerun.Into(ctx, again), workqueue.Options{Backoff: workqueue.Backoff{Min: minBackoff}}, r.work)
	finish := func() {
		for _, release := range releases {
			release()
		}
		controller.Drain(ctx, r.queue)
		r.series.Delete()
	}
	if err := home.AfterFunc(ctx, finish); err != nil {
		finish()
		return fmt.Errorf("input reconciler %q: %w", opts.Name, err)
	}
	for _, s := range sources {
		s.listen(ctx, r.follow(s))
	}
	r.queue.Add(struct{}{})
	return nil
}

func (o ReconcileOptions) check(feeds []Feed) (sources []*Source, err error) {
	switch {
	case len(feeds) == 0:
		return nil, errors.New("it has no source to follow")
	case min(o.Debounce, o.ReconcileInterval) < 0:
		return nil, errors.New("options Debounce and ReconcileInterval cannot be negative")
	case slices.ContainsFunc(o.Predicates, kind.IsNil):
		return nil, errors.New("a predicate is nil")
	}
	for _, feed := range feeds {
		if kind.IsNil(feed) || feed.source() == nil {
			return nil, errors.New("a source is nil")
		}
		s := feed.source()
		if s.err != nil {
			return nil, s.err
		}
		if err := s.ended(); err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, nil
}

func (r *reconciler) follow(s *Source) *listener {
	return &listener{
		clusterChanged: func(cluster string) { r.trigger(cause{s, refs.ClusterObjectRef{ClusterName: cluster}}) },
		objectChanged: func(ctx context.Context, cluster string, change controller.Change) {
			if key := change.Key(); change.Filter(ctx, r.opts.Predicates).Passed {
				r.trigger(cause{s, refs.ClusterObjectRef{ClusterName: cluster, Namespace: key.Namespace, Name: key.Name}})
			}
		},
	}
}

func (r *reconciler) trigger(c cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cause, r.last = c, time.Now()
	if r.first.IsZero() {
		r.first = r.last
		r.queue.Add(struct{}{})
	}
}

func (r *reconciler) work(ctx context.Context, _ struct{}) workqueue.Outcome {
	for _, s := range r.sources {
		if s.fleet.AwaitElected(ctx) != nil || s.awaitStart(ctx) != nil {
			return workqueue.Outcome{} // ctx has ended.
		}
	}
	r.series.Synced.Set(1)
	c, wait := r.take()
	for ; wait > 0; c, wait = r.take() {
		if workqueue.Pause(ctx, wait, nil); ctx.Err() != nil {
			return workqueue.Outcome{}
		}
	}

	defer func() { r.ended = time.Now() }()
	return controller.CallHook(ctx, r.series, func() (workqueue.Outcome, error) {
		result, err := r.run(ctx, c)
		return controller.OutcomeOf(result, err), err
	})
}

// take returns the cause of a run that may start now, or else how long to wait.
func (r *reconciler) take() (cause, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	quiet := min(time.Until(r.last.Add(r.opts.Debounce)), time.Until(r.first.Add(maxDebounces*r.opts.Debounce)))
	if wait := max(quiet, time.Until(r.ended.Add(r.opts.ReconcileInterval))); wait > 0 {
		return cause{}, wait
	}
	r.first = time.Time{}
	r.queue.Absorb(struct{}{})
	return r.cause, 0
}
