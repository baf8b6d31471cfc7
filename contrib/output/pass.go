package output

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/internal/rerun"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// request is one apply on one cluster. Nothing changes it once it is queued.
type request struct {
	snap    *Snapshot
	opts    OutputOpts
	cluster string
	inputs  *inputState
	// unknown are the clusters that outputs name, and that are not registered.
	unknown  []string
	log      *zap.Logger
	clusters multicluster.Client
	client   client.Client
	state    *scopeState
	jobID    string
	// lifetime ends the waits of outputs. Without a connection or a reconciler it is nil, and a wait is a failure.
	lifetime context.Context
	// Either may be nil.
	manager    manager.Manager
	reconciler *rerun.Reconciler
}

// pass is one run of a request.
type pass struct {
	*request
	// resumed is set for a run after a wait. That prunes nothing, since its inputs may be old.
	resumed bool
	// progress tells the cluster's queue that the pass has got further.
	progress func()
	// updatedSources caches the results of updateSources.
	updatedSources map[*inputState]*inputState
	// kinds are those that have been read.
	kinds  []*kindPass
	waiter *applier.Waiter

	// mu guards the counts and the results while objects are being written.
	mu sync.Mutex
	passResult
}

// passResult is what a pass did.
type passResult struct {
	counts   Counts
	failures []error
	// results is nil unless they are asked for.
	results map[resultKey]Result
}

// run is the pass as a job of the cluster's queue.
func (p *pass) run(ctx context.Context, progress func()) (_ passResult, ok bool) {
	p.progress, p.updatedSources = progress, map[*inputState]*inputState{}
	if p.opts.Results {
		p.results = map[resultKey]Result{}
	}
	if !p.resumed {
		p.state.widenSources()
	}
	if err := goroutine.RecoverFunc(func() { p.writeAndPrune(ctx) }); err != nil {
		p.failures = append(p.failures, err)
	}
	p.finishResumer()
	p.logHeld()
	return p.passResult, len(p.failures) == 0
}

func (p *pass) logHeld() {
	switch held, seen := zap.Int("objects", p.counts.Held), p.inputs; {
	case p.counts.Held == 0:
	case len(seen.unread) > 0:
		p.log.Info("Not pruning until these clusters have been read", held, zap.Strings("unread", seen.unread))
	case slices.Contains(seen.notFound, cluster.Unnamed):
		p.log.Warn("Not pruning, since the watcher has never seen a cluster, cannot find one of its namespaces, has a Secret with no usable name, or has a provider that is failing or has not synced; check its namespaces, conventions and status", held)
	case len(seen.notFound) > 0:
		p.log.Warn("Not pruning, since these namespaces or objects are not found or cannot be read; check the clusters' status, the cache's scopes and the Secrets' lists of namespaces", held, zap.Strings("unread", seen.notFound))
	}
}

func (p *pass) writeAndPrune(ctx context.Context) {
	for _, group := range p.snap.groups {
		if p.mustStop(ctx) {
			return
		}
		switch s, err := p.read(ctx, group); {
		case meta.IsNoMatchError(err) && !hasAny(group.Set, p.cluster):
			// There is nothing to write, and nothing can be there to prune.
		case err != nil:
			err = fmt.Errorf("listing %s: %w", group.Kind, err)
			p.failures = append(p.failures, err)
			for e := range group.Set.In(p.cluster) {
				p.report(Result{e.Object, Failed, err})
			}
		default:
			p.kinds = append(p.kinds, s)
			s.writeIndependent(ctx)
		}
	}
	if p.writeDependents(ctx); !p.resumed && !p.mustStop(ctx) {
		p.prune(ctx)
	}
}

func (p *pass) mustStop(ctx context.Context) bool {
	return slices.ContainsFunc(p.failures, fanout.Fatal) || ctx.Err() != nil && len(p.failures) > 0
}

// updateSources returns the sources of an object that is desired now, given its earlier ones.
func (p *pass) updateSources(earlier *inputState) *inputState {
	switch {
	case len(p.inputs.unread) == 0:
		return p.inputs
	case earlier == nil:
		return nil
	case p.updatedSources[earlier] == nil:
		// The object may still derive from an earlier source that is unread now.
		read := p.inputs.read.Union(earlier.read.Intersection(k8ssets.New(p.inputs.unread...)))
		p.updatedSources[earlier] = &inputState{read: read, notFound: p.inputs.notFound}
	}
	return p.updatedSources[earlier]
}

func hasAny(set *objectset.Set, cluster string) bool {
	for range set.In(cluster) {
		return true
	}
	return false
}
