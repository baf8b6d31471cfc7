package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// Outcomes wait for reportDelay, so that those of several clusters share a write. Under a backlog they wait longer.
	reportDelay    = 250 * time.Millisecond
	maxReportDelay = 10 * time.Second
	// backlogSize is how many undecided templates make a backlog.
	backlogSize = 200
)

// The reasons of a Placement about which nothing can be decided.
const (
	reasonTemplateUnknown = "TemplateUnknown"
	reasonUnreadable      = "InvalidObject"
)

// pass is one round of work on a template: decide, render, store, send, report.
type pass struct {
	*reconciler
	// record is shared, and needs the lock.
	record *record
	id     engine.ID
	key    client.ObjectKey
	now    time.Time

	// These are read under the lock, for use without it.
	gvk            schema.GroupVersionKind
	stored, former *placement.Placement
	template       *engine.Template
	replaced       types.UID
	sent           bool
	// invalidOverrides are the overrides that have changed its copies, and of which no valid spec is known.
	invalidOverrides []placement.Reference
	// unlimitedBy are the quotas that cannot count it.
	unlimitedBy []engine.ID
	onHub       engine.Hub
	// adopting is whether Karmada's copies are taken over, and karmadaCopies has those that were read, by cluster.
	adopting      bool
	karmadaCopies map[string]engine.Lookup

	decision  *engine.Decision
	rendering *engine.Rendering
	works     map[string]Work
	// held has the state of each copy that the hub holds back.
	held map[string]Outcome
	// blocked tells of a copy that waits for a dependency which cannot be written.
	blocked string
	// missing are the dependencies that the hub lacks.
	missing []placement.Reference
	// probes are for the diagnoser, by cluster.
	probes map[string]causeProbe
	status *placement.PlacementStatus
}

// plan is the work on one Placement.
func (c *reconciler) plan(ctx context.Context, key client.ObjectKey) (workqueue.Outcome, error) {
	p := &pass{reconciler: c, key: key, now: time.Now()}
	delayed, deciding := false, 0
	c.update(func() {
		if p.record = c.records[key]; p.record != nil && p.record.undecided {
			deciding = 1
		} else if p.record != nil {
			delayed = c.mayWait(p.record.statusDirtyAt)
		}
		c.deciding += deciding
	})
	defer c.update(func() { c.deciding -= deciding })
	if p.record == nil || c.members.Err() != nil {
		return workqueue.Outcome{}, nil
	}
	p.id = p.record.id
	if delayed {
		return workqueue.Outcome{After: reportDelay}, nil
	}
	if err := p.run(ctx); err != nil {
		return workqueue.Outcome{}, fmt.Errorf("the hub: %s: %w", p.id, err)
	}
	if p.decision == nil || p.decision.Recheck.IsZero() {
		return workqueue.Outcome{}, nil
	}
	return workqueue.Outcome{After: max(time.Until(p.decision.Recheck), time.Millisecond)}, nil
}

// mayWait reports whether a status that has been out of date since then is better written later.
func (c *reconciler) mayWait(since time.Time) bool {
	age := time.Since(since)
	return age < reportDelay || age < maxReportDelay && (c.undecided > backlogSize || c.copies.busy())
}

func (p *pass) run(ctx context.Context) error {
	if err := p.readIfNew(ctx); err != nil {
		return err
	}
	if err := p.checkHub(ctx); err != nil {
		return err
	}
	if err := p.checkLazyPolicies(ctx); err != nil {
		return err
	}
	p.readKarmadaCopies(ctx)
	var unknown *watchedKind
	var failure, unreadable string
	unconfirmed := false
	p.update(func() {
		if unknown, unconfirmed = p.read(); unknown != nil && unknown.gvk.GroupKind() == p.id.GroupKind {
			failure = unknown.failure
		} else if unknown == nil && !unconfirmed {
			if unreadable = p.unreadableInput(); unreadable == "" {
				p.decide()
			}
		}
	})
	if unknown != nil {
		return p.storeUndecided(ctx, reasonTemplateUnknown, failure)
	}
	if unreadable != "" {
		return p.storeUndecided(ctx, reasonUnreadable, unreadable)
	}
	if unconfirmed {
		return p.confirmDeletion(ctx)
	}

	if err := p.confirmWait(ctx); err != nil {
		return err
	}
	p.rendering = p.decision.Render()
	p.update(func() {
		p.makeWorks()
		p.findMissingDependencies()
	})
	p.buildStatus()
	p.diagnoser.set(p.id, p.probes)
	before := p.stored
	if err := p.store(ctx, p.status); err != nil {
		return err
	}
	err := p.copies.Send(p.id, p.works)
	p.recordEvents(before)
	p.update(p.finish)
	return errors.Join(err, p.gatherStatus(ctx))
}

// read returns a kind whose objects are needed and not known yet. unconfirmed is for a template that is missing with no delete event.
func (p *pass) read() (unknown *watchedKind, unconfirmed bool) {
	r := p.record
	p.setUndecided(r, false)
	r.statusDirtyAt = time.Time{}
	// These are deletions that were asked for, which a restore does not hold up.
	if r.deleted != "" || r.stored != nil && r.stored.DeletionTimestamp != nil {
		p.state.EndRestore(r.id)
	}
	last := p.state.Decided(r.id)
	if p.state.QuotaOf(r.id) != nil || r.id.GroupKind == engine.QuotaKind.GroupKind() && !p.watch(engine.QuotaKind).synced && isQuotaPlacement(last) {
		r.gvk = engine.QuotaKind
	} else {
		p.template, unknown = p.templateOf(r)
		if unknown != nil && unknown.failure != "" && last != nil && last.Basis.UID == "" {
			unknown = nil // The template was known to be gone before its kind went.
		}
		unconfirmed = unknown == nil && p.template == nil && r.deleted == "" && last != nil && last.Basis.UID != "" && !last.Basis.Restored && !isQuotaPlacement(last)
	}
	if p.template != nil && kinds.Custom(r.id.GroupKind) && !p.watch(crdKind).answered() {
		unknown = p.watch(crdKind)
	}
	p.gvk, p.stored, p.former, p.sent = r.gvk, r.stored, r.former, r.sent
	return unknown, unconfirmed
}

// isQuotaPlacement is also true of what is left when the quota has gone, and of nothing at all.
func isQuotaPlacement(status *placement.PlacementStatus) bool {
	return status == nil || status.Basis.UID == "" || status.Policy != nil && status.Policy.Kind == policy.KindFederatedResourceQuota
}

// confirmDeletion asks the server, since a first list may come from a replica of it that lags.
func (p *pass) confirmDeletion(ctx context.Context) error {
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(p.gvk)
	err := p.hub.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: p.id.Namespace, Name: p.id.Name}, found)
	excluded := false
	p.update(func() {
		excluded = p.state.Excludes(p.id)
		if last := p.state.Decided(p.id); apierrors.IsNotFound(err) && last != nil {
			p.record.deleted = last.Basis.UID
			p.enqueueRecord(p.record)
		}
	})
	switch {
	case err != nil:
		return client.IgnoreNotFound(err)
	case excluded:
		return p.storeUndecided(ctx, reasonTemplateUnknown, "its namespace now holds the cluster Secrets, and no template")
	default:
		return errors.New("the cache has yet to show the template")
	}
}

func (p *pass) decide() {
	r, outcomes := p.record, p.copies.outcomes(p.id)
	observed := func(cluster string) engine.Observation {
		seen := outcomes[cluster].Observation
		// A decision that could not be stored was not sent, and the copies are those of the one before.
		seen.Current = seen.Current && !r.ahead
		return seen
	}
	last := p.state.Decided(r.id)
	// A Job that was made again unseen is to run again. Any other copy is updated, and keeps what it holds.
	if last != nil && !last.Basis.Restored && p.template != nil && kinds.RunsOnce(p.template.Unstructured) && last.Basis.UID != p.template.GetUID() {
		r.deleted = cmp.Or(r.deleted, last.Basis.UID)
	}
	if last != nil && p.template != nil && r.deleted != "" && r.deleted == last.Basis.UID && r.deleted != p.template.GetUID() {
		p.state.Decide(r.id, nil, observed, p.now) // Its successor starts afresh.
	}
	if r.deleted != "" && last != nil && !last.Basis.Preserve {
		r.replaced = r.deleted
	}
	r.deleted, p.replaced = "", r.replaced
	p.onHub.Label, p.adopting = p.hubRules[r.id.Namespace].label, p.adopts(r)
	p.decision = p.state.DecideWithHub(p.onHub, r.id, p.withAdoption(p.template), observed, p.now)
	r.ahead = true
	p.enqueueRelated(last, p.decision.Status)

	if p.decision.Uncounted {
		p.unlimitedBy = p.state.Quotas(r.id.Namespace)
	}
	if p.stored != nil && p.decision.Scheduled().Reason != engine.ReasonRestoring {
		p.invalidOverrides = p.state.InvalidOverrides(r.id, p.stored.Status.Overrides)
	}
}

func (p *pass) finish() {
	r := p.record
	r.sent, r.ahead = true, false
	if p.id.GroupKind == namespaceKind.GroupKind() {
		p.enqueueWaitingFor(p.id)
	}
	p.recordResults(r, p.policyResults())
	// A change that came during the pass has queued the record again, and needs it.
	if p.status == nil && !r.undecided {
		p.forget(r)
	}
}
