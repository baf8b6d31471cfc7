package cache

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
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

// tick orders the requests and lists of one pendingWrites. Resource versions cannot: they may be no numbers, and a restore takes them back.
type tick int64

// request collects the changes that the store takes while a request is under way, since a write's event often comes before its reply.
type request struct {
	name  string // empty for any
	began tick
	// uid is the last that the process knew under that name when the request began, if any.
	uid     types.UID
	changes map[client.ObjectKey][]Identity
}

// pendingObject has one object's pending writes, in the order in which they ended.
type pendingObject struct {
	writes []*write
	// fetched, if set, is what the server had at fetchedAt. Reads get it in place of the store's state, until that changes.
	fetched   *item
	fetchedAt tick
	// lastFetch is the latest request for the object, unless that has failed.
	lastFetch *fetch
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
	// The watch is past each write that ended before passed, which is when a create began whose event has come.
	passed tick
	// lastVersion is that of the store's last change, which came at lastChange.
	lastVersion string
	lastChange  tick
	// changed, if a read has asked for it, is closed when that read should look again.
	changed chan struct{}

	// A list shows each write that ended before it began. These are when the latest one began, the latest that was stored,
	// and the latest that failed.
	listing, listed, failed tick
	failure                 error
	// Every read waits for a list that began after needed, since writes from before then are not in objects. Some read waits for one after wanted.
	needed, wanted tick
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
func (p *pendingWrites) begin(key client.ObjectKey) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.beginLocked(key)
}

func (p *pendingWrites) beginLocked(key client.ObjectKey) *request {
	req := &request{name: key.Name, began: p.tick(), changes: map[client.ObjectKey][]Identity{}}
	if o := p.objects[key]; o != nil {
		req.uid = o.writes[len(o.writes)-1].UID
	} else if current := p.store.get(key); current != nil {
		req.uid = current.UID
	}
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
	case w.effect == effectUnknown && w.Version == "": // No event can be told to be this write's.
	case w.effect == effectUnknown, w.maybeOutOfScope:
		w.due = w.due.Add(shortWatchGrace)
	default:
		w.due = w.due.Add(watchGrace)
	}
	p.insert(req, w)
}

// addFetched takes what the server has said of an object, which has no version if it is absent.
// That stays pending like a write, so that a later read does not go back to an older state.
func (p *pendingWrites) addFetched(req *request, it item, reused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.objects[it.Key]
	if o == nil || req.began < p.listed {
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
	w.began, w.since = req.began, w.ended
	// An object that is terminating or bound with no event since the request is so from an earlier one, or from before a restore.
	w.held = current != nil && current.UID == w.UID && (w.effect != effectDeleting || !current.Deleting) && !w.hasEffect(current)
	arrived := holds(current, w.Identity) && !w.reused
	for _, change := range req.changes[w.Key] {
		arrived = w.observe(change) || arrived
	}
	if arrived {
		p.noteArrival(&w)
		o.dropBefore(w.began)
	} else {
		o.writes = append(o.writes, &w)
	}
	p.settle(w.Key, o)
	if p.added++; p.added%sweepEvery == 0 {
		p.sweep()
	}
}

// noteArrival needs p.mu, and is for a write that the store has taken.
func (p *pendingWrites) noteArrival(w *write) {
	if w.created {
		p.passed = max(p.passed, w.began)
	}
}

func holds(current *object.Stored, id Identity) bool {
	return current != nil && id.Version != "" && current.UID == id.UID && current.Version == id.Version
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
	o.writes = slices.DeleteFunc(o.writes, func(w *write) bool { return w.shownBy(current, p.selective) })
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
	p.lastVersion, p.lastChange = change.Version, p.tick()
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
			p.noteArrival(w)
			newest = max(newest, w.began)
		}
		return arrived
	})
	o.fetched = nil
	o.dropBefore(newest)
	p.settle(change.Key, o)
}

// sweep needs p.mu, and bounds the pending writes.
func (p *pendingWrites) sweep() {
	var count int
	for key, o := range p.objects {
		if p.store.get(key) == nil {
			p.sweepAbsent(o)
		}
		p.settle(key, o)
		count += len(o.writes)
	}
	if count > maxPending && count > maxPending+p.store.size() {
		p.objects, p.needed = nil, p.tick()
	}
}

// sweepAbsent is for an object that the store lacks. A write that has left it absent may have no event, but must be kept while
// the watch may still bring an earlier state. The last such write can stand for those before it.
func (p *pendingWrites) sweepAbsent(o *pendingObject) {
	last := o.writes[len(o.writes)-1]
	o.writes = slices.DeleteFunc(o.writes, func(w *write) bool {
		switch {
		case w.effect != effectAbsent:
			return false
		case w.ended < p.passed, w.began < p.lastChange && content.CompareVersions(p.lastVersion, w.Version) > 0:
			return true
		case last.effect == effectAbsent && w.ended < last.began:
			last.since = min(last.since, w.since)
			return true
		default:
			return false
		}
	})
}
