package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/kind"
	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/pkg/multicluster"
)

// Applier applies snapshots. Keep one for the life of the program: it remembers what it wrote, and so
// is not misled by a cache that lags behind. It is safe for concurrent use, and does one apply at a time.
type Applier struct {
	clusters multicluster.Client

	mu       sync.Mutex
	memories map[scope]memory
}

// scope is one owner on one cluster.
type scope struct{ owner, cluster string }

// NewApplier returns an applier for a fleet. It reads through the clusters' caches.
func NewApplier(clusters multicluster.Client) *Applier {
	return &Applier{clusters: clusters, memories: map[scope]memory{}}
}

// NewLocalApplier returns an applier for objects that name no cluster. It reads as c does, which is best from a cache.
func NewLocalApplier(c client.Client) *Applier { return NewApplier(fanout.Local{Client: c}) }

// Report says what an apply did, by cluster.
type Report map[string]Counts

// Counts are numbers of objects. Those that failed are in none of them.
type Counts struct {
	Written, Unchanged, Pruned int
	// Held are no longer wanted, but were kept because an input lacks a cluster.
	Held int
}

// Apply makes every registered cluster hold snap's objects for it, and no others of snap's kinds and owner.
// It works on all clusters at once. No failure stops the rest: [multicluster.ErrorsByCluster] takes the error apart.
//
// An object is written only if it, or the server's copy, has changed. Its status is not written.
// An object that skv2 wrote for the cluster becomes skein's, so that a field that is left out goes.
func (a *Applier) Apply(ctx context.Context, snap *Snapshot, opts OutputOpts) (Report, error) {
	report, failures := a.apply(ctx, snap, opts)
	if !kind.IsNil(opts.ErrHandler) {
		for _, err := range failures.WrappedErrors() {
			handle(opts.ErrHandler, err)
		}
	}
	return report, failures.ErrorOrNil()
}

func (a *Applier) apply(ctx context.Context, snap *Snapshot, opts OutputOpts) (Report, *multierror.Error) {
	err := opts.validate()
	if a == nil || kind.IsNil(a.clusters) || snap == nil {
		err = errors.New("it needs a snapshot, and an applier from NewApplier or NewLocalApplier")
	}
	if err != nil {
		return nil, multierror.Append(nil, fmt.Errorf("applying an output: %w", err))
	}
	opts.FieldManager, opts.Workers = cmp.Or(opts.FieldManager, defaultFieldManager), cmp.Or(opts.Workers, fanout.DefaultWorkers)
	log := logging.Chosen(ctx, logging.Unwrap(ctrllog.Log)).With(zap.String("output", snap.name))
	missing := opts.missingClusters()

	a.mu.Lock()
	defer a.mu.Unlock()
	registered := a.clusters.ListClusters()
	passes := map[string]*pass{}
	for _, cluster := range slices.Concat(registered, snap.clusters) {
		if passes[cluster] == nil && (opts.Clusters == nil || opts.Clusters(cluster)) {
			passes[cluster] = &pass{
				snap: snap, opts: opts, cluster: cluster, complete: len(missing) == 0,
				memory: a.memoryOf(scope{snap.owner.String(), cluster}), log: log.With(zap.String("cluster", cluster)),
			}
		}
	}
	failures := fanout.Clusters(ctx, slices.Sorted(maps.Keys(passes)), cmp.Or(opts.Timeout, fanout.DefaultTimeout),
		func(ctx context.Context, cluster string) []error { return passes[cluster].run(ctx, a.clusters) })

	report := Report{}
	for cluster, p := range passes {
		if report[cluster] = p.counts; p.counts.Held > 0 {
			p.log.Info("Not pruning until every cluster has been read", zap.Int("objects", p.counts.Held), zap.Strings("missing", missing))
		}
	}
	a.tidy(snap.owner.String(), registered)
	return report, failures
}

func (a *Applier) memoryOf(s scope) memory {
	if a.memories[s] == nil {
		a.memories[s] = memory{}
	}
	return a.memories[s]
}

// tidy forgets the clusters that have left, and those on which an owner has nothing.
func (a *Applier) tidy(owner string, registered []string) {
	registered = slices.Sorted(slices.Values(registered))
	maps.DeleteFunc(a.memories, func(s scope, m memory) bool {
		_, present := slices.BinarySearch(registered, s.cluster)
		return !present || s.owner == owner && m.empty()
	})
}
