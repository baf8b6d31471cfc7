package output

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/internal/rerun"
	"github.com/skein/skein/internal/core/applier"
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

// ApplyMultiCluster makes every registered cluster hold s's objects for it, and no others of s's kinds and owner.
// It works on all clusters at once. No failure stops the rest: [multicluster.ErrorsByCluster] takes the error apart.
// A cluster that stalls is not waited for, and its error is [ErrPending].
//
// An object is written only if it, or the server's copy, has changed. Its status is written only with [OutputOpts].WriteStatus.
// An owner reference with no UID names another output for the same cluster, which is written first.
// An object that skv2 wrote for the same owner and cluster becomes skein's, so that a field that is left out goes.
//
// An output that is [Waiting], as for its namespace, is no error: it is written in the background when it can be. That takes
// a watcher's clusters or a call from input.Reconcile. With neither it is an error, so that the caller tries again.
func (s *Snapshot) ApplyMultiCluster(ctx context.Context, with *Applier, opts OutputOpts) (Report, error) {
	err := opts.validate()
	if with == nil || kind.IsNil(with.clusters) {
		err = errors.New("it needs an applier from NewApplier or NewLocalApplier")
	}
	if err != nil {
		return nil, s.fail(opts, err)
	}
	report, failures := with.apply(ctx, s, opts.withDefaults())
	return report, opts.handle(failures)
}

// ApplyLocalCluster is [Snapshot.ApplyMultiCluster] for an applier from [NewLocalApplier]. It always waits for its one cluster.
func (s *Snapshot) ApplyLocalCluster(ctx context.Context, with *Applier, opts OutputOpts) (Report, error) {
	if with != nil {
		if _, local := with.clusters.(fanout.Local); !local {
			return nil, s.fail(opts, errors.New("the applier is a fleet's; use NewLocalApplier, or ApplyMultiCluster"))
		}
	}
	return s.ApplyMultiCluster(ctx, with, opts)
}

func (s *Snapshot) fail(opts OutputOpts, cause error) error {
	return opts.handle(multierror.Append(nil, fmt.Errorf("applying output %q: %w", s.name, cause)))
}

func (a *Applier) apply(ctx context.Context, snap *Snapshot, opts OutputOpts) (Report, *multierror.Error) {
	log := logging.Chosen(ctx, logging.Unwrap(ctrllog.Log)).With(zap.String("output", snap.name))
	// The clusters are listed before the inputs are asked, so one that joins in between is skipped or counted as unread.
	registered := a.clusters.ListClusters()
	seen := stateOf(opts.Inputs)
	selected := func(name string) bool { return opts.Clusters == nil || opts.Clusters(name) }
	unknown := slices.DeleteFunc(slices.Clone(snap.clusters), func(name string) bool { return !selected(name) || slices.Contains(registered, name) })

	clusters := slices.DeleteFunc(slices.Concat(registered, snap.clusters), func(name string) bool { return !selected(name) })
	slices.Sort(clusters)

	var mu sync.Mutex
	report := Report{}
	failures := fanout.Clusters(ctx, slices.Compact(clusters), func(ctx context.Context, name string) []error {
		done := a.applyTo(ctx, &request{snap: snap, opts: opts, cluster: name, clusters: a.clusters, inputs: seen, unknown: unknown, log: log.With(zap.String("cluster", name))})
		if opts.Results {
			done.counts.results = snap.resultsOf(name, done)
		}
		mu.Lock()
		defer mu.Unlock()
		report[name] = done.counts
		return done.failures
	})
	a.scopes.dropUnused(registered)
	return report, failures
}

const forever = math.MaxInt64

// applyTo queues a pass on its cluster, and waits for it unless the cluster stalls.
func (a *Applier) applyTo(ctx context.Context, req *request) passResult {
	if clusters, ok := a.clusters.(cluster.HasFleet); ok && cluster.Of(clusters).Leaving(req.cluster) {
		return passResult{} // A ClusterLeaving hook may be taking the outputs back.
	}
	var err error
	if req.client, err = a.clusters.Cluster(req.cluster); err != nil {
		if req.cluster == multicluster.LocalCluster && errors.Is(err, multicluster.ErrClusterNotFound) {
			return req.snap.failUnnamed()
		}
		return passResult{failures: []error{err}}
	}
	state, release := a.scopes.acquire(scope{req.snap.owner.String(), req.cluster})
	defer release()
	req.state = state

	for _, group := range req.snap.groups {
		req.jobID += group.Kind.String() + "," // One owner may have several snapshots, each with its own kinds.
	}
	if req.reconciler = rerun.From(ctx); req.reconciler != nil {
		req.lifetime = req.reconciler.Context
	}
	job := applier.Job[passResult]{ID: req.jobID, Lifetime: ctx, PendingAfter: req.opts.PendingAfter, Run: (&pass{request: req}).run}
	switch clusters := a.clusters.(type) {
	case fanout.Local:
		job.PendingAfter = forever // There is no other cluster to delay.
	case cluster.HasFleet:
		if connection := cluster.Of(clusters).Connection(req.cluster); connection != nil {
			job.Lifetime, req.lifetime, req.manager = connection.Context, connection.Context, connection.Manager
		}
	}
	done, err := state.queue.Do(ctx, job)
	if errors.Is(err, ErrPending) {
		state.notePending(req.inputs)
	}
	if err != nil {
		done.failures = append(done.failures, err)
	}
	return done
}

var errUnnamed = fmt.Errorf("an output names no cluster, and the hub is not a member; name one with ezkube.SetClusterName, after any assignment to its Annotations: %w", multicluster.ErrClusterNotFound)

// failUnnamed names each output for a hub that is not a member.
func (s *Snapshot) failUnnamed() passResult {
	done := passResult{results: map[resultKey]Result{}}
	for _, group := range s.groups {
		for e := range group.Set.In(multicluster.LocalCluster) {
			done.failures = append(done.failures, &objectError{verb: applying, kind: group.Kind, obj: e.Object, err: errUnnamed})
			done.results[resultKeyOf(e.Object)] = Result{e.Object, Failed, errUnnamed}
		}
	}
	if len(done.failures) == 0 { // AddCluster has named it.
		done.failures = []error{errUnnamed}
	}
	return done
}
