package translation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// AllClusters stands for every cluster in a read.
	AllClusters    = cluster.Unnamed
	defaultWorkers = 4
	// firstReadIdleTimeout is short, since what came from an unread cluster is held anyway.
	firstReadIdleTimeout = 5 * time.Second
)

// Key names a unit of work, or an object.
type Key = client.ObjectKey

// Func translates one key.
type Func func(ctx context.Context, key Key, run *Run) error

// KindFunc finds a kind in the fleet's scheme.
type KindFunc func(*runtime.Scheme) (kind.Kind, error)

// Translation runs a function for each key, and keeps its outputs on the clusters.
type Translation struct {
	name    string
	fleet   *cluster.Fleet
	workers int
	seed    maphash.Seed

	// These do not change once it has started.
	mistakes []error
	views    []*view
	inputs   []*Input
	outputs  []*Output
	registry *table // the list of clusters
	keys     Keys
	function Func
	ctx      context.Context
	log      *zap.Logger
	series   metrics.Translation

	firstRead *controller.FirstRead
	// readingFleet keeps an older answer of Fleet.Incomplete from replacing a newer one.
	readingFleet sync.Mutex

	mu      sync.Mutex
	started bool

	members map[string]*member
	// names are those of members, sorted.
	names      []string
	incomplete bool
	// found has the namespaces that caches are confined to, and whether any cluster has shown each.
	found map[string]bool
	// gapChanges counts the changes to what is unread.
	gapChanges int

	queries   map[queryID]*query
	selectors map[scope]map[*query]labels.Selector

	// queue is nil until the first runs may begin.
	queue  *workqueue.Queue[task]
	states map[Key]*keyState
	// pending is in order of number, and runsQueued is the last number.
	pending    []*pendingRun
	runsQueued uint64
	running    map[*keyState]*Run
	failing    map[*keyState]*failure
	// held has the keys with a held output or status, and what each waits for.
	held map[*keyState][]string
	// conflictingKeys has the keys that make an object which another key has. conflicts has the same by key.
	conflictingKeys map[ref]sets.Set[*keyState]
	conflicts       map[*keyState]map[ref]*conflict

	// writers has a queue for each cluster that is connected and not leaving.
	writers  map[string]*workqueue.Queue[job]
	statuses sets.Set[*statusWrite]

	heldOutputs, failingWrites int
}

// New returns a translation that has no kinds yet. A bad argument is the error of Start.
func New(name string, clusters cluster.HasFleet, workers int) *Translation {
	t := &Translation{
		name: name, workers: cmp.Or(workers, defaultWorkers), seed: maphash.MakeSeed(), registry: &table{"clusters"},
		members: map[string]*member{}, incomplete: true, found: map[string]bool{},
		queries: map[queryID]*query{}, selectors: map[scope]map[*query]labels.Selector{},
		states: map[Key]*keyState{}, running: map[*keyState]*Run{}, failing: map[*keyState]*failure{}, held: map[*keyState][]string{},
		conflictingKeys: map[ref]sets.Set[*keyState]{}, conflicts: map[*keyState]map[ref]*conflict{},
		writers: map[string]*workqueue.Queue[job]{}, statuses: sets.New[*statusWrite](),
	}
	fleet, err := controller.FleetOf(clusters)
	switch problems := validation.IsValidLabelValue(name); {
	case err != nil:
	case name == "":
		err = errors.New("the name is empty")
	case len(problems) > 0:
		err = fmt.Errorf("the name labels its outputs, and cannot: %s", strings.Join(problems, "; "))
	case fleet.Sharding != nil:
		err = errors.New("a translation needs the whole fleet, and this watcher is sharded; give it a second watcher, with another Name and no Sharding")
	default:
		t.fleet, err = fleet, workqueue.Options{Workers: workers}.Validate()
	}
	t.mistakes = []error{err}
	return t
}

// declare calls add unless it is too late. A kind that was not added fails each run that uses it.
func (t *Translation) declare(add func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.started && t.fleet != nil {
		t.mistakes = append(t.mistakes, add())
	}
}

// Start returns at once. The translation runs until ctx ends or the fleet closes.
func (t *Translation) Start(ctx context.Context, keys Keys, function Func) error {
	if err := t.start(ctx, keys, function); err != nil {
		return fmt.Errorf("translation %q: %w", t.name, err)
	}
	return nil
}

func (t *Translation) start(ctx context.Context, keys Keys, function Func) (err error) {
	t.mu.Lock()
	again := t.started
	t.started = true
	t.mu.Unlock()
	switch err := errors.Join(t.mistakes...); {
	case err != nil:
		return err
	case again:
		return errors.New("it has been started before; make another with translate.New")
	case function == nil:
		return errors.New("the function is nil")
	case keys.input == nil || keys.input.t != t:
		return errors.New("the keys are not those of one of its inputs or indexes")
	}
	t.keys, t.function = keys, function
	t.log = logging.Chosen(ctx, t.fleet.Log()).With(zap.String("translation", t.name))
	t.firstRead = controller.NewFirstRead(t.fleet, t.settled, firstReadIdleTimeout)

	ctx, stop := t.fleet.Bind(logging.Into(cache.ScopeReads(ctx), t.log))
	t.ctx = ctx
	defer func() {
		if err != nil {
			stop()
		}
	}()
	if err := t.fleet.AddTranslation(ctx, t.name, t.stuckKeys); err != nil {
		return err
	}
	t.series = t.fleet.Metrics.Translation(t.name)
	begun := make(chan *workqueue.Queue[task], 1)
	finish := func() {
		stop()
		if queue := <-begun; queue != nil {
			controller.Drain(ctx, queue)
		}
		t.series.Delete()
	}
	if err := t.fleet.AfterFunc(ctx, finish); err != nil {
		t.series.Delete()
		return err
	}
	if err := t.follow(ctx); err != nil {
		close(begun)
		return err
	}
	go func() { begun <- t.begin(ctx) }()
	return nil
}

func (t *Translation) follow(ctx context.Context) error {
	for _, in := range t.inputs {
		if err := in.follow(ctx); err != nil {
			return err
		}
	}
	for _, out := range t.outputs {
		if err := out.follow(ctx); err != nil {
			return err
		}
	}
	_, err := cluster.Subscribe(ctx, t.fleet, cluster.SubscribeOptions[*writer]{
		Name: t.name, NewSubscriber: func(name string) *writer { return &writer{t: t, cluster: name} },
	})
	if err != nil {
		return err
	}
	return t.fleet.FollowStatus(ctx, func(_ context.Context, name string) error {
		if name == cluster.Unnamed {
			t.readFleet()
		} else {
			t.readStatus(name)
		}
		return nil
	})
}

// begin waits for the election and the first read, and then queues every key. It returns nil if ctx ends first.
func (t *Translation) begin(ctx context.Context) *workqueue.Queue[task] {
	if t.fleet.AwaitElected(ctx) != nil || t.firstRead.Await(ctx) != nil {
		return nil
	}
	t.readFleet()
	t.mu.Lock()
	defer t.unlock()
	t.queue = workqueue.New(ctx, workqueue.Options{Workers: t.workers}, t.process)
	t.keys.each(t.enqueue)
	for key := range t.states {
		t.enqueue(key)
	}
	return t.queue
}

// ended reports whether it has stopped. The clusters of a fleet that is closing leave without having been removed.
func (t *Translation) ended() bool { return t.fleet.Err() != nil || t.ctx.Err() != nil }

// unlock is for whoever may have changed what the gauges show.
func (t *Translation) unlock() {
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.series.FailingKeys.Set(float64(len(t.failing)))
		t.series.Conflicts.Set(float64(len(t.conflictingKeys)))
		t.series.Held.Set(float64(t.heldOutputs))
		t.series.FailingWrites.Set(float64(t.failingWrites))
	}
}
