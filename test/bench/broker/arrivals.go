package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// arrivals are the writes to the importer's namespace. The watch resumes, since a busy server ends a slow one.
type arrivals struct{ *watchtools.RetryWatcher }

func (t *trial) watchArrivals(ctx context.Context) (arrivals, error) {
	now, err := t.copies.List(ctx, metav1.ListOptions{})
	if err != nil {
		return arrivals{}, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: t.copies.Watch})
	return arrivals{watcher}, err
}

func (a arrivals) close() {
	a.Stop()
	<-a.Done()
}

// await returns the time at which an arrival satisfied done.
func (a arrivals) await(ctx context.Context, done func(*discoveryv1.EndpointSlice) bool) (time.Time, error) {
	for {
		select {
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("waiting for copies: %w", ctx.Err())
		case event, open := <-a.ResultChan():
			if !open {
				return time.Time{}, errors.New("the watch of the copies has ended")
			}
			slice, ok := event.Object.(*discoveryv1.EndpointSlice)
			if !ok || event.Type == watch.Deleted {
				return time.Time{}, fmt.Errorf("the watch of the copies gave %s: %v", event.Type, event.Object)
			}
			if done(slice) {
				return time.Now(), nil
			}
		}
	}
}

// awaitObjects returns the time at which the last of count objects came.
func (a arrivals) awaitObjects(ctx context.Context, count int) (time.Time, error) {
	names := sets.New[string]()
	return a.await(ctx, func(slice *discoveryv1.EndpointSlice) bool { return names.Insert(slice.Name).Len() == count })
}
