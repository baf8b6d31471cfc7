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
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// auditInterval bounds how long a document that someone else has deleted or brought back stays so.
	auditInterval = 15 * time.Minute
	// rejectedInterval is how often documents that were rejected are tried again.
	rejectedInterval = time.Minute
)

// plan is the union of what the registries want of a mirror.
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

// mirror keeps one kind's documents in one OpenSearch cluster. It is their only writer, however many registries want them. It does not keep
// failed writes. After a failure it closes and discards changes, and it compares everything when it opens again.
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
	// due has the sweep and the comparisons that are pending, each with the sequence number of its last request.
	due       map[job]int
	requests  int
	condition catalog.Condition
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
		m.checkNow()
	}
}

// request queues a sweep or a comparison. The caller holds the lock.
func (m *mirror) request(j job) {
	m.requests++
	m.due[j] = m.requests
	m.jobs.Add(j)
}

// checkNow queues a check, which ends its backoff.
func (m *mirror) checkNow() { m.jobs.Add(job{task: check}) }

func (m *mirror) locked(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
}

func (m *mirror) work(ctx context.Context, j job) workqueue.Outcome {
	m.mu.Lock()
	p, request := m.plan, m.due[j]
	m.mu.Unlock()

	if j.task == check {
		// The backoff grows until all pending work is done, since an index that opens may still refuse every write.
		return workqueue.Outcome{Retry: m.recordResult(ctx, m.check(ctx, p)), After: m.interval}
	}
	if j.task == flush {
		return workqueue.Outcome{Again: m.flush(ctx, p)}
	}
	// Flush first, so that changes do not wait until the whole fleet has been compared.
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
	m.recordResult(ctx, err)
	m.changed()
	return next
}

// flush writes one batch of changes, and reports whether more are left.
func (m *mirror) flush(ctx context.Context, p plan) (more bool) {
	batch := m.feed.Take(flushSize)
	if m.open {
		m.recordResult(ctx, m.writeChanges(ctx, m.store.actionsFor(batch.Changes, p)))
	}
	return batch.More
}

// check opens the mirror, or makes sure that its index is still the one that it has filled.
func (m *mirror) check(ctx context.Context, p plan) error {
	clients := m.clients(p)
	if len(clients) == 0 {
		m.open = false
		return nil // Each backend reports its own error, and wakes the mirror when it recovers.
	}
	if !m.open || !slices.Contains(clients, m.store.client) {
		// Each failure moves on to the next client, since only some registries' users may be allowed to write this index.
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
		// A backend whose Secret is missing is used only to purge, so that a registry can be deleted together with its Secret.
		if c, lastProbe := b.state(); c != nil && lastProbe.Store == m.clusterUUID && (lastProbe.Reason != ReasonSecretMissing || len(p.scope) == 0) {
			clients = append(clients, c)
		}
	}
	return clients
}

// recordResult closes the mirror after an error. The condition stays until all pending work is done, so that the status does not flap.
// It reports whether there is a condition.
func (m *mirror) recordResult(ctx context.Context, err error) (failing bool) {
	if ctx.Err() != nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.condition
	switch {
	case err != nil:
		m.open, m.failures = false, m.failures+1
		m.series.Failures.Inc()
		if before.Reason == "" {
			m.checkNow()
		}
		if condition := conditionOf(fmt.Errorf("index %s: %w", m.store.Index(), err)); condition.Reason != before.Reason {
			m.condition = condition
			logging.From(ctx).Error("Cannot keep the index; it will be compared again after the failure", zap.Error(err))
		}
	case m.open && len(m.due) == 0:
		m.condition, m.failures = catalog.Condition{}, 0
	}
	if !m.open {
		m.due[job{task: sweep}] = 0 // Work stays pending until the mirror has opened again.
	}
	if m.condition != before {
		m.changed()
	}
	return m.condition.Reason != ""
}
