package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// List implements rest.Lister.
func (s *Store) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return s.list(ctx, options)
}

func (s *Store) list(ctx context.Context, options *internalversion.ListOptions) (*unstructured.UnstructuredList, error) {
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return nil, apierrors.NewResourceExpired("a table has no past states; list without resourceVersionMatch=Exact")
	}
	chosen, err := s.selection(ctx, options)
	if err != nil {
		return nil, err
	}
	from, size, err := s.paging(options, chosen.Request)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	found, err := s.cache.read(ctx, chosen.Request, fmt.Sprint("page of ", size), []*plan.Query{s.plan.List, s.plan.Count}, func() (page, error) {
		return s.load(ctx, chosen.Request, size, from.Consumed == 0)
	})
	if err != nil {
		return nil, err
	}
	from.Version = cmp.Or(from.Version, found.version, s.versionWithoutFeed(found.rows))
	list, err := s.present(ctx, chosen, from, found)
	_, err = s.explain(verbList, "", err)
	return list, err
}

// paging binds the cursor, and returns a size of 0 if the list is not paged.
func (s *Store) paging(options *internalversion.ListOptions, request plan.Request) (from cursor, size int, err error) {
	keyset := s.plan.List.Keyset != ""
	if options.Continue != "" {
		if from, err = parseToken(options.Continue, keyset); err != nil || !s.pageable() {
			return from, 0, errBadToken
		}
	}
	if s.pageable() {
		size = int(min(max(options.Limit, 0), int64(s.plan.List.MaxRows)))
	}
	if keyset {
		request.Values[plan.After] = from.key()
	} else if size > 0 || from.Consumed > 0 {
		request.Values[plan.Offset] = from.Consumed
	}
	return from, size, nil
}

func (s *Store) load(ctx context.Context, request plan.Request, size int, first bool) (page, error) {
	var version string
	if first && s.feed != nil {
		version, _ = s.feed.Position(ctx)
	}
	found, err := run(ctx, s, verbList, "", func() (page, error) { return s.readPage(ctx, request, size) })
	if found.version = version; err == nil {
		s.series.QueryRows.WithLabelValues(string(verbList)).Observe(float64(len(found.rows)))
	}
	return found, err
}

func (s *Store) versionWithoutFeed(rows []rowmap.Row) (highest string) {
	if !s.plan.Versioned() {
		return strconv.FormatInt(time.Now().UnixMicro(), 10)
	}
	for _, row := range rows {
		highest = feed.Later(highest, rowmap.Text(s.plan.Mapper.Version(row)))
	}
	// The fallback is not "0", since a watch from "0" starts with the current rows and would miss deletions.
	return cmp.Or(highest, "1")
}

func (s *Store) present(ctx context.Context, chosen selection, from cursor, found page) (*unstructured.UnstructuredList, error) {
	list := s.newList()
	list.SetResourceVersion(from.Version)
	if found.more {
		token, err := s.next(chosen.Key.Namespace, from, found)
		if err != nil {
			return nil, err
		}
		list.SetContinue(token)
	}
	if found.total != nil {
		list.SetRemainingItemCount(ptr.To(max(*found.total-from.Consumed-int64(len(found.rows)), 0)))
	}
	return list, s.fill(ctx, list, chosen, found.rows)
}

func (s *Store) fill(ctx context.Context, list *unstructured.UnstructuredList, chosen selection, rows []rowmap.Row) error {
	var firstCause error
	unmappable, foreign, shown := 0, 0, make([]rowmap.Row, 0, len(rows))
	list.Items = make([]unstructured.Unstructured, 0, len(rows))
	for _, row := range rows {
		// Nothing of another tenant's row may show, not even why it is unmappable.
		if namespace := chosen.Key.Namespace; namespace != "" && s.plan.Mapper.IsOutside(row, namespace) {
			foreign++
			continue
		}
		switch stored, err := s.stored(row); {
		case err != nil && !s.plan.Mapper.CanSkip(err):
			return err
		case err != nil:
			if key, unnamed := s.plan.Mapper.Key(row); unnamed == nil && chosen.unmappable {
				list.Items = append(list.Items, *s.plan.Mapper.Identity(key, row))
			} else {
				unmappable, firstCause = unmappable+1, cmp.Or(firstCause, err)
			}
		case chosen.matches(stored.Object):
			if !s.plan.Versioned() {
				stored.Object.SetResourceVersion(list.GetResourceVersion()) // An informer treats an update with an unchanged version as a resync.
			}
			list.Items, shown = append(list.Items, *stored.Object), append(shown, row)
		}
	}
	if unmappable > 0 {
		warning.AddWarning(ctx, "", fmt.Sprintf("rows that give no valid object were left out: %d; the first: %v", unmappable, firstCause))
	}
	if foreign > 0 {
		warning.AddWarning(ctx, "", fmt.Sprintf("rows of other namespaces were left out; %s should filter by :namespace", s.plan.List.Field))
	}
	if s.feed != nil {
		s.feed.Listed(shown, !chosen.labels.Empty() || !chosen.fields.Empty())
	}
	return nil
}

// Watcher returns the store as a rest.Watcher. askedForInitial is whether the request itself set sendInitialEvents, which the API's defaulting
// hides.
func (s *Store) Watcher(askedForInitial bool) Watcher { return Watcher{s, askedForInitial} }

// Watcher starts one request's watch.
type Watcher struct {
	store           *Store
	askedForInitial bool
}

// Watch implements rest.Watcher.
func (w Watcher) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	chosen, err := w.store.selection(ctx, options)
	if err != nil {
		return nil, err
	}
	start := feed.Start{Within: chosen.Key, Matches: chosen.matches, Version: options.ResourceVersion, Bookmarks: options.AllowWatchBookmarks}
	if start.Version == "0" {
		start.Version = ""
	}
	start.Initial = ptr.Deref(options.SendInitialEvents, start.Version == "")
	start.Unmappable = chosen.unmappable
	start.MarkInitial = start.Initial && w.askedForInitial
	events, err := w.store.feed.Watch(ctx, start)
	_, err = w.store.explain(verbWatch, "", err)
	return events, err
}
