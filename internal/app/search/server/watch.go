package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/goroutine"
)

// GapsAnnotation is on a bookmark. It holds the gaps of that moment, as JSON.
const GapsAnnotation = "skein.dev/gaps"

const (
	// recheckInterval is how often a watch's access is checked again.
	recheckInterval = 30 * time.Second
	// maxUnchecked is how long a watch continues while the hub cannot be asked.
	maxUnchecked    = 5 * time.Minute
	watchBatch      = 500
	maxWatchSeconds = 1 << 30
)

// stream is one watch.
type stream struct {
	req    *request
	kind   *catalog.Kind
	feed   *catalog.Feed
	ready  goroutine.Signal
	to     *response
	out    *bufio.Writer
	failed error // the first failure to write
	gaps   []catalog.SourceStatus
}

func (a *api) watch(w *response, r *http.Request, req *request, kind *catalog.Kind) error {
	s := &stream{req: req, kind: kind, ready: goroutine.NewSignal(), to: w, out: bufio.NewWriterSize(w, writeBuffer)}
	view, feed, err := kind.Watch(&req.query, req.since, s.ready.Raise)
	if err != nil {
		return err
	}
	defer feed.Close()
	if err := warn(w.Header(), a.warnings(req, kind, view)); err != nil {
		return err
	}

	ctx := r.Context()
	if seconds := req.options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(*seconds, maxWatchSeconds))*time.Second)
		defer cancel()
	}
	s.feed, s.gaps = feed, view.Gaps
	if req.since == 0 {
		for hit := range view.Hits(ctx, catalog.Position{}) {
			// Events carry no stale annotation, since no later event would remove it.
			s.sendChange(catalog.Change{Cluster: hit.Cluster, New: hit.Stored})
			if s.failed != nil {
				break
			}
		}
	}
	if err := s.follow(ctx, func() error { return a.accessChecker.check(r, req.attributes) }); err != nil {
		s.send(watch.Error, new(statusOf(a.explain(req, err))))
	}
	s.flush()
	return s.failed
}

// follow sends changes until ctx ends or the caller disconnects, and then returns nil.
func (s *stream) follow(ctx context.Context, recheck func() error) error {
	checked := time.Now()
	for ticks := time.Tick(recheckInterval); s.flush(); {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := recheck(); err == nil {
				checked = time.Now()
			} else if !apierrors.IsServiceUnavailable(err) || time.Since(checked) > maxUnchecked {
				return err
			}
		case <-s.ready:
			batch := s.feed.Take(watchBatch)
			for _, change := range batch.Changes {
				s.sendChange(change)
			}
			if batch.More {
				s.ready.Raise()
			}
			if batch.StatusChanged {
				if err := s.reassess(batch.Version); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sendChange sends a change as an event. As in Kubernetes, an object that starts or stops matching the query is added or deleted.
func (s *stream) sendChange(change catalog.Change) {
	was, is := s.req.query.Matches(change.Old), s.req.query.Matches(change.New)
	same := was && is && change.Old.UID == change.New.UID
	if was && !same {
		s.sendHit(watch.Deleted, catalog.Hit{Cluster: change.Cluster, Stored: change.Old})
	}
	if same {
		s.sendHit(watch.Modified, catalog.Hit{Cluster: change.Cluster, Stored: change.New})
	} else if is {
		s.sendHit(watch.Added, catalog.Hit{Cluster: change.Cluster, Stored: change.New})
	}
}

func (s *stream) sendHit(what watch.EventType, hit catalog.Hit) {
	if s.req.asTable {
		s.send(what, table{include: s.req.include}.of(hit))
	} else {
		s.send(what, hit.Result())
	}
}

// reassess fails if the query is no longer cached, and sends a bookmark if the gaps have changed.
func (s *stream) reassess(version uint64) error {
	view, err := s.kind.View(&s.req.query)
	if err != nil || !s.req.options.AllowWatchBookmarks || slices.Equal(view.Gaps, s.gaps) {
		return err
	}
	s.gaps = view.Gaps
	gaps, err := json.Marshal(append([]catalog.SourceStatus{}, view.Gaps...))
	bookmark := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: strconv.FormatUint(version, 10), Annotations: map[string]string{GapsAnnotation: string(gaps)},
	}}
	bookmark.SetGroupVersionKind(s.kind.GVK)
	s.send(watch.Bookmark, bookmark)
	return err
}

func (s *stream) send(what watch.EventType, obj runtime.Object) {
	if s.failed == nil {
		s.failed = json.NewEncoder(s.out).Encode(metav1.WatchEvent{Type: string(what), Object: runtime.RawExtension{Object: obj}})
	}
}

func (s *stream) flush() (ok bool) {
	if s.failed == nil {
		s.failed = errors.Join(s.out.Flush(), s.to.flush())
	}
	return s.failed == nil
}
