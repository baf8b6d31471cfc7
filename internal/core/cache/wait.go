package cache

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/core/transport"
)

// readable reports whether a namespace, or all of them, may be read, and otherwise the failure if there is one.
// Through an outage a read gets the last known state. What the server refuses to tell is not answered from memory.
func (s *status) readable(namespace string) (bool, error) {
	readable := s.Synced
	for _, each := range s.namespaces {
		if namespace != metav1.NamespaceAll && !each.covers(namespace) || each.listed && !refused(each.err) {
			continue
		}
		if each.err != nil {
			return false, each.err
		}
		readable = false
	}
	if !readable {
		return false, s.Err
	}
	return true, nil
}

// awaitReadable returns nil once a namespace, or all of them, may be read.
func (i *Informer) awaitReadable(ctx context.Context, namespace string) error {
	return i.await(ctx, func(s *status) (bool, error) { return s.readable(namespace) })
}

// awaitSynced is awaitReadable for a controller, which can work on some namespaces while others are refused.
func (i *Informer) awaitSynced(ctx context.Context) error {
	return i.await(ctx, func(s *status) (bool, error) {
		for _, each := range s.namespaces {
			if readable, _ := s.readable(each.name); readable {
				return true, nil
			}
		}
		return false, s.Err
	})
}

// await fails with the first error that check gives after a fresh attempt, or after the cache's ReadTimeout.
func (i *Informer) await(ctx context.Context, check func(*status) (bool, error)) error {
	var timeout <-chan time.Time
	for {
		now := i.status.Load()
		done, err := check(now)
		switch first := timeout == nil; {
		case i.IsStopped():
			return i.named(fmt.Errorf("%w: %w", transport.ErrNotConnected, context.Cause(i.ctx)))
		case done:
			return nil
		case first:
			// A failure may be seconds old. A kind that was installed since then should be readable at once.
			if timeout = time.After(i.cache.opts.ReadTimeout); err != nil {
				i.noteRefusal()
				i.Retry()
			}
		case err != nil && !(now.Listing && apierrors.IsForbidden(err)): // Another namespace may yet be served.
			return i.named(err)
		}
		select {
		case <-now.changed:
		case <-i.ctx.Done():
		case <-timeout:
			return i.named(fmt.Errorf("the cache has not synced: no answer within %v: %w", i.cache.opts.ReadTimeout, context.DeadlineExceeded))
		case <-ctx.Done():
			return i.named(fmt.Errorf("the cache has not synced: %w", context.Cause(ctx)))
		}
	}
}

// awaitSyncOrFailure waits until the informer has synced, or has failed or is overdue for another reason than an outage.
func (i *Informer) awaitSyncOrFailure(ctx context.Context) bool {
	deadline, overdue := time.After(i.cache.opts.ReadTimeout-time.Since(i.started)), false
	for {
		now := i.status.Load()
		if now.Synced || i.IsStopped() || (now.Err != nil || overdue) && !errors.Is(now.Err, transport.ErrNotConnected) {
			return true
		}
		select {
		case <-now.changed:
		case <-deadline:
			overdue = true
		case <-i.ctx.Done():
		case <-ctx.Done():
			return false
		}
	}
}
