package output

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/workqueue"
)

// resumer writes a scope's snapshots again in the background when their waiting outputs may have become writable.
// An output that waits is no error, so nothing else would.
type resumer struct {
	ctx    context.Context
	stop   context.CancelFunc
	waiter *applier.Waiter
	state  *scopeState
	// queue has the IDs of jobs.
	queue *workqueue.Queue[string]

	mu sync.Mutex
	// unfinished has the latest apply of each job, while it runs or has outputs that wait.
	unfinished map[string]*request
}

func newResumer(lifetime context.Context, mgr manager.Manager, state *scopeState) *resumer {
	r := &resumer{state: state, unfinished: map[string]*request{}}
	r.ctx, r.stop = context.WithCancel(lifetime)
	r.queue = workqueue.New(r.ctx, workqueue.Options{Backoff: workqueue.Backoff{Min: time.Second}}, r.resume)
	r.waiter = applier.NewWaiter(r.ctx, mgr, func(string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for id := range r.unfinished {
			r.queue.Add(id)
		}
	})
	return r
}

// set takes nil for a job that has nothing left to write.
func (r *resumer) set(id string, req *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unfinished[id] = req; req == nil {
		delete(r.unfinished, id)
	}
}

func (r *resumer) get(id string) *request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unfinished[id]
}

func (r *resumer) resume(ctx context.Context, id string) workqueue.Outcome {
	r.state.addUsers(1)
	defer r.state.addUsers(-1)
	job := applier.Job[passResult]{ID: "resume " + id, Lifetime: ctx, PendingAfter: forever}
	job.Run = func(ctx context.Context, progress func()) (passResult, bool) {
		// Only now is it certain that no newer snapshot has been written.
		req := r.get(id)
		if req == nil || req.reconciler != nil && req.reconciler.Context.Err() != nil {
			r.set(id, nil)
			return passResult{}, true
		}
		done, ok := (&pass{request: req, resumed: true}).run(ctx, progress)
		if !ok && ctx.Err() == nil {
			req.log.Warn("Cannot write all outputs after a wait; it will be retried", zap.Int("failures", len(done.failures)), zap.NamedError("first", done.failures[0]))
		}
		if req.reconciler != nil && (done.counts.Written > 0 || !ok) {
			req.reconciler.Trigger() // It may have reported that an output is waiting.
		}
		return done, ok
	}
	done, err := r.state.queue.Do(ctx, job)
	return workqueue.Outcome{Retry: err != nil || len(done.failures) > 0}
}

// startResumer gives the scope a resumer, unless nothing would end one. It is called before anything is sent.
func (p *pass) startResumer() {
	if p.lifetime == nil {
		return
	}
	if p.state.resumer == nil || p.state.resumer.ctx.Err() != nil {
		p.state.resumer = newResumer(p.lifetime, p.manager, p.state)
	}
	p.waiter = p.state.resumer.waiter
	p.state.resumer.set(p.jobID, p.request)
}

// finishResumer keeps the pass's snapshot only if it needs to be written again.
func (p *pass) finishResumer() {
	switch r := p.state.resumer; {
	case r == nil:
	case p.lifetime != nil && (p.counts.Waiting > 0 || p.resumed && len(p.failures) > 0):
		r.set(p.jobID, p.request)
	default:
		r.set(p.jobID, nil)
	}
}
