package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/util/goroutine"
)

// ErrStandby is exported and explained by package multicluster.
var ErrStandby = errors.New("this replica is a standby, and only the leader acts")

// errRemovedOnStandby is no ErrRemoved, so that a handler which prunes on that cause leaves it to the leader.
var errRemovedOnStandby = fmt.Errorf("the cluster has left the fleet: %w", ErrStandby)

// removalCause is why the work on a removed cluster ends.
func (f *Fleet) removalCause() error {
	if f.Standby() {
		return errRemovedOnStandby
	}
	return ErrRemoved
}

// StandBy makes a new fleet a standby until Lead: it connects and watches, and runs no hook and no write.
func (f *Fleet) StandBy() { f.elected = make(chan struct{}) }

// Lead ends the standby. Call it once.
func (f *Fleet) Lead() {
	for _, name := range f.Names() {
		if m := f.Member(name); m != nil {
			if c := m.connection.Load(); c != nil && c.cache != nil {
				c.cache.TakeOver()
			}
		}
	}
	close(f.elected)
	for _, name := range f.Names() {
		f.notify(name) // A set-up that failed need not wait out its backoff.
		if m := f.Member(name); m != nil {
			m.announce()
		}
	}
}

// Elected is closed unless the fleet is a standby.
func (f *Fleet) Elected() <-chan struct{} { return f.elected }

// Standby reports whether the fleet is waiting for Lead.
func (f *Fleet) Standby() bool { return !goroutine.IsClosed(f.elected) }

// AwaitElected returns nil once the fleet is no standby, or ctx's cause.
func (f *Fleet) AwaitElected(ctx context.Context) error {
	select {
	case <-f.elected:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// CheckLeader returns ErrStandby on a standby. Users' code may hear of the election before the fleet does, so it asks the hub's manager too.
func (f *Fleet) CheckLeader() error {
	if f.Standby() && !goroutine.IsClosed(f.Options.Hub.Elected()) {
		return ErrStandby
	}
	return nil
}

// standbyTransport refuses a standby's writes, whichever client makes them.
type standbyTransport struct {
	fleet *Fleet
	next  http.RoundTripper
}

func (t standbyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.fleet.CheckLeader(); err != nil && writes(req) {
		if req.Body != nil {
			_ = req.Body.Close() // The contract of RoundTrip; nothing was read from it.
		}
		return nil, err
	}
	return t.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t standbyTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// writes is false for reads, dry runs, and reviews of access and tokens, which a webhook on any replica may need.
func writes(req *http.Request) bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead:
		return false
	case http.MethodDelete: // Its options are in its body.
		return true
	default:
		isReview := strings.Contains(req.URL.Path, "/apis/authorization.k8s.io/") || strings.Contains(req.URL.Path, "/apis/authentication.k8s.io/")
		return !isReview && req.URL.Query().Get("dryRun") != metav1.DryRunAll
	}
}
