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
	// readmitInterval bounds how long a watch outlives its caller's rights.
	readmitInterval = 30 * time.Second
	// maxUnchecked is how long it goes on while the hub cannot be asked.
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
	to     *answer
	out    *bufio.Writer
	failed error // the first failure to write
	gaps   []catalog.Standing
}

func (a *api) watch(w *answer, r *http.Request, req *request, kind *catalog.Kind) error {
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
			// A change bears no mark of staleness, which no later event would take off.
			s.tell(catalog.Change{Cluster: hit.Cluster, New: hit.Stored})
			if s.failed != nil {
				break
			}
		}
	}
	if err := s.follow(ctx, func() error { return a.gate.admit(r, req.wish) }); err != nil {
		s.send(watch.Error, new(statusOf(req.explain(err))))
	}
	s.flush()
	return s.failed
}

// follow returns nil when ctx ends or the caller has gone.
func (s *stream) follow(ctx context.Context, readmit func() error) error {
	admitted := time.Now()
	for ticks := time.Tick(readmitInterval); s.flush(); {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := readmit(); err == nil {
				admitted = time.Now()
			} else if !apierrors.IsServiceUnavailable(err) || time.Since(admitted) > maxUnchecked {
				return err
			}
		case <-s.ready:
			batch := s.feed.Take(watchBatch)
			for _, change := range batch.Changes {
				s.tell(change)
			}
			if batch.More {
				s.ready.Raise()
			}
			if batch.Nudged {
				if err := s.reassess(batch.Version); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// tell makes an addition or a deletion of a change that enters or leaves the query, as Kubernetes does.
func (s *stream) tell(change catalog.Change) {
	was, is := s.req.query.Matches(change.Old), s.req.query.Matches(change.New)
	same := was && is && change.Old.UID == change.New.UID
	if was && !same {
		s.send(watch.Deleted, catalog.Hit{Cluster: change.Cluster, Stored: change.Old}.Result())
	}
	if same {
		s.send(watch.Modified, catalog.Hit{Cluster: change.Cluster, Stored: change.New}.Result())
	} else if is {
		s.send(watch.Added, catalog.Hit{Cluster: change.Cluster, Stored: change.New}.Result())
	}
}

// reassess fails if the query is no longer cached, and tells of gaps that have changed.
func (s *stream) reassess(version uint64) error {
	view, err := s.kind.View(&s.req.query)
	if err != nil || !s.req.options.AllowWatchBookmarks || slices.Equal(view.Gaps, s.gaps) {
		return err
	}
	s.gaps = view.Gaps
	gaps, err := json.Marshal(append([]catalog.Standing{}, view.Gaps...))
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
