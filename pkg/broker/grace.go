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
	// refillGap is the longest pause between two writes of a member that is refilling the broker: its longest backoff plus a margin.
	refillGap = workqueue.DefaultMaxBackoff + 5*time.Second
	// manyExports is how many exports must have lost their sources, with none left, before the member is assumed to have lost its data. Fewer
	// were more likely deleted on purpose.
	manyExports = 10
)

// loss marks a source that disappeared because its server lost data, and so may come back. The zero value means an ordinary deletion.
type loss struct {
	at     time.Time
	origin string
}

// graceLeftLocked returns how long to wait before asking again whether the copy of a lost source may be deleted, or 0.
func (p *pipeline) graceLeftLocked(l loss) time.Duration {
	if l.at.IsZero() {
		return 0
	}
	// Nobody can refill a server while it is unreachable, so that time does not count.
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

// noteRefillLocked records that another member has created a source in the broker. It counts only skein members, recognised by the source
// annotation, because admiral does not write all of its copies again.
func (p *pipeline) noteRefillLocked(source *wire.Object) {
	if !p.up && source.HasOrigin && source.Source.Known() {
		p.refilled[source.Origin] = time.Now()
	}
}

// reportLost logs how many sources the last list or sweep found lost.
func (p *pipeline) reportLost() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lost > 0 {
		logging.From(p.ctx).Warn("Sources are missing, and their server may have lost its data or be the wrong one; their copies stay for the grace period",
			zap.String("server", p.from.Endpoint.Name), zap.Int("objects", p.lost), zap.Duration("gracePeriod", p.syncer.gracePeriod))
	}
	p.lost = 0
}

// lostWhileStopped returns a function that reports whether a copy's source may be missing because its server lost data.
func (s *targetIndex) lostWhileStopped() func(orphan *wire.Object) bool {
	if s.pipeline.up {
		lost := s.memberIsEmptied()
		return func(*wire.Object) bool { return lost }
	}
	// The broker has kept its data if it has an object older than the import, or still has the object that another import was made from.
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
		// A source that is newer than its import was created again, which does not show that other members' objects survived.
		intact = intact || !source.Created.After(imported.Created)
		if imported.Source.Known() {
			intactOrigins.Insert(imported.Origin)
		}
	}
	return func(orphan *wire.Object) bool {
		// Objects from fake clients have no UID or age to compare. A single missing source was more likely deleted.
		if orphan.UID == "" && orphan.Source.UID == "" && len(imports) == 1 {
			return false
		}
		return !intact && !intactOrigins.Has(orphan.Origin) && (oldest.IsZero() || !oldest.Before(orphan.Created))
	}
}

// memberIsEmptied reports whether the member has none of the objects that were exported under its ID.
func (s *targetIndex) memberIsEmptied() bool {
	missing := 0
	for _, exported := range s.copies.List() {
		if exported.Origin != s.pipeline.clusterID || !exported.Source.Known() || exported.Source.Syncer != s.pipeline.sourceTemplate.Syncer {
			continue
		}
		if source := s.cachedSource(exported); source != nil && source.UID == exported.Source.UID {
			return false
		}
		missing++
	}
	return missing >= manyExports
}

// cachedSource returns the cached object with the name of obj's source, or nil.
func (s *targetIndex) cachedSource(obj *wire.Object) *wire.Object {
	for _, sibling := range s.siblings() {
		if key, known := sibling.sourceOf(obj); known {
			if source := sibling.sources.Get(key); source != nil && sibling.passes(source) {
				return source
			}
		}
	}
	return nil
}
