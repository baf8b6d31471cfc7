package endpoint

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

const (
	minRetry = 200 * time.Millisecond
	maxRetry = 10 * time.Second
	// A watch lasts from minWatch to twice that, so that members do not list together.
	minWatch = 30 * time.Minute
)

var errNotListed = errors.New("the first list has not arrived")

// follow lists anew whenever a watch ends. client-go's reflector would resume the watch, and a
// server whose storage was wiped or restored answers a version from its future with silence.
func (m *Mirror) follow(ctx context.Context, report func(error)) {
	for failures := 1; ; failures++ {
		began := time.Now()
		// A fake client panics at a kind that it was not told of.
		err := guard.Call(func() error { return m.listAndWatch(ctx, report) })
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxRetry {
			failures = 1
		}
		if err != nil {
			m.mu.Lock()
			m.failure = err
			m.mu.Unlock()
			report(err)
		}
		workqueue.Pause(ctx, workqueue.Backoff{Min: minRetry, Max: maxRetry}.Delay(failures), nil)
	}
}

func (m *Mirror) listAndWatch(ctx context.Context, report func(error)) error {
	from, err := m.Endpoint.Collection(m.GVK, m.Namespace)
	if err != nil {
		return err
	}
	selector, err := labels.Parse(m.Labels)
	if err != nil {
		return err
	}
	listed, version, err := from.List(ctx, m.Selectors)
	if err != nil {
		return err
	}

	lifetime := minWatch + rand.N(minWatch)
	ctx, cancel := context.WithTimeout(ctx, lifetime+requestTimeout)
	defer cancel()
	stream, err := from.client.Watch(ctx, metav1.ListOptions{
		LabelSelector: m.Labels, FieldSelector: m.Fields, ResourceVersion: version, TimeoutSeconds: new(int64(lifetime.Seconds())),
		AllowWatchBookmarks: true, // They keep a load balancer from cutting an idle watch.
	})
	if err != nil {
		return err
	}
	defer stream.Stop()
	m.replace(from, listed, version)
	report(nil)
	for {
		select {
		case <-ctx.Done():
			return nil
		case event, open := <-stream.ResultChan():
			if !open {
				return nil
			}
			if event.Type == watch.Error {
				return unlessExpired(apierrors.FromObject(event.Object))
			}
			if err := m.apply(event, selector); err != nil {
				return err
			}
		}
	}
}

func unlessExpired(err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return nil
	}
	return err
}

// apply stores a watch event. It checks the selector again, since the watch of a fake client ignores it.
func (m *Mirror) apply(event watch.Event, selector labels.Selector) error {
	if event.Type == watch.Bookmark {
		return nil
	}
	untyped, ok := event.Object.(*unstructured.Unstructured)
	if !ok { // A fake's tracker may have been given a Go type.
		var err error
		if untyped, err = content.Unstructured(event.Object, m.GVK); err != nil {
			return err
		}
	}
	obj, err := wire.Pack(untyped, m.Endpoint.Annotation)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if event.Type == watch.Deleted || !selector.Matches(labels.Set(untyped.GetLabels())) {
		m.setLocked(obj.Key, nil, Change{})
	} else {
		m.setLocked(obj.Key, obj, Change{})
	}
	return nil
}
