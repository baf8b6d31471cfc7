package translation

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

var (
	errForeign = errors.New("the input, index or output is another translation's, or was declared after Each")
	errEnded   = errors.New("the run was used after its function had returned")
)

// keyState is what is kept of one key between its runs.
type keyState struct {
	key      Key
	reads    []*query
	outputs  []*output
	statuses []*statusWrite
	// exists is whether the key had an object at its last run.
	exists bool
	// next is set from a change until the run that follows it begins.
	next *pendingRun
	// pruneAfter is the number of the last pendingRun that its prunes wait for.
	pruneAfter uint64
	// keepsOwners is set while an unwanted output is not pruned, since it owns another.
	keepsOwners bool
	// statusesConfirmed is set once its inputs' stored statuses are known not to depend on anything that is unread.
	statusesConfirmed bool
	// readsErrors is set if its last run, or its present one, has called Errors.
	readsErrors bool
}

// task is an item of the translation's queue: a run of the key, or the prune of its unwanted outputs.
type task struct {
	key   Key
	prune bool
}

// Run is one call of the function. It is not safe for concurrent use.
type Run struct {
	t       *Translation
	state   *keyState
	began   time.Time
	done    chan struct{}
	pending *pendingRun

	// reads has the queries that the key is subscribed to, and whether this run has made each.
	reads   map[*query]bool
	sources sourceSet
	// found has the objects that were read, of the kinds that are written with Overwrite.
	found  sets.Set[ref]
	unread []unread
	// incomplete and gapChanges are the translation's, as of the start.
	incomplete bool
	gapChanges int

	added    []*desired
	byRef    map[ref]*desired
	buffer   []byte // for encoding
	statuses []*statusWrite
	// setsStatus is set by SetStatus, and missedStatus if that came too late to compare.
	setsStatus, missedStatus bool
	// readErrors is set by Errors, and sawUntried if that gave an output as not tried.
	readErrors, sawUntried bool
	// mistake fails the run.
	mistake error
}

// lock takes the translation's lock for something of owner's. The run's function is the caller, so a panic fails the key.
func (r *Run) lock(owner *Translation) {
	r.check(owner)
	r.t.mu.Lock()
}

func (r *Run) check(owner *Translation) {
	if owner != r.t {
		panic(errForeign)
	}
	if goroutine.IsClosed(r.done) {
		panic(errEnded)
	}
}

func (t *Translation) enqueue(key Key) {
	if t.queue == nil {
		return
	}
	if k := t.stateOf(key); k.next == nil {
		k.next = t.newPendingRun()
	}
	t.queue.Add(task{key: key})
}

func (t *Translation) stateOf(key Key) *keyState {
	if t.states[key] == nil {
		t.states[key] = &keyState{key: key}
	}
	return t.states[key]
}

// forgetIfUnused drops a key that has gone, once its outputs have too.
func (t *Translation) forgetIfUnused(k *keyState) {
	if !k.exists && len(k.outputs) == 0 && t.running[k] == nil && k.next == nil {
		delete(t.states, k.key)
		delete(t.held, k)
	}
}

func (t *Translation) process(ctx context.Context, todo task) (outcome workqueue.Outcome) {
	if todo.prune {
		return t.pruneUnwanted(todo.key)
	}
	r, exists := t.beginRun(todo.key)
	// The function may end its goroutine, as a failed assertion in a test does.
	err := errors.New("the function did not return")
	defer func() { outcome = t.endRun(r, exists, err) }()
	if exists {
		err = t.call(ctx, r)
	} else {
		err = nil
	}
	return outcome
}

func (t *Translation) beginRun(key Key) (r *Run, exists bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.Absorb(task{key: key})
	k := t.stateOf(key)
	r = &Run{
		t: t, state: k, began: time.Now(), done: make(chan struct{}), incomplete: t.incomplete, gapChanges: t.gapChanges,
		reads: make(map[*query]bool, len(k.reads)), sources: sourceSet{}, byRef: make(map[ref]*desired, len(k.outputs)),
	}
	if r.pending, k.next = k.next, nil; r.pending != nil {
		r.pending.began = r.began
	}
	for _, q := range k.reads {
		r.reads[q] = false
	}
	t.running[k] = r
	return r, t.keys.has(r, key)
}

func (t *Translation) call(ctx context.Context, r *Run) error {
	key := r.state.key
	ctx = logging.With(ctx, zap.String("namespace", key.Namespace), zap.String("name", key.Name))
	err := errors.Join(goroutine.Recover(func() error { return t.function(ctx, key, r) }), r.mistake)
	if err == nil {
		err = r.checkOwners()
	}
	switch _, panicked := errors.AsType[*goroutine.PanicError](err); {
	case err == nil:
		t.series.Succeeded.Inc()
	case panicked:
		t.series.Panicked.Inc()
	default:
		t.series.Failed.Inc()
	}
	if err != nil && !t.ended() {
		logging.From(ctx).Error("Translation failed; the key keeps its earlier outputs", append(goroutine.LogFields(err), zap.Bool("retried", !controller.IsTerminal(err)))...)
	}
	return err
}

func (t *Translation) endRun(r *Run, exists bool, err error) workqueue.Outcome {
	t.mu.Lock()
	defer t.unlock()
	k := r.state
	defer t.forgetIfUnused(k)
	defer delete(t.running, k)
	defer func() { t.endPendingRun(r.pending) }()
	close(r.done)
	r.keepReads()
	k.exists, k.readsErrors = exists, r.readErrors
	switch {
	case t.ended():
		return workqueue.Outcome{}
	case err != nil:
		t.failing[k] = t.failing[k].next(err)
		return workqueue.Outcome{Retry: !controller.IsTerminal(err)}
	}
	delete(t.failing, k)
	// What it has noted as unread may be wrong by now.
	if r.gapChanges != t.gapChanges {
		k.exists = true       // It is kept until a run has been committed.
		if r.pending != nil { // The prunes that wait for this run wait for the next.
			r.pending.began = time.Time{}
			r.pending, k.next = k.next, r.pending
		}
		t.enqueue(k.key)
		return workqueue.Outcome{}
	}
	t.commit(r)
	return workqueue.Outcome{}
}

// failure is a series of failed attempts. It is replaced, and never changed.
type failure struct {
	err   error
	count int
	since time.Time
}

// next returns f, which may be nil, with one more failure.
func (f *failure) next(err error) *failure {
	if f == nil {
		return &failure{err, 1, time.Now()}
	}
	return &failure{err, f.count + 1, f.since}
}
