package cluster

import (
	"context"
	"errors"
)

// beginWork counts work on a cluster until done is called. A replica hands a cluster over only when none is left.
func (f *Fleet) beginWork(cluster string) (done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.work[cluster]++
	return func() {
		f.mu.Lock()
		f.work[cluster]--
		idle := f.work[cluster] == 0
		if idle {
			delete(f.work, cluster)
		}
		f.mu.Unlock()
		if idle && f.Sharding != nil {
			f.Sharding.BecameIdle(cluster)
		}
	}
}

// Idle reports whether no work on a cluster is left.
func (f *Fleet) Idle(cluster string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.work[cluster] == 0
}

// Retain says whether a cluster's subscribers are kept while it is not a member, with all the objects that they know.
func (f *Fleet) Retain(cluster string, retain bool) {
	f.mu.Lock()
	dropped := f.retained.Has(cluster) && !retain
	if retain {
		f.retained.Insert(cluster)
	} else {
		f.retained.Delete(cluster)
	}
	f.mu.Unlock()
	if dropped {
		f.notify(cluster)
	}
}

func (f *Fleet) retains(cluster string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.retained.Has(cluster)
}

// ReportRemoval tells every subscription that an idle cluster was removed. It fails if ctx's Lease expires first.
func (f *Fleet) ReportRemoval(ctx context.Context, cluster string) error {
	done := true
	for _, s := range f.allSubscriptions() {
		done = s.reportRemoval(ctx, cluster) && done
	}
	if !done {
		return errors.New("a subscriber has not cleaned up")
	}
	return errors.Join(context.Cause(ctx), f.Err())
}
