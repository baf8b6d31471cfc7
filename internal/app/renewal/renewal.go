// Package renewal renews the tokens of the clusters that were joined with a lifetime.
package renewal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

const reasonFailed = "RenewalFailed"

const (
	// A token is renewed after a third of its life, which leaves the rest for an outage.
	renewalsPerLifetime = 3
	// minInterval holds whatever lifetime a member grants.
	minInterval = time.Minute
	minRetry    = time.Second
	// recheck is the wait when there is nothing to renew. A Secret can gain a lifetime, or be made again, with no rotation to wake the renewer.
	recheck = time.Minute
)

// Add renews tokens on the watcher's connections until ctx ends. A failure makes its cluster Degraded, and is retried.
// It sends no request for a cluster that has a long token.
func Add(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, secrets kubeconfig.Options) error {
	store := secretStore{reader: hub.GetAPIReader(), writer: hub.GetClient(), conventions: secrets.Conventions}
	_, err := cluster.Subscribe(ctx, cluster.Of(watcher), cluster.SubscribeOptions[*renewer]{
		Name:          "token renewal",
		NewSubscriber: func(string) *renewer { return &renewer{store: store} },
	})
	if err != nil {
		return fmt.Errorf("renewing tokens: %w", err)
	}
	return nil
}

// renewer renews one cluster's token.
type renewer struct {
	store   secretStore
	running sync.WaitGroup

	// lastToken is the one that it stored last. That is due at next by this machine's clock, since the member's may be far behind.
	lastToken string
	next      time.Time
}

func (r *renewer) Start(run *cluster.Run) error {
	wake := goroutine.NewSignal()
	run.OnRecovery(wake.Raise)
	run.Working()

	var wait time.Duration
	attempt := func(ctx context.Context) (err error) {
		switch wait, err = r.renewIfDue(ctx, run.Registration()); {
		case err == nil:
			run.Working()
		case !errors.Is(err, errEdited):
			run.Report(true, reasonFailed, err.Error())
		}
		return err
	}
	r.running.Go(func() {
		for workqueue.Retry(run.Context, workqueue.Backoff{Min: minRetry}, wake, attempt) == nil {
			workqueue.Pause(run.Context, wait, wake)
		}
	})
	return nil
}

func (r *renewer) Stop()                      { r.running.Wait() }
func (*renewer) Remove(context.Context) error { return nil }
func (*renewer) Busy() bool                   { return false }

// renewIfDue returns how long it is until it is to be called again.
func (r *renewer) renewIfDue(ctx context.Context, known cluster.Registration) (time.Duration, error) {
	if known.Secret().Name == "" {
		return recheck, nil
	}
	lifetime, err := joined.Lifetime(known.Source)
	switch {
	case lifetime == 0:
		return recheck, err
	case known.Err != nil:
		return 0, errors.New("the Secret must be corrected first")
	case known.Expires.IsZero():
		return recheck, nil
	}
	due := known.Issued.Add(known.Expires.Sub(known.Issued) / renewalsPerLifetime)
	if known.Config.BearerToken == r.lastToken {
		due = r.next
	}
	if wait := time.Until(due); wait > 0 {
		return wait, nil
	}

	renewed, err := r.store.renew(ctx, known.Secret(), known.Config.BearerToken, lifetime)
	switch {
	case errors.Is(err, errDeleted):
		return recheck, nil
	case err != nil:
		return 0, fmt.Errorf("the token is valid until %s, and was not renewed: %w", known.Expires.UTC().Format(time.RFC3339), err)
	}
	wait := max(min(renewed.Expires.Sub(renewed.Issued), lifetime)/renewalsPerLifetime, minInterval)
	r.lastToken, r.next = renewed.Config.BearerToken, time.Now().Add(wait)
	return wait, nil
}
