package index

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opensearch-project/opensearch-go/v4"
	"go.uber.org/zap"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// auditInterval bounds how long a document that someone else has deleted or brought back stays so.
	auditInterval = 15 * time.Minute
	// rejectedInterval is how often documents that were rejected are tried again.
	rejectedInterval = time.Minute
)

// plan is the sum of the claims on a mirror.
type plan struct {
	scope    catalog.Scope
	held     bool
	backends []*backend
	// With keepsUnknown, only documents in everWanted may be purged. That is the union of the mirror's scopes so far.
	keepsUnknown bool
	everWanted   catalog.Scope
}

// mayPurge reports whether a document that is not wanted is to be deleted.
func (p plan) mayPurge(document indexed) bool {
	return !p.held && (!p.keepsUnknown || p.everWanted[document.cluster].Overlaps(document.namespace))
}

type task int

const (
	check task = iota
	flush
	sweep
	compare
)

type job struct {
	task
	cluster string // of a comparison
}

// mirror keeps one kind's documents in one OpenSearch cluster. It is their only writer, however many registries want them.
//
// It remembers no write that failed. After a failure it is closed, drops what its feed brings, and compares everything when it opens again.
type mirror struct {
	clusterUUID string
	interval    time.Duration
	series      metrics.Index
	changed     func()
	stop        context.CancelFunc
	feed        *catalog.Feed
	jobs        *workqueue.Queue[job]

	// Only the queue's one worker uses these.
	store    store
	open     bool
	failures int

	mu   sync.Mutex
	plan plan
	// due has the sweep and the comparisons that were asked for, each with the number of its last request.
	due       map[job]int
	requests  int
	trouble   catalog.Trouble
	notBefore time.Time
	rejected  map[string]rejection // by cluster, one of its documents
}

// replan asks for the work that a new plan calls for.
func (m *mirror) replan(p plan) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.plan
	p.everWanted = catalog.Scope{}
	p.everWanted.Add(before.everWanted)
	p.everWanted.Add(p.scope)
	m.plan = p
	released := before.held && !p.held || before.keepsUnknown && !p.keepsUnknown
	for cluster, namespaces := range p.scope {
		if released || !slices.Equal(namespaces, before.scope[cluster]) {
			m.request(job{compare, cluster})
		}
	}
	for cluster := range before.scope {
		if p.scope[cluster] == nil {
			delete(m.rejected, cluster)
			released = true
		}
	}
	if released || before.scope == nil {
		m.request(job{task: sweep})
	}
	if !slices.Equal(p.backends, before.backends) {
		m.hurry()
	}
}

// request needs the lock.
func (m *mirror) request(j job) {
	m.requests++
	m.due[j] = m.requests
	m.jobs.Add(j)
}

// hurry needs the lock.
func (m *mirror) hurry() {
	m.notBefore = time.Time{}
	m.jobs.Add(job{task: check})
}

func (m *mirror) locked(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
}

func (m *mirror) work(ctx context.Context, j job) workqueue.Outcome {
	m.mu.Lock()
	p, request, wait := m.plan, m.due[j], time.Until(m.notBefore)
	m.mu.Unlock()

	switch {
	case j.task == check && wait > 0:
		return workqueue.Outcome{After: wait}
	case j.task == check:
		m.settle(ctx, m.check(ctx, p))
		return workqueue.Outcome{After: m.interval}
	case j.task == flush:
		return workqueue.Outcome{Again: m.flush(ctx, p)}
	}
	// Changes do not wait for the comparison of a whole fleet.
	m.flush(ctx, p)
	if !m.open {
		return workqueue.Outcome{}
	}

	var err error
	if j.task == sweep {
		err = m.sweep(ctx, p)
	} else {
		err = m.compare(ctx, p, j.cluster)
	}
	next := workqueue.Outcome{After: auditInterval}
	m.locked(func() {
		if err == nil && m.due[j] == request {
			delete(m.due, j)
		}
		if j.task == compare && p.scope[j.cluster] == nil {
			next.After = 0
		} else if m.rejected[j.cluster].id != "" {
			next.After = rejectedInterval
		}
	})
	m.settle(ctx, err)
	m.changed()
	return next
}

// flush writes one batch of changes, and reports whether more are left.
func (m *mirror) flush(ctx context.Context, p plan) (more bool) {
	batch := m.feed.Take(flushSize)
	if m.open {
		m.settle(ctx, m.writeChanges(ctx, m.store.actionsFor(batch.Changes, p)))
	}
	return batch.More
}

// check opens the mirror, or makes sure that its index is still the one that it has filled.
func (m *mirror) check(ctx context.Context, p plan) error {
	clients := m.clients(p)
	if len(clients) == 0 {
		m.open = false
		return nil // Each backend tells its own trouble, and wakes the mirror when that is over.
	}
	if !m.open || !slices.Contains(clients, m.store.client) {
		// Where one registry's user may not write this index, another's may.
		m.store.client = clients[m.failures%len(clients)]
	}
	if m.open {
		return m.store.verify(ctx)
	}
	if err := m.store.open(ctx); err != nil {
		return err
	}
	m.open = true
	m.locked(func() {
		clear(m.due)
		m.request(job{task: sweep})
		for _, cluster := range slices.Sorted(maps.Keys(m.plan.scope)) {
			m.request(job{compare, cluster})
		}
	})
	m.changed()
	return nil
}

func (m *mirror) clients(p plan) (clients []*opensearch.Client) {
	for _, b := range p.backends {
		// Without its Secret a backend is only purged, so that a registry can be deleted together with it.
		if c, contact := b.state(); c != nil && contact.Store == m.clusterUUID && (contact.Reason != ReasonSecretMissing || len(p.scope) == 0) {
			clients = append(clients, c)
		}
	}
	return clients
}

// settle closes the mirror after an error. Its trouble stands until all that was due has been done, so that the status does not flap.
func (m *mirror) settle(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.trouble
	switch {
	case err != nil:
		m.open, m.failures = false, m.failures+1
		m.series.Failures.Inc()
		m.notBefore = time.Now().Add(workqueue.Backoff{Min: m.interval / 20, Max: 4 * m.interval}.Delay(m.failures))
		m.jobs.Add(job{task: check})
		if trouble := troubleOf(fmt.Errorf("index %s: %w", m.store.Index(), err)); trouble.Reason != before.Reason {
			m.trouble = trouble
			logging.From(ctx).Error("Cannot keep the index; it will be compared when that is over", zap.Error(err))
		}
	case m.open && len(m.due) == 0:
		m.trouble, m.failures = catalog.Trouble{}, 0
	}
	if !m.open {
		m.due[job{task: sweep}] = 0 // Whatever happens meanwhile is owed.
	}
	if m.trouble != before {
		m.changed()
	}
}
