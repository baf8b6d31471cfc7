package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// The bounds of the wait between attempts to watch a kind.
const (
	MinRetry = 200 * time.Millisecond
	MaxRetry = 10 * time.Second
)

const (
	// DefaultWatchTimeout comes to one request a minute, since a renewal costs a watch and a list.
	DefaultWatchTimeout = 2 * time.Minute
	// overdueAfter is how long the server gets to end a watch, or to send a change that a list has shown.
	overdueAfter = 10 * time.Second
	// maxEarlyRelists is after how many broken watches in a row the next is resumed without a list.
	maxEarlyRelists = 3
	// minWatch is how long a watch with no events must last to count as one that worked.
	minWatch = time.Second
	// maxShortWatches is how many watches in a row may fall short of that before it is reported.
	maxShortWatches = 3
)

// errRelist ends a watch that cannot be resumed. That is normal, so it is reported only if one watch after another ends at once.
var errRelist = errors.New("a new list is needed")

// ListerWatcher is one kind on one server. An empty namespace means all.
type ListerWatcher interface {
	// List calls visit with each object of one response, which visit may keep, and returns the response's metadata.
	List(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(runtime.Object) error) (metav1.ListInterface, error)
	Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error)
}

// Identity names one state of an object.
type Identity struct {
	Key     types.NamespacedName
	UID     types.UID
	Version string
}

// IdentityOf returns the identity of obj's present state.
func IdentityOf(obj metav1.Object) Identity {
	return Identity{types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj.GetUID(), obj.GetResourceVersion()}
}

// Store is what a Reflector fills. Its methods are called one at a time.
type Store[T any] interface {
	// Decode turns an object from the server into the stored form. An error fails the whole list or watch.
	Decode(received runtime.Object) (T, Identity, error)
	Put(item T)
	Delete(item T)
	// Replace is given a whole list. restored is true if the server is known to have been restored from a backup since the last one.
	Replace(items []T, restored bool)
	// Report says whether a watch is open, or else why the last attempt failed. With neither, a new list is about to start.
	Report(ctx context.Context, live bool, err error)
}

// Reflector keeps a Store the same as a collection on a server.
//
// client-go's reflector trusts an open watch, retries most errors without telling, and stops at one object that it cannot decode.
// This one renews each watch after WatchTimeout, which finds one that has gone silent or lost its permission,
// and checks at each renewal that the server has not been restored.
type Reflector[T any] struct {
	ListerWatcher ListerWatcher
	Store         Store[T]
	// Namespace and the two selectors may be empty.
	Namespace, Labels, Fields string
	// Stream asks for each list over a watch first.
	Stream bool
	// WatchTimeout defaults to DefaultWatchTimeout.
	WatchTimeout time.Duration
	// Wake, if set, cuts the wait after a failure short.
	Wake <-chan struct{}

	// relist, if set, ends the watch for a new list. beforeList is then called before each list, and reports whether reads wait for it.
	relist     <-chan struct{}
	beforeList func() (awaited bool)

	version      string // of the last list, event or bookmark
	history      history
	restored     bool
	pageSize     int64
	shortWatches int // in a row
	earlyEnds    int // in a row
	drained      atomic.Bool
}

// Run returns when ctx ends.
func (r *Reflector[T]) Run(ctx context.Context) {
	log := logging.From(ctx).With(zap.String("namespace", r.Namespace))
	// Every attempt ends in an error, so Retry's own is only the end of ctx.
	_ = workqueue.Retry(ctx, workqueue.Backoff{Min: MinRetry, Max: MaxRetry}, r.Wake, func(ctx context.Context) error {
		err := goroutine.Recover(func() error {
			return r.listAndWatch(transport.OnDrain(transport.Bulk(ctx), func() { r.drained.Store(true) }))
		})
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, errRelist) && r.shortWatches < maxShortWatches:
			log.Debug("Listing again", zap.Error(err))
			r.Store.Report(ctx, false, nil)
		default:
			log.Debug("Cannot watch", goroutine.LogFields(err)...)
			r.earlyEnds = 0
			r.Store.Report(ctx, false, err)
		}
		return err
	})
}

func (r *Reflector[T]) listAndWatch(ctx context.Context) error {
	began, timeout := time.Now(), r.watchTimeout()
	// Reads wait for a list when the watch lags, and then a streamed one would lag too.
	awaited := r.beforeList != nil && r.beforeList()
	stream, err := r.list(ctx, r.Stream && !awaited)
	if err == nil && stream != nil {
		err = r.consume(ctx, stream, began, timeout, nil)
		// The server was not asked to end this watch so soon, so its silence means nothing.
		if errors.Is(err, errSilent) {
			err = nil
		}
		err = cmp.Or(err, r.relistIfEarly(began, timeout))
	}
	for resumed := stream != nil; err == nil; resumed = true {
		err = r.watch(ctx, resumed)
	}
	return err
}

// watch runs one watch from the last version, and returns nil if another can follow it.
func (r *Reflector[T]) watch(ctx context.Context, resumed bool) error {
	if resumed && r.version == "" { // The events of a fake client have none.
		return fmt.Errorf("%w: there is no resource version to resume from", errRelist)
	}
	began, timeout := time.Now(), r.watchTimeout()
	stream, err := r.ListerWatcher.Watch(ctx, r.Namespace, r.watchOptions(timeout))
	if apierrors.IsTooManyRequests(err) {
		// A new list would only add to the server's load, unless somebody waits for one.
		r.Store.Report(ctx, false, err)
		select {
		case <-r.relist:
			return errListAwaited
		case <-time.After(wait.Jitter(time.Second, 1)):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	if isExpired(err) {
		return fmt.Errorf("%w: %w", errRelist, err)
	}
	if err != nil {
		return err
	}
	var expected *expectedEvent
	// The check follows the watch's start, so that it cannot pass on one server and leave the watch on another.
	if resumed {
		if expected, err = r.checkHistory(ctx); err != nil {
			stream.Stop()
			return err
		}
	}
	before := r.history.newest
	err = r.consume(ctx, stream, began, timeout+overdueAfter, expected)
	r.history.idle = r.history.newest == before && reachedTimeout(began, timeout)
	return cmp.Or(err, r.relistIfEarly(began, timeout))
}

// relistIfEarly follows the end of a watch. One that broke may have moved to a restored server, whose new writes reuse versions that
// this watch has passed, and no check shows those. Where watches keep breaking, a proxy is cutting them, and lists would only add load.
func (r *Reflector[T]) relistIfEarly(began time.Time, timeout time.Duration) error {
	switch drained := r.drained.Swap(false); {
	case reachedTimeout(began, timeout):
		r.earlyEnds = 0
	case !drained && r.earlyEnds < maxEarlyRelists:
		r.earlyEnds++
		return fmt.Errorf("%w: the watch ended before its time", errRelist)
	}
	return nil
}

// reachedTimeout allows for rounding, since the server is given a watch's timeout in whole seconds.
func reachedTimeout(began time.Time, timeout time.Duration) bool {
	return time.Since(began) > timeout-time.Second
}

var (
	errSilent      = fmt.Errorf("%w: the watch has gone silent", errRelist)
	errListAwaited = fmt.Errorf("%w: reads are waiting for it", errRelist)
)

// consume applies a watch's events until it ends, for limit at most, and stops it. began is when it was requested.
func (r *Reflector[T]) consume(ctx context.Context, stream watch.Interface, began time.Time, limit time.Duration, expected *expectedEvent) error {
	defer stream.Stop()
	opened, deadline := time.Now(), time.After(limit)
	var lastEvent time.Time
	defer func() {
		if r.shortWatches++; !lastEvent.IsZero() || time.Since(opened) >= minWatch {
			r.shortWatches = 0
		}
	}()
	// After short watches, this one counts as open only once it has lasted or sent an event, or the status would go back and forth.
	var lasted <-chan time.Time
	if r.shortWatches+1 < maxShortWatches {
		r.Store.Report(ctx, true, nil)
	} else {
		lasted = time.After(minWatch)
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.relist:
			lastEvent = time.Now() // It is not the server that cut this watch short.
			return errListAwaited
		case <-lasted:
			lasted = nil
			r.Store.Report(ctx, true, nil)
		case <-expected.overdue():
			return r.noteRestore()
		case <-deadline:
			if time.Since(lastEvent) > overdueAfter {
				return errSilent
			}
			return expected.errIfOutstanding()
		case event, open := <-stream.ResultChan():
			if !open && lastEvent.IsZero() && time.Since(began) < minWatch {
				return fmt.Errorf("%w: the watch ended at once", errRelist)
			}
			if !open {
				return expected.errIfOutstanding()
			}
			if lasted != nil && event.Type != watch.Error { // A store is told of a watch before its first event.
				lasted = nil
				r.Store.Report(ctx, true, nil)
			}
			if err := r.apply(event); err != nil {
				return err
			}
			var skipped bool
			if expected, skipped = expected.after(event.Type, r.history.newest, r.version); skipped {
				return r.noteRestore()
			}
			lastEvent = time.Now()
		}
	}
}

func (r *Reflector[T]) apply(event watch.Event) error {
	switch event.Type {
	case watch.Error:
		return fmt.Errorf("%w: %w", errRelist, apierrors.FromObject(event.Object))
	case watch.Bookmark:
		bookmark, err := meta.Accessor(event.Object)
		if err == nil {
			r.version = bookmark.GetResourceVersion()
		}
		return err
	default:
	}
	item, id, err := r.Store.Decode(event.Object)
	if err != nil {
		return err
	}
	r.version = id.Version
	if event.Type == watch.Deleted {
		r.history.deleted(id)
		r.Store.Delete(item)
	} else {
		r.history.written(id)
		r.Store.Put(item)
	}
	return nil
}

// watchTimeout varies a little, so that watches which began together are not renewed together.
func (r *Reflector[T]) watchTimeout() time.Duration {
	return wait.Jitter(cmp.Or(r.WatchTimeout, DefaultWatchTimeout), 0.1)
}

func (r *Reflector[T]) watchOptions(timeout time.Duration) metav1.ListOptions {
	return metav1.ListOptions{
		LabelSelector: r.Labels, FieldSelector: r.Fields, ResourceVersion: r.version,
		Watch: true, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(max(timeout, 2*minWatch).Seconds())),
	}
}

func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
