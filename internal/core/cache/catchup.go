package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
)

// This file is how a read comes to show the process's earlier writes. It waits for their events, and asks the server if those are late.

// A read fetches up to minFetches objects one by one, and one more for every objectsPerFetch in the store. Beyond that, a new list is cheaper.
const (
	minFetches      = 16
	objectsPerFetch = 100
)

// overrides are what a read gives in place of the store's objects. An item with neither an object nor an error is absent.
type overrides map[client.ObjectKey]item

// backlog is what stands between a read and the writes that ended before it.
type backlog struct {
	// asOf is when the read began. It waits for no later write, so that a busy writer cannot starve it.
	asOf      tick
	overrides overrides
	// late are the objects whose writes are still to come, and due is when to stop waiting for them.
	late []client.ObjectKey
	due  time.Time
	// needsList is true while the read waits for a list. failure is set if one that began after the read has failed.
	needsList bool
	failure   error
	changed   <-chan struct{}
}

// backlog is for one object, or without a name for a namespace or all. asOf is 0 at a read's first call. It asks for the list that the read needs.
func (p *pendingWrites) backlog(of client.ObjectKey, asOf tick) backlog {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := backlog{asOf: cmp.Or(asOf, p.tick())}
	if of.Name == "" {
		for key, o := range p.objects {
			if of.Namespace == metav1.NamespaceAll || of.Namespace == key.Namespace {
				b.include(key, o, p.store.get(key) != nil)
			}
		}
	} else if o := p.objects[of]; o != nil {
		b.include(of, o, p.store.get(of) != nil)
	}
	needed := min(p.needed, b.asOf)
	if b.needsList = p.listed < needed; b.needsList {
		if p.failed > b.asOf {
			b.failure = p.failure
		}
		if p.listing < needed {
			p.relist.Raise()
		}
		p.wake.Raise()
	}
	if p.changed == nil && (b.needsList || len(b.late) > 0) {
		p.changed = make(chan struct{})
	}
	b.changed = p.changed
	return b
}

func (b *backlog) include(key client.ObjectKey, o *pendingObject, present bool) {
	shown := item{}
	if o.fetched != nil {
		shown = *o.fetched
		present = shown.stored != nil || shown.err != nil
	}
	var late bool
	for _, w := range o.writes {
		if w.ended > b.asOf || o.fetched != nil && w.ended <= o.fetchedAt || w.effect == effectAbsent && !present {
			continue
		}
		if late = true; w.due.After(b.due) {
			b.due = w.due
		}
	}
	if late {
		b.late = append(b.late, key)
	}
	// An absent object is overridden too, since an earlier state of it may reach the store before the read does.
	if o.fetched != nil || !present && !late {
		b.override(key, shown)
	}
}

func (b *backlog) override(key client.ObjectKey, it item) {
	if b.overrides == nil {
		b.overrides = overrides{}
	}
	b.overrides[key] = it
}

// catchUp returns once the store, with the overrides, shows the writes that have ended, or the cluster is known to be unreachable.
// of is one object, or without a name a namespace or all. The cache's ReadTimeout counts from began.
func (i *Informer) catchUp(ctx context.Context, began time.Time, of client.ObjectKey) (overrides, error) {
	pending := i.pending
	if of.Namespace != metav1.NamespaceAll || i.clusterScoped.Load() {
		pending = []*pendingWrites{i.pendingIn(of.Namespace)}
	}
	var all overrides
	deadline := began.Add(i.cache.opts.ReadTimeout)
	for _, p := range pending {
		b := p.backlog(of, 0)
		if b.needsList || len(b.late) > 0 {
			if err := i.clearBacklog(ctx, deadline, p, of, &b); err != nil && !errors.Is(err, transport.ErrNotConnected) {
				return nil, i.named(fmt.Errorf("the cache does not show this process's last write yet: %w", err))
			}
		}
		if all == nil {
			all = b.overrides
		} else {
			maps.Copy(all, b.overrides)
		}
	}
	if i.IsStopped() {
		return nil, i.stoppedError()
	}
	return all, nil
}

func (i *Informer) clearBacklog(ctx context.Context, deadline time.Time, p *pendingWrites, of client.ObjectKey, b *backlog) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(i.ctx, cancel)()
	// A short ReadTimeout must leave time to ask the server.
	askBy := time.Now().Add(time.Until(deadline) / 2)
	var failure error
	for failures := 0; b.needsList || len(b.late) > 0; *b = p.backlog(of, b.asOf) {
		var retry <-chan time.Time
		switch wait := min(time.Until(b.due), time.Until(askBy)); {
		case b.needsList:
			failure = b.failure
		case wait > 0 && !errors.Is(i.Health().Err, transport.ErrNotConnected):
			retry = time.After(wait)
		case len(b.late) > minFetches+i.store.size()/objectsPerFetch:
			p.requireList()
			continue
		default:
			if failure = i.fetchLate(ctx, p, b); failure == nil {
				return nil
			}
			failures++
			retry, b.changed = time.After(workqueue.Backoff{Min: MinRetry, Max: MaxRetry}.Delay(failures)), nil
		}
		// A request that gets no answer sets off a probe, which soon tells whether that is an outage.
		if _, unanswered := errors.AsType[*url.Error](failure); failure != nil && !unanswered || errors.Is(failure, transport.ErrNotConnected) {
			return failure
		}
		select {
		case <-b.changed:
		case <-retry:
		case <-ctx.Done():
			if i.IsStopped() {
				return transport.ErrNotConnected
			}
			return errors.Join(context.Cause(ctx), failure)
		}
	}
	return nil
}

// fetchLate asks the server for each late object. It lists, since that applies the informer's selectors and needs no other permission.
func (i *Informer) fetchLate(ctx context.Context, p *pendingWrites, b *backlog) error {
	for _, key := range b.late {
		it, err := i.fetch(ctx, p, key)
		if apierrors.IsNotFound(err) {
			return notServed(i.kind.GVK)
		}
		if err != nil {
			return err
		}
		b.override(key, it)
	}
	return nil
}

func (i *Informer) fetch(ctx context.Context, p *pendingWrites, key client.ObjectKey) (item, error) {
	req := p.begin(key.Name)
	defer p.end(req)
	found := item{Identity: Identity{Key: key}}
	_, err := i.listerWatcher.List(ctx, key.Namespace, i.newReflector().optionsFor(key.Name), func(received runtime.Object) error {
		it, err := i.decode(received)
		if it.Key == key {
			found = it
		}
		return err
	})
	if err != nil {
		return item{}, err
	}
	held := i.store.get(key)
	p.addFetched(req, found, found.stored != nil && holds(held, found.Identity) && !held.SameContent(found.stored))
	return found, nil
}

// apply puts the overrides that match in place of the store's objects. One that cannot be read keeps its last readable state.
func (o overrides) apply(objects []*object.Stored, matches func(*object.Stored) bool) []*object.Stored {
	if len(o) == 0 {
		return objects
	}
	objects = slices.DeleteFunc(objects, func(obj *object.Stored) bool {
		it, found := o[obj.Key]
		return found && it.err == nil
	})
	for _, it := range o {
		if it.stored != nil && matches(it.stored) {
			objects = append(objects, it.stored)
		}
	}
	return objects
}
