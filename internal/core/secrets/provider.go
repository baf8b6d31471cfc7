// Package secrets registers the clusters that Secrets on the hub describe.
//
// It watches the Secrets (provider.go), gives each cluster name to the oldest Secret that asks for it (registry.go),
// and removes a cluster only after a fresh list shows that no Secret has its name (removal.go).
// Finalizers keep a Secret that is deleted until the leaving hooks have run (finalizers.go).
package secrets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Options say which Secrets are read, and how.
type Options struct {
	// Namespaces do not repeat. None means all.
	Namespaces  []string
	Conventions []Convention
	// Watcher is part of the finalizers' names.
	Watcher string

	// Trim removes what Read does not need, before a Secret is cached.
	Trim func(*corev1.Secret)
	// Read returns a Secret's clusters. One with no name must have an error. The provider sets Source and Labels.
	Read func(*corev1.Secret) []cluster.Registration
	// ReasonInvalidName is the reason that Read gives for a name that cannot be used.
	ReasonInvalidName string
	// NameAnnotation is offered as the remedy for a name that is taken.
	NameAnnotation string
	// MayBeEmpty is set if other providers have clusters too, so that having none is no sign of a typo.
	MayBeEmpty bool
}

// Convention selects one tool's cluster Secrets.
type Convention struct {
	Name   string
	Labels labels.Selector
	Fields fields.Selector
	// Own is set for skein's convention, whose Secrets get finalizers. Other tools do not expect any on theirs.
	Own bool
}

// Provider turns Secrets into registrations. It is safe for concurrent use.
type Provider struct {
	opts    Options
	fleet   *cluster.Fleet // for its log, Events and metrics
	confirm goroutine.Signal

	mu       sync.Mutex
	registry cluster.Registry // nil until every convention has been listed
	secrets  map[types.UID]*secretState
	// These three are by cluster name.
	candidates map[string]sets.Set[types.UID]
	owners     map[string]types.UID
	removals   map[string]*pendingRemoval
	// withRejections saves a walk over all Secrets to count the rejections.
	withRejections sets.Set[types.UID]
	// empty is whether the Secrets have been read, and none has named a cluster so far.
	empty bool
	// wasIncomplete is what Incomplete gave after the last change.
	wasIncomplete bool
	// missingNamespaces are those in the options that are not known to exist.
	missingNamespaces sets.Set[string]
	watchErrors       map[string]error // by convention
	informers         []*cache.Informer
	// takenOver are the conventions whose Secrets are known to be no older than the election.
	takenOver sets.Set[string]
	// finalizers are those of the fleet's leaving hooks. finalizerQueue is nil until there is one.
	finalizers     []string
	finalizerQueue *workqueue.Queue[secretRef]
}

// New returns a provider that does nothing until Run.
func New(fleet *cluster.Fleet, opts Options) *Provider {
	p := &Provider{
		opts: opts, fleet: fleet, confirm: goroutine.NewSignal(),
		secrets: map[types.UID]*secretState{}, candidates: map[string]sets.Set[types.UID]{}, owners: map[string]types.UID{},
		removals: map[string]*pendingRemoval{}, withRejections: sets.New[types.UID](), watchErrors: map[string]error{}, takenOver: sets.New[string](),
	}
	// A sole namespace needs no looking for: if it is misspelt, there is no cluster at all.
	if len(opts.Namespaces) > 1 || opts.MayBeEmpty {
		p.missingNamespaces = sets.New(opts.Namespaces...)
	}
	return p
}

// Run keeps registry up to date until ctx ends. Call it once.
func (p *Provider) Run(ctx context.Context, hub *cluster.HubClient, registry cluster.Registry) error {
	lister, err := metadata.NewForConfigAndClient(hub.Config, hub.HTTPClient)
	if err != nil {
		return fmt.Errorf("preparing to list Secrets: %w", err)
	}
	var goroutines goroutine.Group
	defer goroutines.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var informer *cache.Informer
	lists := make([]toolscache.DoneChecker, len(p.opts.Conventions))
	for n, convention := range p.opts.Conventions {
		if informer, lists[n], err = p.watch(ctx, &goroutines, hub, convention); err != nil {
			return fmt.Errorf("watching the Secrets of convention %s: %w", convention.Name, err)
		}
	}
	// No name is given out before every Secret that asks for it is known.
	if !toolscache.WaitFor(ctx, "", lists...) {
		return nil
	}
	missing := p.findNamespaces(ctx, informer)
	p.start(registry)
	if p.Incomplete() {
		var conventions []string
		for _, convention := range p.opts.Conventions {
			conventions = append(conventions, convention.Name)
		}
		logging.From(ctx).Info("No Secret names a cluster, one has no usable name, or a namespace is not found",
			zap.Strings("namespaces", p.opts.Namespaces), zap.Strings("notFound", missing), zap.Strings("conventions", conventions))
	}
	registry.Synced()
	goroutines.Go(func() {
		p.runRemovals(ctx, func(ctx context.Context) (liveSecrets, error) { return p.list(ctx, lister) })
	})
	return p.runFinalizers(ctx, hub)
}

func (p *Provider) watch(ctx context.Context, goroutines *goroutine.Group, hub *cluster.HubClient, convention Convention) (*cache.Informer, toolscache.DoneChecker, error) {
	informer, err := hub.Informer(ctx, goroutines, &corev1.Secret{}, cache.Settings{
		Namespaces: p.opts.Namespaces, Labels: convention.Labels, Fields: convention.Fields,
		Transforms: []func(client.Object){func(obj client.Object) {
			if secret, ok := obj.(*corev1.Secret); ok {
				p.opts.Trim(secret)
			}
		}},
	})
	if err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	p.informers = append(p.informers, informer)
	p.mu.Unlock()
	listed, err := cluster.OnChange(informer,
		func(secret *corev1.Secret) { p.put(convention.Name, secret) },
		func(secret *corev1.Secret) { p.remove(convention.Name, secret) },
		func(health cache.Health) {
			if health.Live || health.Err != nil {
				p.setWatchError(convention.Name, health.Err)
			}
			if cold := health.Cold(false); health.TakenOver && cold.Synced && len(cold.Unlisted) == 0 {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.takenOver.Insert(convention.Name)
			}
		})
	return informer, listed, err
}

func (p *Provider) setWatchError(convention string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && p.watchErrors[convention] == nil {
		p.fleet.Log().Error("Cannot watch the hub's Secrets; the known clusters carry on", zap.Error(err))
	}
	if p.watchErrors[convention] = err; err == nil {
		delete(p.watchErrors, convention)
	}
	p.fleet.Metrics.SetHubWatchUp(len(p.watchErrors) == 0)
}

// Err returns why the Secrets cannot be watched now, or nil. A nil provider has no error.
func (p *Provider) Err() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, convention := range p.opts.Conventions {
		if err := p.watchErrors[convention.Name]; err != nil {
			return fmt.Errorf("cannot watch the hub's Secrets: %w", err)
		}
	}
	return nil
}

// AwaitWatch returns true once each informer of Secrets has an open watch or a new list, or false if ctx ends first.
func (p *Provider) AwaitWatch(ctx context.Context) bool {
	return workqueue.Retry(ctx, workqueue.Backoff{Min: time.Millisecond, Max: cache.MinRetry}, nil, func(context.Context) error {
		p.mu.Lock()
		informers, done := p.informers, len(p.takenOver)
		p.mu.Unlock()
		for _, informer := range informers {
			informer.TakeOver()
		}
		if done < len(informers) {
			return errors.New("the Secrets may be outdated")
		}
		return nil
	}) == nil
}

// findNamespaces asks the hub about the namespaces in which no Secret was seen, and returns those that are still missing.
func (p *Provider) findNamespaces(ctx context.Context, informer *cache.Informer) []string {
	p.mu.Lock()
	missing := len(p.missingNamespaces)
	p.mu.Unlock()
	if missing == 0 {
		return nil
	}
	found := informer.FindNamespaces(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.missingNamespaces, func(name string, _ sets.Empty) bool { return found[name] })
	return sets.List(p.missingNamespaces)
}
