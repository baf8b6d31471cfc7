package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// ReasonInvalidRegistration is exported and explained by package multicluster.
const ReasonInvalidRegistration = "InvalidRegistration"

const (
	minRetry = 250 * time.Millisecond
	maxRetry = 10 * time.Second
)

var errNotSynced = errors.New("its Run returned without calling Synced")

// keepRunning runs p until it is done or ctx ends. Only the provider of the Secrets gives an error.
func (r *Registry) keepRunning(ctx context.Context, p *state) error {
	if p.Secrets {
		return p.Run(ctx, run{ctx, r, p})
	}
	ctx = logging.With(ctx, zap.String("provider", p.Name))
	// This fails only when ctx ends.
	_ = workqueue.Retry(ctx, workqueue.Backoff{Min: minRetry, Max: maxRetry}, nil, func(ctx context.Context) error { return r.runOnce(ctx, p) })
	return nil
}

func (r *Registry) runOnce(ctx context.Context, p *state) error {
	runCtx, cancel := context.WithCancel(ctx)
	err := goroutine.Recover(func() error { return p.Run(runCtx, run{runCtx, r, p}) })
	cancel()

	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || err == nil && p.synced {
		return nil
	}
	if err == nil {
		err = errNotSynced
	}
	logging.From(ctx).Error("Provider failed; its clusters stay, and it will be retried", goroutine.LogFields(err)...)
	p.err, p.synced, p.stale = err, false, sets.KeySet(p.clusters).Union(p.unnamed)
	r.updateIncomplete()
	return err
}

// run is the cluster.Registry of one call of a provider's Run. Its calls may overlap, and count only until ctx ends.
type run struct {
	ctx context.Context
	r   *Registry
	p   *state
}

func (c run) change(edit func(r *Registry, p *state)) {
	c.r.mu.Lock()
	defer c.r.mu.Unlock()
	if c.ctx.Err() == nil {
		edit(c.r, c.p)
		c.r.updateIncomplete()
	}
}

func (c run) Set(registration cluster.Registration) {
	name, givenErr := registration.Name, registration.Err
	registration.Provider = c.p.Name
	nameErr := c.r.opts.ValidateName(name)
	if !c.p.Secrets {
		registration = checked(registration)
	}
	c.change(func(r *Registry, p *state) {
		p.stale.Delete(name)
		if nameErr != nil {
			p.unnamed.Insert(name)
			r.rejectUnnamed(p, registration, givenErr, nameErr)
			return
		}
		if old := p.clusters[name]; registration.Err != nil && !p.Secrets {
			// Otherwise a bad edit would end the connection, or change which selectors match.
			if registration.Source == nil {
				registration.Source = old.Source
			}
			if registration.Labels == nil {
				registration.Labels = old.Labels
			}
		}
		p.clusters[name] = registration
		r.resolve(name)
	})
}

func (c run) Remove(name string) {
	c.change(func(r *Registry, p *state) {
		wasUnnamed := p.unnamed.Has(name)
		if r.remove(p, name); wasUnnamed {
			r.fleet.Log().Info("A source is no longer rejected", zap.String("provider", p.Name), zap.String("source", name))
			r.removeStale(p)
		}
	})
}

func (c run) Synced() {
	c.change(func(r *Registry, p *state) {
		if p.synced {
			return
		}
		first := !p.listed
		p.listed, p.synced, p.err = true, true, nil
		for name := range p.stale.Intersection(p.unnamed) {
			r.remove(p, name)
		}
		if r.removeStale(p); first {
			r.providerListed()
		}
	})
}

// providerListed follows a provider's first sync. It needs r.mu.
func (r *Registry) providerListed() {
	r.resolveDelayed()
	if slices.ContainsFunc(r.providers, func(p *state) bool { return !p.listed }) {
		return
	}
	r.updateIncomplete()
	r.next.Synced()
	if close(r.listed); !goroutine.IsClosed(r.begun) {
		close(r.begun)
	}
}

// remove needs r.mu.
func (r *Registry) remove(p *state, name string) {
	delete(p.clusters, name)
	delete(r.rejections, rejectionKey{p, name})
	p.unnamed.Delete(name)
	p.stale.Delete(name)
	r.resolve(name)
}

// removeStale removes what only an earlier run has set, unless that may be in a source that cannot be read. It needs r.mu.
func (r *Registry) removeStale(p *state) {
	if p.synced && len(p.unnamed) == 0 {
		for name := range p.stale {
			r.remove(p, name)
		}
		p.stale = nil
	}
}

// checked gives a registration that cannot be used its error.
func checked(r cluster.Registration) cluster.Registration {
	var fault error
	if r.Config == nil {
		fault = errors.New("the provider gave no Config")
	}
	for _, namespace := range r.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			fault = fmt.Errorf("%.80q in its Namespaces is not a namespace's name", namespace)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		// One at a time, so that the same labels always give the same message.
		if faults := metavalidation.ValidateLabels(map[string]string{key: r.Labels[key]}, field.NewPath("Labels")); len(faults) > 0 {
			fault, r.Labels = fmt.Errorf("its label %.80q is not valid: %s", key, faults[0].Detail), nil
			break
		}
	}
	if r.Err == nil && fault != nil {
		r.Err, r.Reason = fault, ReasonInvalidRegistration
	}
	return r
}
