package broker

import (
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

const (
	defaultGracePeriod = 10 * time.Minute
	// refillGap is how long a member that is refilling the broker can go without a write: its longest backoff, and a little.
	refillGap = workqueue.DefaultMaxBackoff + 5*time.Second
	// manyExports is how many must have lost their sources, with none left, for a member to count as emptied. Fewer have more likely been deleted.
	manyExports = 10
)

// loss marks a source that went along with its server's data, and so may come back. The zero value is a plain deletion.
type loss struct {
	at     time.Time
	origin string
}

// graceLeftLocked returns how long to wait before asking again whether the copy of a lost source may be deleted, or 0.
func (p *pipeline) graceLeftLocked(l loss) time.Duration {
	if l.at.IsZero() {
		return 0
	}
	// Nobody can refill a server that is away, so that time does not count.
	reachable, following := p.sources.FollowingSince()
	if !following {
		return min(refillGap, p.syncer.gracePeriod)
	}
	start := later(l.at, reachable)
	end := start.Add(p.syncer.gracePeriod)
	if written, refilling := p.refilled[l.origin]; refilling {
		if done := later(start, written).Add(refillGap); done.Before(end) {
			end = done
		}
	}
	return max(0, min(time.Until(end), refillGap))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// lossOfLocked returns a loss if change deletes a source whose server has lost its data.
func (p *pipeline) lossOfLocked(change endpoint.Change) loss {
	if change.Lost == 0 || p.up && !change.Restored && change.Lost < manyExports {
		return loss{}
	}
	if p.sources.Get(change.Key()) == nil {
		delete(p.refilled, change.Old.Origin)
		p.lost++
	}
	return loss{at: time.Now(), origin: change.Old.Origin}
}

// noteRefillLocked takes a source that has just been created. Only skein records a source, and only skein writes all of its copies again.
func (p *pipeline) noteRefillLocked(source *wire.Object) {
	if !p.up && source.Stamped && source.Source.Known() {
		p.refilled[source.Origin] = time.Now()
	}
}

// reportLost follows a list or a sweep.
func (p *pipeline) reportLost() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lost > 0 {
		logging.From(p.ctx).Warn("Sources are missing, and their server may have lost its data or be the wrong one; their copies stay for the grace period",
			zap.String("server", p.from.Endpoint.Name), zap.Int("objects", p.lost), zap.Duration("gracePeriod", p.syncer.gracePeriod))
	}
	p.lost = 0
}

// lostWhileStopped returns a test of whether a copy's missing source may have gone with its server's data.
func (s *shelf) lostWhileStopped() func(orphan *wire.Object) bool {
	if s.pipeline.up {
		lost := s.memberIsEmptied()
		return func(*wire.Object) bool { return lost }
	}
	// A broker has kept its data if it has an object from before the import, or the very object that another import was made from.
	var oldest time.Time
	for _, sibling := range s.siblings() {
		for _, source := range sibling.sources.List() {
			if oldest.IsZero() || source.Created.Before(oldest) {
				oldest = source.Created
			}
		}
	}
	imports, intact, intactOrigins := s.copies.List(), false, sets.New[string]()
	for _, imported := range imports {
		source := s.cachedSource(imported)
		if source == nil || imported.Source.Known() && imported.Source.UID != source.UID {
			continue
		}
		// A source that is newer than its import has been refilled, which says nothing of other members.
		intact = intact || !source.Created.After(imported.Created)
		if imported.Source.Known() {
			intactOrigins.Insert(imported.Origin)
		}
	}
	return func(orphan *wire.Object) bool {
		// Objects from fake clients have no UID or age to go by, and one alone has more likely been deleted.
		if orphan.UID == "" && orphan.Source.UID == "" && len(imports) == 1 {
			return false
		}
		return !intact && !intactOrigins.Has(orphan.Origin) && (oldest.IsZero() || !oldest.Before(orphan.Created))
	}
}

// memberIsEmptied reports whether the member has none of the objects that were exported under its ID.
func (s *shelf) memberIsEmptied() bool {
	missing := 0
	for _, exported := range s.copies.List() {
		if exported.Origin != s.pipeline.clusterID || !exported.Source.Known() || exported.Source.Syncer != s.pipeline.signature.Syncer {
			continue
		}
		if source := s.cachedSource(exported); source != nil && source.UID == exported.Source.UID {
			return false
		}
		missing++
	}
	return missing >= manyExports
}

// cachedSource returns what has the name of obj's source, or nil.
func (s *shelf) cachedSource(obj *wire.Object) *wire.Object {
	for _, sibling := range s.siblings() {
		if key, known := sibling.sourceOf(obj); known {
			if source := sibling.sources.Get(key); source != nil && sibling.passes(source) {
				return source
			}
		}
	}
	return nil
}
