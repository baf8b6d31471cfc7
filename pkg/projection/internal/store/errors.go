package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
)

// slotTimeout is how long a request waits at the concurrency limit.
const slotTimeout = time.Second

var errShed = errors.New("too many queries are running")

// verb names a request in metrics.
type verb string

const (
	verbGet    verb = "get"
	verbList   verb = "list"
	verbWatch  verb = "watch"
	verbCreate verb = "create"
	verbUpdate verb = "update"
	verbDelete verb = "delete"
)

func (v verb) writes() bool { return v != verbGet && v != verbList && v != verbWatch }

// run does one request's database work within the concurrency limit. It records metrics, and converts the error to an API error.
func run[T any](ctx context.Context, s *Store, v verb, name string, work func() (T, error)) (result T, err error) {
	started := time.Now()
	if err = s.takeSlot(ctx); err == nil {
		defer s.freeSlot()
		result, err = work()
	}
	outcome, err := s.explain(v, name, err)
	s.series.QueryDuration.WithLabelValues(string(v), outcome).Observe(time.Since(started).Seconds())
	return result, err
}

func (s *Store) takeSlot(ctx context.Context) error {
	if s.slots == nil {
		return nil
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-time.After(slotTimeout):
		s.series.Shed.Inc()
		return errShed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) freeSlot() {
	if s.slots != nil {
		<-s.slots
	}
}

// explain returns the label of a result in metrics, and the error for the client.
func (s *Store) explain(v verb, name string, err error) (outcome string, answer error) {
	resource := s.plan.Resource.GroupResource()
	failed := func(code int32, reason metav1.StatusReason, retryAfter int32) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf("%s: %v", resource, err),
			Details: &metav1.StatusDetails{Group: resource.Group, Kind: resource.Resource, Name: name, RetryAfterSeconds: retryAfter},
		}}
	}
	switch known, isStatus := errors.AsType[*apierrors.StatusError](err); {
	case err == nil:
		return "success", nil
	case isStatus:
		return outcomeOf(known), known
	case errors.Is(err, errShed):
		return "shed", failed(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, 1)
	case database.IsDown(err), errors.Is(err, feed.ErrStopped):
		return "unavailable", failed(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, 1)
	case errors.Is(err, feed.ErrExpired):
		return "invalid", failed(http.StatusGone, metav1.StatusReasonExpired, 0)
	case database.Is(err, database.TimedOut), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		// With Retry-After, client-go would run the slow query ten times more.
		return "timeout", failed(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, 0)
	case database.Is(err, database.Contended) && !v.writes():
		return "contended", failed(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, 0)
	case database.Is(err, database.BadParameter) && !v.writes():
		return "invalid", failed(http.StatusBadRequest, metav1.StatusReasonBadRequest, 0)
	case v.writes():
		if outcome, answer := s.explainWrite(name, err); answer != nil {
			return outcome, answer
		}
	}
	return "error", failed(http.StatusInternalServerError, metav1.StatusReasonInternalError, 0)
}

func (s *Store) explainWrite(name string, err error) (outcome string, answer error) {
	resource := s.plan.Resource.GroupResource()
	switch {
	case database.Is(err, database.Duplicate):
		return "conflict", apierrors.NewAlreadyExists(resource, name)
	case database.Is(err, database.Referenced):
		return "conflict", apierrors.NewConflict(resource, name, err)
	case database.Is(err, database.Contended):
		return "contended", apierrors.NewConflict(resource, name, err)
	case database.Is(err, database.BadValue), database.Is(err, database.BadParameter):
		return "invalid", s.invalid(name, field.Invalid(field.NewPath("row"), field.OmitValueType{}, err.Error()))
	default:
		return "", nil
	}
}

func outcomeOf(err *apierrors.StatusError) string {
	switch err.ErrStatus.Code {
	case http.StatusNotFound:
		return "not_found"
	case http.StatusConflict:
		return "conflict"
	case http.StatusInternalServerError:
		return "error"
	default:
		return "invalid"
	}
}

func (s *Store) invalid(name string, errs ...*field.Error) error {
	return apierrors.NewInvalid(s.plan.Kind.GroupKind(), name, errs)
}

func (s *Store) notFound(name string) error {
	return apierrors.NewNotFound(s.plan.Resource.GroupResource(), name)
}

func (s *Store) conflict(name, format string, args ...any) error {
	return apierrors.NewConflict(s.plan.Resource.GroupResource(), name, fmt.Errorf(format, args...))
}
