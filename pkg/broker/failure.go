package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// The reasons of a failure, as metrics give them.
const (
	reasonOtherOrigin   = "other_origin"
	reasonMisconfigured = "misconfigured"
	reasonHook          = "hook"
	reasonUnauthorized  = "unauthorized"
	reasonForbidden     = "forbidden"
	reasonNoNamespace   = "no_namespace"
	reasonNotServed     = "not_served"
	reasonInvalid       = "invalid"
	reasonUnavailable   = "unavailable"
)

// Failures returns an error for each object whose last attempt failed, and which is being retried, and for each that cannot be read.
// Each names the cluster, the object and the cause, and wraps ErrOtherOrigin or the server's error.
func (s *Syncer) Failures() []error {
	var failures []error
	for _, p := range s.pipelines {
		p.mu.Lock()
		for key, r := range p.failing {
			failures = append(failures, p.named(key, r.failure))
		}
		p.mu.Unlock()
	}
	for _, m := range s.watches.all() {
		for _, err := range m.Unreadable() {
			failures = append(failures, fmt.Errorf("reading %s in %s: %w", kindName(m.GVK), m.Endpoint.Name, err))
		}
	}
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return failures
}

type hookFailure struct{ error }

func (f hookFailure) Unwrap() error { return f.error }

func hookError(hook string, err error) error {
	if err == nil {
		return nil
	}
	return hookFailure{fmt.Errorf("the %s hook: %w", hook, err)}
}

func reasonOf(err error) string {
	_, hook := errors.AsType[hookFailure](err)
	switch health := (cache.Health{Err: err}).Reason(); {
	case hook:
		return reasonHook
	case errors.Is(err, ErrOtherOrigin):
		return reasonOtherOrigin
	case errors.Is(err, errMisconfigured):
		return reasonMisconfigured
	case apierrors.IsUnauthorized(err):
		return reasonUnauthorized
	case missingNamespace(err) != "":
		return reasonNoNamespace
	case health == cache.ReasonForbidden:
		return reasonForbidden
	case health == cache.ReasonKindNotServed || apierrors.IsNotFound(err):
		return reasonNotServed
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || errors.Is(err, endpoint.ErrNoNamespace):
		return reasonInvalid
	default:
		return reasonUnavailable
	}
}

func isRefusal(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

func missingNamespace(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
			return details.Name
		}
	}
	return ""
}

func (p *pipeline) setFailureLocked(key wire.Key, r *record, err error) {
	if r.failure != nil {
		p.series.failing.WithLabelValues(reasonOf(r.failure)).Dec()
		delete(p.failing, key)
	}
	r.failure = err
	if err != nil {
		p.failing[key] = r
		p.series.failing.WithLabelValues(reasonOf(err)).Inc()
	}
}

// report counts and logs an attempt. A failure that repeats, or comes from an outage that the watch has logged, gets the debug level.
func (p *pipeline) report(key wire.Key, err, before error) {
	if err == nil {
		p.series.runs.WithLabelValues("success").Inc()
		return
	}
	if p.ctx.Err() != nil {
		return
	}
	reason, level := reasonOf(err), zap.ErrorLevel
	p.series.runs.WithLabelValues(reason).Inc()
	if before != nil && reasonOf(before) == reason || reason == reasonUnavailable && p.syncer.watches.failing(p.to) {
		level = zap.DebugLevel
	}
	logging.From(p.ctx).Log(level, "Cannot sync; it will be retried", append(goroutine.LogFields(err), zap.Stringer("object", key), zap.String("reason", reason))...)
}

// wakeFor retries the objects that wait for a namespace.
func (p *pipeline) wakeFor(namespace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.failing {
		if missingNamespace(r.failure) == namespace {
			p.queue.Add(key)
		}
	}
}

func objectName(key wire.Key) string { return toolscache.NamespacedNameAsObjectName(key).String() }
