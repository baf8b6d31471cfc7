package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
)

// Applier is what snapshots are applied through. Keep one for the life of the program: it remembers
// what it wrote, and so is not misled by a cache that lags behind. It is safe for concurrent use.
type Applier struct {
	clusters multicluster.Client
	scopes   scopes
}

// NewApplier returns an applier for a fleet. It reads through the clusters' caches.
func NewApplier(clusters multicluster.Client) *Applier { return &Applier{clusters: clusters} }

// NewLocalApplier returns an applier for objects that name no cluster. It reads as c does, which is best from a cache.
func NewLocalApplier(c client.Client) *Applier { return NewApplier(fanout.Local{Client: c}) }

// Report says what an apply did, by cluster.
type Report map[string]Counts

// Counts are numbers of objects. Those that failed are in none of them.
type Counts struct {
	Written, Unchanged, Pruned int
	// Held are no longer desired, but were kept because an input lacks a cluster, or an output may have been meant for their cluster.
	Held int
}

// ApplyMultiCluster makes every registered cluster hold s's objects for it, and no others of s's kinds and owner.
// It works on all clusters at once. No failure stops the rest: [multicluster.ErrorsByCluster] takes the error apart.
//
// An object is written only if it, or the server's copy, has changed. Its status is not written.
// An object that skv2 wrote for the same owner and cluster becomes skein's, so that a field that is left out goes.
func (s *Snapshot) ApplyMultiCluster(ctx context.Context, applier *Applier, opts OutputOpts) (Report, error) {
	err := opts.validate()
	if applier == nil || kind.IsNil(applier.clusters) {
		err = errors.New("it needs an applier from NewApplier or NewLocalApplier")
	}
	if err != nil {
		return nil, s.fail(opts, err)
	}
	report, failures := applier.apply(ctx, s, opts.withDefaults())
	return report, opts.handle(failures)
}

// ApplyLocalCluster is [Snapshot.ApplyMultiCluster] for an applier from [NewLocalApplier].
func (s *Snapshot) ApplyLocalCluster(ctx context.Context, applier *Applier, opts OutputOpts) (Report, error) {
	if applier != nil {
		if _, local := applier.clusters.(fanout.Local); !local {
			return nil, s.fail(opts, errors.New("the applier is a fleet's; use NewLocalApplier, or ApplyMultiCluster"))
		}
	}
	return s.ApplyMultiCluster(ctx, applier, opts)
}

func (s *Snapshot) fail(opts OutputOpts, cause error) error {
	return opts.handle(multierror.Append(nil, fmt.Errorf("applying output %q: %w", s.name, cause)))
}

func (a *Applier) apply(ctx context.Context, snap *Snapshot, opts OutputOpts) (Report, *multierror.Error) {
	log := logging.Chosen(ctx, logging.Unwrap(ctrllog.Log)).With(zap.String("output", snap.name))
	// In this order, a name that joins now is either left alone or known to be unread.
	registered := a.clusters.ListClusters()
	seen := coverageOf(opts.Inputs)
	selected := func(name string) bool { return opts.Clusters == nil || opts.Clusters(name) }
	unknown := slices.DeleteFunc(slices.Clone(snap.clusters), func(name string) bool { return !selected(name) || slices.Contains(registered, name) })

	passes := map[string]*pass{}
	for _, name := range slices.Concat(registered, snap.clusters) {
		if selected(name) {
			passes[name] = &pass{snap: snap, opts: opts, cluster: name, clusters: a.clusters, coverage: seen, unknown: unknown, log: log.With(zap.String("cluster", name))}
		}
	}
	failures := fanout.Clusters(ctx, slices.Sorted(maps.Keys(passes)), func(ctx context.Context, name string) []error {
		state, release, err := a.scopes.acquire(ctx, scope{snap.owner.String(), name})
		if err != nil {
			return []error{err}
		}
		defer release()
		return passes[name].run(ctx, state)
	})
	a.scopes.keep(registered)

	report := Report{}
	for name, p := range passes {
		report[name] = p.counts
		switch held := zap.Int("objects", p.counts.Held); {
		case p.counts.Held == 0:
		case len(seen.unread) > 0:
			p.log.Info("Not pruning until these clusters have been read", held, zap.Strings("unread", seen.unread))
		case slices.Contains(seen.notFound, cluster.Unnamed):
			p.log.Warn("Not pruning, since the watcher has never seen a cluster, cannot find one of its namespaces, or has a Secret with no usable name; check its namespaces, conventions and rejected Secrets", held)
		case len(seen.notFound) > 0:
			p.log.Warn("Not pruning, since these namespaces are found on no cluster; check the cache's scopes and the Secrets' lists of namespaces", held, zap.Strings("namespaces", seen.notFound))
		}
	}
	return report, failures
}
