package live

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// diagnosisDelay lets a copy that is only starting become healthy with no request. Later looks back off from it.
	diagnosisDelay = 2 * time.Second
	// diagnosisRate is how many copies on one cluster are looked at in a second.
	diagnosisRate = 5
)

// diagnoser asks the members its questions, again and again while they stand. It polls, since a watch would hold every Pod of the fleet in memory.
// Each cluster has a queue of its own, so one that hangs delays no other, and no write. It is safe for concurrent use.
type diagnoser struct {
	ctx     context.Context
	members *cluster.Fleet
	// busy is whether many copies are being written, which comes first. answered is called with no lock held.
	busy     func() bool
	answered func(engine.ID)

	mu        sync.Mutex
	diagnoses map[engine.ID]map[string]*diagnosis // by cluster
	queues    map[string]diagnosisQueue
}

type diagnosisQueue struct {
	*workqueue.Queue[*diagnosis]
	stop context.CancelFunc
}

// diagnosis is one question about one copy.
type diagnosis struct {
	question
	id      engine.ID
	cluster string
	askedAt time.Time
	// found and done are guarded by the diagnoser's lock.
	found answer
	done  bool
}

func newDiagnoser(ctx context.Context, members *cluster.Fleet, busy func() bool, answered func(engine.ID)) *diagnoser {
	return &diagnoser{
		ctx: ctx, members: members, busy: busy, answered: answered,
		diagnoses: map[engine.ID]map[string]*diagnosis{}, queues: map[string]diagnosisQueue{},
	}
}

// set replaces a template's questions, which are by cluster. An unchanged one keeps its answer.
func (d *diagnoser) set(id engine.ID, questions map[string]question) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(questions) == 0 {
		delete(d.diagnoses, id)
		return
	}
	old, next := d.diagnoses[id], make(map[string]*diagnosis, len(questions))
	for name, q := range questions {
		if next[name] = old[name]; old[name] == nil || !old[name].same(q) {
			next[name] = &diagnosis{question: q, id: id, cluster: name, askedAt: time.Now()}
			d.queueLocked(name).AddAfter(next[name], diagnosisDelay)
		}
	}
	d.diagnoses[id] = next
}

// answer returns the last one to q, if there has been one.
func (d *diagnoser) answer(id engine.ID, cluster string, q question) (found answer, done bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.diagnoses[id][cluster]; known != nil && known.same(q) {
		return known.found, known.done
	}
	return found, false
}

func (d *diagnoser) queueLocked(cluster string) diagnosisQueue {
	if _, has := d.queues[cluster]; !has {
		ctx, stop := context.WithCancel(d.ctx)
		// The queue's own limit would also count the questions that have been withdrawn.
		limiter := rate.NewLimiter(diagnosisRate, diagnosisRate)
		work := func(ctx context.Context, next *diagnosis) workqueue.Outcome { return d.process(ctx, next, limiter) }
		d.queues[cluster] = diagnosisQueue{workqueue.New(ctx, workqueue.Options{Backoff: workqueue.Backoff{Min: diagnosisDelay}}, work), stop}
	}
	return d.queues[cluster]
}

func (d *diagnoser) process(ctx context.Context, next *diagnosis, limiter *rate.Limiter) workqueue.Outcome {
	d.mu.Lock()
	withdrawn := d.diagnoses[next.id][next.cluster] != next
	d.mu.Unlock()
	switch {
	case withdrawn:
		return workqueue.Outcome{}
	case d.busy() && time.Since(next.askedAt) < workqueue.DefaultMaxBackoff:
		return workqueue.Outcome{After: diagnosisDelay}
	}
	found, settled, err := d.ask(ctx, next, limiter)
	if err != nil {
		d.members.Log().Debug("Cannot learn why a copy is not healthy", zap.String("cluster", next.cluster), zap.Stringer("template", next.id), zap.Error(err))
		return workqueue.Outcome{Retry: true}
	}
	d.mu.Lock()
	changed := !next.done || next.found != found
	next.found, next.done = found, true
	d.mu.Unlock()
	if changed {
		d.answered(next.id)
	}
	return workqueue.Outcome{Retry: !settled}
}

func (d *diagnoser) ask(ctx context.Context, next *diagnosis, limiter *rate.Limiter) (found answer, settled bool, err error) {
	if err := limiter.Wait(ctx); err != nil {
		return found, false, err
	}
	member, err := d.members.Manager(next.cluster)
	if err != nil {
		return found, false, err
	}
	return next.ask(ctx, member.GetAPIReader())
}

// stopUnused stops the queues of the clusters about which there is no question.
func (d *diagnoser) stopUnused() {
	d.mu.Lock()
	defer d.mu.Unlock()
	unused := sets.KeySet(d.queues)
	for _, byCluster := range d.diagnoses {
		for name := range byCluster {
			unused.Delete(name)
		}
	}
	for name := range unused {
		d.queues[name].stop()
		delete(d.queues, name)
	}
}

// drain waits for the workers, once the context has ended.
func (d *diagnoser) drain() {
	d.mu.Lock()
	queues := slices.Collect(maps.Values(d.queues))
	d.mu.Unlock()
	for _, queue := range queues {
		controller.Drain(d.ctx, queue.Queue)
	}
}
