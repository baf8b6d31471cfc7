// Package provider joins the clusters of several providers into one fleet.
//
// It runs each provider and takes its calls (run.go), gives each name to the first provider that has it (names.go),
// and overlays the labels of KubernetesCluster objects (labels.go).
package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
)

const (
	// Grace is the longest that a provider which has not synced holds up the clusters of the others.
	// Without it, a name that two providers have would connect to the wrong server at most starts.
	Grace = 2 * time.Second
	// stopTimeout is how long a shutdown waits for a provider that ignores its context.
	stopTimeout = 5 * time.Second
)

// Provider is one source of clusters.
type Provider struct {
	// Name appears in the status and the log.
	Name string
	Run  func(ctx context.Context, registry cluster.Registry) error
	// Secrets marks the provider of the hub's Secrets. It checks its own registrations and retries by itself, so its error is final.
	Secrets bool
}

// Options configure a Registry.
type Options struct {
	// Providers are in the order in which they win a name.
	Providers    []Provider
	ValidateName func(name string) error
	// ReasonInvalidName is the reason for a name that ValidateName refuses.
	ReasonInvalidName string
}

// Registry stands between the providers and a fleet, or its sharding. It is safe for concurrent use.
type Registry struct {
	opts      Options
	fleet     *cluster.Fleet
	providers []*state
	// begun is closed when all providers have synced, or Grace has passed. listed is closed only by the former.
	begun, listed chan struct{}

	// mu also puts the calls of next in one order.
	mu   sync.Mutex
	next cluster.Registry // nil until Run
	// owners has the provider of each cluster that next knows.
	owners map[string]*state
	// delayed are the names whose change waits for a provider to sync.
	delayed    sets.Set[string]
	rejections map[rejectionKey]Rejection
	overlays   map[string]map[string]string // by cluster name
	labelsErr  error
	overdue    bool // the fleet's StartTimeout has passed before all providers had synced
	sawCluster bool
	incomplete bool
}

// state is what the registry knows of one provider. The registry's lock guards it.
type state struct {
	Provider
	clusters map[string]cluster.Registration
	// unnamed are the registrations with no valid name, each of which may be hiding clusters.
	unnamed sets.Set[string]
	// stale are the names that only an earlier run has set.
	stale sets.Set[string]
	// listed is whether any run has synced. synced is whether the latest has, and has not failed since.
	listed, synced bool
	err            error
}

// New returns a registry that does nothing until Run.
func New(fleet *cluster.Fleet, opts Options) *Registry {
	r := &Registry{
		opts: opts, fleet: fleet, begun: make(chan struct{}), listed: make(chan struct{}), incomplete: true,
		owners: map[string]*state{}, delayed: sets.New[string](), rejections: map[rejectionKey]Rejection{}, overlays: map[string]map[string]string{},
	}
	names := sets.New[string]()
	for _, p := range opts.Providers {
		// The name tells a cluster that has gone to another provider from one that has new credentials.
		for n, given := 2, p.Name; names.Has(p.Name); n++ {
			p.Name = fmt.Sprintf("%s#%d", given, n)
		}
		names.Insert(p.Name)
		r.providers = append(r.providers, &state{Provider: p, clusters: map[string]cluster.Registration{}, unnamed: sets.New[string]()})
	}
	return r
}

// Run runs the providers and keeps next up to date, until ctx ends or the provider of the Secrets fails. Call it once.
func (r *Registry) Run(ctx context.Context, next cluster.Registry) error {
	r.mu.Lock()
	r.next = next
	r.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(r.providers))
	for _, p := range r.providers {
		go func() {
			err := r.keepRunning(ctx, p)
			if results <- err; err != nil {
				cancel()
			}
		}()
	}
	// If the Secrets are the only provider, there is nothing to serve without them.
	if len(r.providers) > 1 || !r.providers[0].Secrets {
		r.boundStart(ctx)
	}
	<-ctx.Done()

	var failure error
	timeout := time.After(stopTimeout)
	for range r.providers {
		select {
		case err := <-results:
			failure = cmp.Or(failure, err)
		case <-timeout:
			r.fleet.Log().Warn("A provider has not returned, although its context has ended")
			return failure
		}
	}
	return failure
}

// boundStart ends each wait for the providers that have not synced, when its time is up.
func (r *Registry) boundStart(ctx context.Context) {
	grace := min(Grace, r.fleet.StartTimeout)
	r.unlessListedWithin(ctx, grace, func() {
		close(r.begun)
		for _, p := range r.providers {
			if !p.listed {
				r.fleet.Log().Warn("A provider has not synced; the others' clusters go on without it", zap.String("provider", p.Name))
			}
		}
	})
	r.unlessListedWithin(ctx, r.fleet.StartTimeout-grace, func() {
		r.overdue = true
		r.fleet.MarkOverdue()
	})
}

func (r *Registry) unlessListedWithin(ctx context.Context, timeout time.Duration, giveUp func()) {
	workqueue.Pause(ctx, timeout, r.listed)
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() == nil && !goroutine.IsClosed(r.listed) {
		giveUp()
		r.resolveDelayed()
	}
}

// Begun is closed once no cluster waits for another provider than its own.
func (r *Registry) Begun() <-chan struct{} { return r.begun }

// Listed is closed once every provider has synced.
func (r *Registry) Listed() <-chan struct{} { return r.listed }

// Incomplete reports whether there may be clusters that have no name yet: no provider has
// ever named one, a provider has not synced since its start or its last failure, or a source cannot be read.
func (r *Registry) Incomplete() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.incomplete
}

// updateIncomplete follows the changes to the fleet, so that whoever finds it complete also finds its clusters. It needs r.mu.
func (r *Registry) updateIncomplete() {
	now := !r.sawCluster || slices.ContainsFunc(r.providers, func(p *state) bool { return !p.synced || len(p.unnamed) > 0 })
	if now != r.incomplete {
		r.incomplete = now
		r.fleet.IncompleteChanged()
	}
}

// Awaited returns the names of the providers that have never synced.
func (r *Registry) Awaited() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.providers {
		if !p.listed {
			names = append(names, p.Name)
		}
	}
	return names
}

// LateError is for a provider that has not failed, and has not synced within Grace.
type LateError struct{ Provider string }

func (e *LateError) Error() string {
	return e.Provider + ": it has not synced, so some of its clusters may be missing"
}

// Errors says which providers are failing, or are late to sync, and why the labels cannot be followed.
func (r *Registry) Errors() (errs []error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.labelsErr != nil {
		errs = append(errs, r.labelsErr)
	}
	for _, p := range r.providers {
		switch {
		case p.err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", p.Name, p.err))
		case !p.listed && goroutine.IsClosed(r.begun):
			errs = append(errs, &LateError{Provider: p.Name})
		}
	}
	return errs
}
