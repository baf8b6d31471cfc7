package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// pass is one apply on one cluster.
type pass struct {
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
	// progress tells the cluster's queue that the pass has got further.
	progress func()
	// updatedSources caches the results of updateSources.
	updatedSources map[*inputState]*inputState

	mu     sync.Mutex
	counts Counts
}

// result is what a pass did.
type result struct {
	counts   Counts
	failures []error
}

// run is the pass as a job of the cluster's queue.
func (p *pass) run(ctx context.Context, progress func()) (_ result, ok bool) {
	p.progress, p.updatedSources = progress, map[*inputState]*inputState{}
	p.state.widenBases()
	var failures []error
	if err := goroutine.RecoverFunc(func() { failures = p.writeAndPrune(ctx) }); err != nil {
		failures = []error{err}
	}
	p.logHeld()
	return result{p.counts, failures}, len(failures) == 0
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

func (p *pass) writeAndPrune(ctx context.Context) (failures []error) {
	mustStop := func() bool {
		return slices.ContainsFunc(failures, fanout.Fatal) || ctx.Err() != nil && len(failures) > 0
	}

	var prunable []*kindPass
	for _, group := range p.snap.groups {
		switch s, err := p.read(ctx, group); {
		case meta.IsNoMatchError(err) && !hasAny(group.Set, p.cluster):
			// There is nothing to write, and nothing can be there to prune.
		case err != nil:
			failures = append(failures, fmt.Errorf("listing %s: %w", group.Kind, err))
		default:
			failed := s.write(ctx)
			failures = append(failures, failed...)
			// An object that has not been tried may be the successor of one that would be pruned.
			if !slices.ContainsFunc(failed, func(err error) bool { return errors.Is(err, fanout.ErrUntried) }) {
				prunable = append(prunable, s)
			}
		}
		if mustStop() {
			return failures
		}
	}
	for _, s := range slices.Backward(prunable) {
		if failures = append(failures, s.prune(ctx)...); mustStop() {
			break
		}
	}
	return failures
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

func (p *pass) count(counter *int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*counter++
}
