// Package fanout spreads writes over clusters, so that none waits for another.
package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// DefaultWorkers is how many requests one cluster is sent at once.
const DefaultWorkers = 8

// ErrUntried is among the failures of Each if it did not get to every item.
var ErrUntried = errors.New("left for the next time")

// Clusters runs work on all clusters at once. The result lists a *multicluster.ClusterError for each failure, in the order of clusters.
func Clusters(ctx context.Context, clusters []string, work func(ctx context.Context, cluster string) []error) *multierror.Error {
	failures := make([][]error, len(clusters))
	var running sync.WaitGroup
	for n, cluster := range clusters {
		running.Go(func() {
			if err := goroutine.RecoverFunc(func() { failures[n] = work(ctx, cluster) }); err != nil {
				failures[n] = []error{err}
			}
		})
	}
	running.Wait()

	var all *multierror.Error
	for n, cluster := range clusters {
		for _, err := range failures[n] {
			all = multierror.Append(all, &multicluster.ClusterError{Cluster: cluster, Err: err})
		}
	}
	if all != nil {
		all.ErrorFormat = abridge
	}
	return all
}

// abridge keeps a log line short when every object of a cluster fails.
func abridge(failures []error) string {
	const shown = 10
	text := multierror.ListFormatFunc(failures[:min(len(failures), shown)])
	if len(failures) > shown {
		text += fmt.Sprintf("and %d more", len(failures)-shown)
	}
	return text
}

// Each runs work on items of one cluster, some at a time, and returns the failures in order.
// It starts no more once one is Fatal, and then there is always a failure to show for it.
func Each[T any](ctx context.Context, items []T, workers int, work func(T) error) []error {
	failures := make([]error, len(items))
	running, live := errgroup.WithContext(ctx)
	running.SetLimit(workers)
	for n, item := range items {
		if live.Err() != nil {
			failures[n] = fmt.Errorf("%d more objects were %w: %w", len(items)-n, ErrUntried, context.Cause(live))
			break
		}
		running.Go(func() error {
			if failures[n] = goroutine.Recover(func() error { return work(item) }); Fatal(failures[n]) {
				return multicluster.ErrClusterNotConnected
			}
			return nil
		})
	}
	_ = running.Wait() // Its error is among the failures.
	return slices.DeleteFunc(failures, func(err error) bool { return err == nil })
}

// Fatal reports whether err says that further requests to the cluster would fail too.
func Fatal(err error) bool { return errors.Is(err, multicluster.ErrClusterNotConnected) }
