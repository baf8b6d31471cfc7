package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/logging"
)

const (
	defaultPageSize = 500
	// slowPage is half of the minute after which an API server cuts a response off.
	slowPage = 30 * time.Second
	// streamTimeout leaves a streaming list time to finish over a slow link.
	streamTimeout = time.Hour
	// streamIdle is how long a streaming list may send nothing before a plain one takes its place.
	streamIdle = 15 * time.Second
	// yieldEvery is how many objects of a list take about half a millisecond.
	yieldEvery = 8
)

// listing collects the objects of one list.
type listing[T any] struct {
	items   []T
	history history
	version string
}

func (l *listing[T]) add(store Store[T], received runtime.Object) error {
	item, id, err := store.Decode(received)
	if err != nil {
		return err
	}
	l.items = append(l.items, item)
	l.history.listed(id)
	// Go would let each list run for 10 ms. With thousands at once, probes would wait for a core until they failed.
	if len(l.items)%yieldEvery == 0 {
		goruntime.Gosched()
	}
	return nil
}

// list replaces the store's content, and returns the open watch if the list came over one.
// It never asks for a resource version, so the server answers with its latest state, also after a restore.
func (r *Reflector[T]) list(ctx context.Context, streamed bool) (stream watch.Interface, err error) {
	var listed listing[T]
	if streamed {
		if listed, stream, err = r.streamList(ctx); err != nil {
			return nil, err
		}
	}
	if stream == nil {
		if listed, err = r.plainList(ctx); err != nil {
			return nil, err
		}
	}
	restored := r.restored || content.CompareVersions(listed.version, r.version) < 0
	if restored {
		logging.From(ctx).Warn("The server's history has changed, as when etcd is restored from a backup; the cache follows it")
	}
	r.version, r.history, r.restored = listed.version, listed.history, false
	r.Store.Replace(listed.items, restored)
	return stream, nil
}

// streamList returns neither a watch nor an error if a plain list should be tried: that may work, or else tells why not.
func (r *Reflector[T]) streamList(ctx context.Context) (listing[T], watch.Interface, error) {
	opts := r.watchOptions(streamTimeout)
	opts.ResourceVersion, opts.ResourceVersionMatch, opts.SendInitialEvents = "", metav1.ResourceVersionMatchNotOlderThan, new(true)
	stream, err := r.ListerWatcher.Watch(ctx, r.Namespace, opts)
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
		return listing[T]{}, nil, err
	}
	if err == nil {
		var listed listing[T]
		if listed, err = r.initialEvents(ctx, stream); err == nil {
			return listed, stream, nil
		}
		stream.Stop()
	}
	logging.From(ctx).Debug("Cannot list over a watch", zap.Error(err))
	return listing[T]{}, nil, context.Cause(ctx)
}

func (r *Reflector[T]) initialEvents(ctx context.Context, stream watch.Interface) (listed listing[T], err error) {
	idle := time.NewTimer(streamIdle)
	defer idle.Stop()
	for err == nil && listed.version == "" {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-idle.C:
			err = errors.New("the bookmark that ends the list has not come")
		case event, open := <-stream.ResultChan():
			switch {
			case !open:
				err = errors.New("the watch ended before the list did")
			case event.Type == watch.Error:
				err = apierrors.FromObject(event.Object)
			case event.Type == watch.Added:
				err = listed.add(r.Store, event.Object)
				idle.Reset(streamIdle)
			case event.Type == watch.Bookmark:
				listed.version, err = versionIfEndOfList(event.Object)
			default:
				err = fmt.Errorf("a %s event came before the end of the list", event.Type)
			}
		}
	}
	return listed, err
}

func versionIfEndOfList(bookmark runtime.Object) (string, error) {
	obj, err := meta.Accessor(bookmark)
	if err != nil || obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
		return "", err
	}
	return obj.GetResourceVersion(), nil
}

func (r *Reflector[T]) plainList(ctx context.Context) (listed listing[T], err error) {
	opts := metav1.ListOptions{LabelSelector: r.Labels, FieldSelector: r.Fields, Limit: cmp.Or(r.pageSize, defaultPageSize)}
	for {
		began := time.Now()
		page, err := r.ListerWatcher.List(ctx, r.Namespace, opts, func(received runtime.Object) error { return listed.add(r.Store, received) })
		switch {
		case isExpired(err) && opts.Continue != "":
			// The pages took longer than the server keeps its history, and would again.
			listed, opts.Continue, opts.Limit = listing[T]{}, "", 0
		case err != nil:
			if time.Since(began) > slowPage {
				r.pageSize = max(cmp.Or(r.pageSize, defaultPageSize)/5, 20)
			}
			return listed, err
		case page.GetContinue() == "":
			listed.version = page.GetResourceVersion()
			return listed, nil
		default:
			opts.Continue = page.GetContinue()
		}
	}
}
