package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/core/transport"
)

// PartlyForbiddenError fails a read of all namespaces while the server refuses some of them, since a part must not pass for the whole.
type PartlyForbiddenError struct {
	// Readable are the namespaces that can be read by name.
	Readable []string
	Err      error
}

func (e *PartlyForbiddenError) Error() string {
	return fmt.Sprintf("%v; of the cached namespaces, only %q can be read", e.Err, e.Readable)
}

func (e *PartlyForbiddenError) Unwrap() error { return e.Err }

// readableNamespaces returns those that may be read by name, or metav1.NamespaceAll.
func (s *status) readableNamespaces() (names []string) {
	for _, each := range s.namespaces {
		if s.Synced && each.listed && !forbiddenOrNotServed(each.err) {
			names = append(names, each.name)
		}
	}
	return names
}

// readable reports whether a namespace, or all of them, may be read, and for when it may not, the failure if there is one.
// Through an outage a read gets the last known state. What the server refuses to tell is not answered from memory.
func (s *status) readable(namespace string) (bool, error) {
	for _, each := range s.namespaces {
		if namespace != metav1.NamespaceAll && !each.covers(namespace) || each.listed && !forbiddenOrNotServed(each.err) {
			continue
		}
		if others := s.readableNamespaces(); namespace == metav1.NamespaceAll && len(others) > 0 && apierrors.IsForbidden(each.err) {
			return false, &PartlyForbiddenError{others, each.err}
		}
		return false, cmp.Or(each.err, s.Err)
	}
	return s.Synced, s.Err
}

// awaitReadable returns nil once a namespace, or all of them, may be read.
func (i *Informer) awaitReadable(ctx context.Context, namespace string) error {
	return i.await(ctx, func(s *status) (bool, error) { return s.readable(namespace) })
}

// awaitSynced is awaitReadable for a controller, which can work on some namespaces while others are refused.
func (i *Informer) awaitSynced(ctx context.Context) error {
	return i.await(ctx, func(s *status) (bool, error) { return len(s.readableNamespaces()) > 0, s.Err })
}

// await fails with the first error that check gives after a fresh attempt, or after the cache's ReadTimeout.
func (i *Informer) await(ctx context.Context, check func(*status) (bool, error)) error {
	var timeout <-chan time.Time
	for {
		now := i.status.Load()
		done, err := check(now)
		switch first := timeout == nil; {
		case i.IsStopped():
			return i.stoppedError()
		case done:
			return nil
		case first:
			// A failure may be seconds old. A kind that was installed since then should be readable at once.
			if timeout = time.After(i.cache.opts.ReadTimeout); err != nil {
				i.noteRefusal()
				i.Retry()
			}
		case now.Listing && apierrors.IsForbidden(err): // Another namespace may yet be served.
		case err != nil:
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
