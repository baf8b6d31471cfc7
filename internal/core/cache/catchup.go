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
	late []lateObject
	due  time.Time
	// listAfter, unless it is 0, says that only a list that begins after it can show the writes.
	listAfter tick
	changed   <-chan struct{}
}

type lateObject struct {
	key     client.ObjectKey
	pending *pendingObject
	// A request that begins after this shows the writes that the read waits for.
	after tick
}

func (b *backlog) empty() bool { return b.listAfter == 0 && len(b.late) == 0 }

// backlog is for one object, or without a name for a namespace or all. asOf is 0 at a read's first call.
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
	if needed := min(p.needed, b.asOf); p.listed < needed {
		b.listAfter = needed
	}
	if p.changed == nil && !b.empty() {
		p.changed = make(chan struct{})
	}
	b.changed = p.changed
	return b
}

func (b *backlog) include(key client.ObjectKey, o *pendingObject, stored bool) {
	shown, present := item{}, stored
	if o.fetched != nil {
		shown = *o.fetched
		present = shown.stored != nil || shown.err != nil
	}
	var after tick
	for _, w := range o.writes {
		if w.since > b.asOf || o.fetched != nil && w.ended <= o.fetchedAt || w.effect == effectAbsent && !present {
			continue
		}
		after = max(after, w.ended)
		// The store has another object of that name, or one that was terminating already. Only the server can tell if that is from before the write.
		undecidable := stored && !w.held && w.effect != effectPresent
		if !undecidable && w.due.After(b.due) {
			b.due = w.due
		}
	}
	if after > 0 {
		b.late = append(b.late, lateObject{key, o, after})
	}
	// An absent object is overridden too, since an earlier state of it may reach the store before the read does.
	if o.fetched != nil || !present && after == 0 {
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
		if !b.empty() {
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
	if i.cache.opts.RequestProbe != nil {
		i.cache.goroutines.Go(func() { i.requestProbes(ctx) })
	}
	// A short ReadTimeout must leave time to ask the server.
	askBy := time.Now().Add(time.Until(deadline) / 2)
	var failure error
	// Fewer and fewer objects are late while the store takes a list, which is no reason to fetch the rest.
	var askedForList bool
	for failures := 0; !b.empty(); *b = p.backlog(of, b.asOf) {
		var retry <-chan time.Time
		switch wait := min(time.Until(b.due), time.Until(askBy)); {
		case b.listAfter > 0:
			failure = p.askForList(b.listAfter, b.asOf)
		case wait > 0 && !errors.Is(i.Health().Err, transport.ErrNotConnected):
			retry = time.After(wait)
		case askedForList || len(b.late) > minFetches+i.store.size()/objectsPerFetch:
			newest := slices.MaxFunc(b.late, func(a, b lateObject) int { return cmp.Compare(a.after, b.after) })
			askedForList, failure = true, p.askForList(newest.after, b.asOf)
		default:
			if failure = i.fetchLate(ctx, p, b); failure == nil {
				return nil
			}
			failures++
			retry, b.changed = time.After(workqueue.Backoff{Min: MinRetry, Max: MaxRetry}.Delay(failures)), nil
		}
		// A request that got no answer is tried again, until a probe tells that there is an outage.
		if _, unanswered := errors.AsType[*url.Error](failure); failure != nil && !unanswered && ctx.Err() == nil || errors.Is(failure, transport.ErrNotConnected) {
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

// requestProbes runs while a read waits. A hung server fails no request, so the outage would be found only by the next regular probe.
func (i *Informer) requestProbes(ctx context.Context) {
	for {
		select {
		case <-time.After(watchGrace):
			i.cache.opts.RequestProbe()
		case <-ctx.Done():
			return
		}
	}
}

// fetchLate asks the server for each late object. It lists, since that applies the informer's selectors and needs no other permission.
func (i *Informer) fetchLate(ctx context.Context, p *pendingWrites, b *backlog) error {
	for _, late := range b.late {
		it, err := i.fetchShared(ctx, p, late)
		if apierrors.IsNotFound(err) {
			return notServed(i.kind.GVK)
		}
		if err != nil {
			return err
		}
		b.override(late.key, it)
	}
	return nil
}

// fetch is a request for one object. All reads whose writes ended before it began share it.
type fetch struct {
	*request
	done chan struct{}
	// These are set before done is closed. answered is false if the read that sent the request gave up first.
	answered bool
	found    item
	err      error
}

// joinFetch returns a fetch that shows the late writes. If it is new, the caller must send it and call endFetch.
func (p *pendingWrites) joinFetch(late lateObject) (f *fetch, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := late.pending
	if isNew = o.lastFetch == nil || o.lastFetch.began <= late.after; isNew {
		o.lastFetch = &fetch{request: p.beginLocked(late.key), done: make(chan struct{})}
	}
	return o.lastFetch, isNew
}

func (p *pendingWrites) endFetch(o *pendingObject, f *fetch) {
	p.end(f.request)
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.lastFetch == f && (!f.answered || f.err != nil) {
		o.lastFetch = nil
	}
	close(f.done)
}

func (i *Informer) fetchShared(ctx context.Context, p *pendingWrites, late lateObject) (item, error) {
	f, isNew := p.joinFetch(late)
	for ; !isNew; f, isNew = p.joinFetch(late) {
		select {
		case <-f.done:
			if f.answered {
				return f.found, f.err
			}
		case <-ctx.Done():
			return item{}, context.Cause(ctx)
		}
	}
	defer p.endFetch(late.pending, f)
	f.found, f.err = i.fetch(ctx, p, f.request, late.key)
	f.answered = f.err == nil || ctx.Err() == nil
	return f.found, f.err
}

func (i *Informer) fetch(ctx context.Context, p *pendingWrites, req *request, key client.ObjectKey) (item, error) {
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
