package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/objectset"
	"github.com/skein/skein/pkg/multicluster"
)

// pass is one apply on one cluster.
type pass struct {
	snap     *Snapshot
	opts     OutputOpts
	cluster  string
	coverage *coverage
	log      *zap.Logger
	client   client.Client
	memory   *memory

	mu     sync.Mutex
	counts Counts
}

// A cluster that used up its time and got nothing done has a fraction of it for a while, since the caller's next run waits for it.
const (
	probation         = time.Minute
	probationFraction = 10
)

func (p *pass) run(ctx context.Context, clusters multicluster.Client, m *memory) (failures []error) {
	var err error
	if p.client, err = clusters.Cluster(p.cluster); err != nil {
		if p.cluster == multicluster.LocalCluster && errors.Is(err, multicluster.ErrClusterNotFound) {
			err = fmt.Errorf("an output names no cluster, and the hub is not a member; name one with ezkube.SetClusterName: %w", multicluster.ErrClusterNotFound)
		}
		return []error{err}
	}
	p.memory = m
	onProbation := time.Since(m.stalled) < probation
	if onProbation {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.opts.Timeout/probationFraction)
		defer cancel()
	}

	failures = p.writeAndPrune(ctx)
	timedOut := slices.ContainsFunc(failures, func(err error) bool { return errors.Is(err, context.DeadlineExceeded) })
	if !timedOut {
		m.stalled = time.Time{}
	} else if !onProbation && p.counts.Written+p.counts.Pruned == 0 {
		m.stalled = time.Now()
	}
	return failures
}

func (p *pass) writeAndPrune(ctx context.Context) (failures []error) {
	// step gives work half of the time that is left, so that a kind that hangs, as behind a dead webhook, starves no other.
	step := func(work func(context.Context) []error) (goOn bool) {
		deadline, _ := ctx.Deadline()
		half, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
		failed := work(half)
		failures = append(failures, failed...)
		return !slices.ContainsFunc(failed, fanout.Fatal)
	}

	var shelves []*shelf
	for _, group := range p.snap.groups {
		if !step(func(ctx context.Context) []error {
			s, err := p.read(ctx, group)
			switch {
			case meta.IsNoMatchError(err) && !hasAny(group.Set, p.cluster):
				return nil // There is nothing to write, and nothing can be there to prune.
			case err != nil:
				return []error{fmt.Errorf("listing %s: %w", group.Kind, err)}
			}
			shelves = append(shelves, s)
			return s.write(ctx)
		}) {
			return failures
		}
	}
	for _, s := range slices.Backward(shelves) {
		if !step(s.prune) {
			break
		}
	}
	return failures
}

func hasAny(set *objectset.Set, cluster string) bool {
	for range set.In(cluster) {
		return true
	}
	return false
}

func (p *pass) count(tally *int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*tally++
}
