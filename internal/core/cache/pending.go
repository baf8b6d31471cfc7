package cache

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/goroutine"
)

const (
	// watchGrace is how long after a write reads wait for its event, before they ask the server.
	watchGrace = time.Second
	// shortWatchGrace is that wait for a write that may have no event.
	shortWatchGrace = 100 * time.Millisecond
	// maxPending is by how many the pending writes may outnumber the objects. Then they are dropped, and the next read waits for a new list.
	maxPending = 1024
	// sweepEvery is after how many writes the old ones are looked through.
	sweepEvery = 256
)

// effect is what a write has done to an object, as one informer sees it.
type effect int

const (
	effectUnknown effect = iota
	// effectPresent means that the watch will bring the write's version.
	effectPresent
	// effectAbsent means that the object is gone, or outside the informer's scope.
	effectAbsent
	// effectDeleting means that it is gone or terminating.
	effectDeleting
)

// write is a write that the server has accepted. Its version is empty if no event will have it.
type write struct {
	Identity
	effect effect
	// reused is true if the store has another state under the same version.
	reused bool

	began, ended tick
	due          time.Time
	// held is whether the store has had the object since the write began.
	held bool
}

// tick orders the requests and lists of one pendingWrites. Resource versions cannot: they may be no numbers, and a restore takes them back.
type tick int64

// request collects the changes that the store takes while a request is under way, since a write's event often comes before its reply.
type request struct {
	name    string // empty for any
	began   tick
	changes map[client.ObjectKey][]Identity
}

// pendingObject has one object's pending writes, in the order in which they ended.
type pendingObject struct {
	writes []*write
	// fetched, if set, is what the server had at fetchedAt. Reads get it in place of the store's state, until that changes.
	fetched   *item
	fetchedAt tick
}

// pendingWrites are this process's writes that one reflector has yet to bring to the store.
// It has its own lock, since the informer's is held through a whole list and through users' index functions.
type pendingWrites struct {
	store *indexer
	// selective is whether the reflector has a label or a field selector.
	selective bool
	relist    goroutine.Signal
	wake      goroutine.Signal

	mu       sync.Mutex
	clock    tick
	requests []*request
	objects  map[client.ObjectKey]*pendingObject
	added    int
	swept    tick
	// changed, if a read has asked for it, is closed when that read should look again.
	changed chan struct{}

	// A list shows each write that ended before it began. These are when the latest one began, the latest that was stored,
	// and the latest that failed. Reads wait for one that began after needed.
	listing, listed, failed, needed tick
	failure                         error
}

func (p *pendingWrites) tick() tick {
	p.clock++
	return p.clock
}

func (p *pendingWrites) broadcast() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// begin is called before a request is sent, and end when its result has been added.
func (p *pendingWrites) begin(name string) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	req := &request{name: name, began: p.tick(), changes: map[client.ObjectKey][]Identity{}}
	p.requests = append(p.requests, req)
	return req
}

func (p *pendingWrites) end(req *request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = slices.DeleteFunc(p.requests, func(other *request) bool { return other == req })
}

// delivered reports whether the store has taken a state since req began.
func (p *pendingWrites) delivered(req *request, id Identity) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(req.changes[id.Key], id)
}

// add takes the result of a write.
func (p *pendingWrites) add(req *request, w write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.ended, w.due = p.tick(), time.Now()
	switch {
	case w.effect != effectUnknown:
		w.due = w.due.Add(watchGrace)
	case w.Version != "":
		w.due = w.due.Add(shortWatchGrace)
	}
	p.insert(req, w)
}

// addFetched takes what the server has said of an object, which has no version if it is absent.
// That stays pending like a write, so that a later read does not go back to an older state.
func (p *pendingWrites) addFetched(req *request, it item, reused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.objects[it.Key]
	if o == nil {
		return
	}
	w := write{Identity: it.Identity, effect: effectPresent, reused: reused, ended: req.began}
	if it.stored == nil && it.err == nil {
		w.UID, w.effect = o.writes[len(o.writes)-1].UID, effectAbsent
		for _, earlier := range o.writes {
			if earlier.effect != effectPresent && earlier.ended < req.began {
				earlier.effect = effectAbsent
			}
		}
	}
	// A change that came meanwhile may be newer than the answer.
	if len(req.changes[it.Key]) == 0 && req.began > o.fetchedAt {
		o.fetched, o.fetchedAt = &it, req.began
	}
	p.insert(req, w)
}

// insert needs p.mu.
func (p *pendingWrites) insert(req *request, w write) {
	if p.objects == nil {
		p.objects = map[client.ObjectKey]*pendingObject{}
	}
	if p.objects[w.Key] == nil {
		p.objects[w.Key] = &pendingObject{}
	}
	o, current := p.objects[w.Key], p.store.get(w.Key)
	// An object that is terminating with no event since the delete is so from before a restore.
	w.began, w.held = req.began, current != nil && current.UID == w.UID && (w.effect != effectDeleting || !current.Deleting)
	arrived := holds(current, w.Identity) && !w.reused
	for _, change := range req.changes[w.Key] {
		arrived = w.observe(change) || arrived
	}
	if arrived {
		o.dropBefore(w.began)
	} else {
		o.writes = append(o.writes, &w)
	}
	p.settle(w.Key, o)
	if p.added++; p.added%sweepEvery == 0 {
		p.sweep()
	}
}

func holds(current *object.Stored, id Identity) bool {
	return current != nil && id.Version != "" && current.UID == id.UID && current.Version == id.Version
}

// observe reports whether a change to the write's object is that write, or is known to come after it.
func (w *write) observe(change Identity) bool {
	w.held = w.held || change.UID == w.UID
	return w.Version != "" && (change == w.Identity || content.CompareVersions(change.Version, w.Version) > 0)
}

// deletedIn reports whether the store has taken a delete that has no version. With selectors, an object that the store
// has lost may only have left them for a while, so the delete stays pending as one outside the scope does.
func (w *write) deletedIn(current *object.Stored, selective bool) bool {
	switch {
	case w.Version != "" || !w.held || w.effect != effectAbsent && w.effect != effectDeleting:
		return false
	case current == nil:
		w.effect = effectAbsent
		return !selective
	case current.UID != w.UID:
		return true
	case w.effect != effectDeleting || !current.Deleting:
		return false
	default:
		// A Pod that goes at once is first marked with a grace period of 0.
		obj := current.Shared()
		return len(obj.GetFinalizers()) > 0 || ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) > 0
	}
}

// dropBefore drops what is older than a state that the store is known to have.
func (o *pendingObject) dropBefore(began tick) {
	o.writes = slices.DeleteFunc(o.writes, func(w *write) bool { return w.ended < began })
	if o.fetchedAt < began {
		o.fetched = nil
	}
}

// settle needs p.mu, and follows each change to an object or its pending writes.
func (p *pendingWrites) settle(key client.ObjectKey, o *pendingObject) {
	current := p.store.get(key)
	o.writes = slices.DeleteFunc(o.writes, func(w *write) bool { return w.deletedIn(current, p.selective) })
	if len(o.writes) == 0 {
		delete(p.objects, key)
	}
	if len(p.objects) == 0 {
		p.objects = nil // A map does not shrink.
	}
	p.broadcast()
}

// observe is called after the store has taken a change. A deletion that was not seen happening has no version.
func (p *pendingWrites) observe(change Identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, req := range p.requests {
		if req.name == "" || req.name == change.Key.Name {
			req.changes[change.Key] = append(req.changes[change.Key], change)
		}
	}
	o := p.objects[change.Key]
	if o == nil {
		return
	}
	var newest tick
	o.writes = slices.DeleteFunc(o.writes, func(w *write) bool {
		arrived := w.observe(change)
		if arrived {
			newest = max(newest, w.began)
		}
		return arrived
	})
	o.fetched = nil
	o.dropBefore(newest)
	p.settle(change.Key, o)
}

// sweep needs p.mu, and bounds the pending writes. One outside the scope has no event. It is kept from one sweep to the next,
// in case the watch is still to bring an earlier state of its object.
func (p *pendingWrites) sweep() {
	var count int
	for key, o := range p.objects {
		for len(o.writes) > 0 && o.writes[0].effect == effectAbsent && o.writes[0].ended < p.swept && p.store.get(key) == nil {
			o.writes = o.writes[1:]
		}
		p.settle(key, o)
		count += len(o.writes)
	}
	if p.swept = p.tick(); count > maxPending && count > maxPending+p.store.size() {
		p.objects, p.needed = nil, p.swept
	}
}

// requireList has reads wait for a new list.
func (p *pendingWrites) requireList() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.needed = p.tick()
}

// beforeList reports whether reads need the list that is about to start.
func (p *pendingWrites) beforeList() (needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.relist:
	default:
	}
	p.listing = p.tick()
	return p.needed > p.listed
}

// afterList is called when the store has taken that list.
func (p *pendingWrites) afterList() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed = p.listing
	for key, o := range p.objects {
		o.dropBefore(p.listed)
		p.settle(key, o)
	}
	p.broadcast()
}

// report takes what Store.Report is given.
func (p *pendingWrites) report(live bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if live {
		// No event would ever replace a fetched state that a restore has undone.
		for _, o := range p.objects {
			o.fetched = nil
		}
		p.sweep()
	}
	if err != nil {
		p.failed, p.failure = p.listing, err
		p.broadcast()
	}
}
