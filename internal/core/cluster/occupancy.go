package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
)

// occupancy tracks the work that is left on each cluster name, which a replica must know before it hands one over.
type occupancy struct {
	mu        sync.Mutex
	occupants map[string]int
	kept      map[string]bool
}

// Occupy notes work on a cluster, until leave is called.
func (f *Fleet) Occupy(cluster string) (leave func()) {
	o := &f.occupancy
	o.mu.Lock()
	defer o.mu.Unlock()
	o.occupants[cluster]++
	return func() {
		o.mu.Lock()
		o.occupants[cluster]--
		vacant := o.occupants[cluster] == 0
		if vacant {
			delete(o.occupants, cluster)
		}
		o.mu.Unlock()
		if vacant && f.Sharing != nil {
			f.Sharing.Vacated(cluster)
		}
	}
}

// Vacant reports whether no work on a cluster is left.
func (f *Fleet) Vacant(cluster string) bool {
	f.occupancy.mu.Lock()
	defer f.occupancy.mu.Unlock()
	return f.occupancy.occupants[cluster] == 0
}

// Keep says whether a cluster's tenants stay while it is not a member, and with them all that they have seen.
func (f *Fleet) Keep(cluster string, keep bool) {
	o := &f.occupancy
	o.mu.Lock()
	dropped := o.kept[cluster] && !keep
	if keep {
		o.kept[cluster] = true
	} else {
		delete(o.kept, cluster)
	}
	o.mu.Unlock()
	if dropped {
		f.notify(cluster)
	}
}

func (f *Fleet) kept(cluster string) bool {
	f.occupancy.mu.Lock()
	defer f.occupancy.mu.Unlock()
	return f.occupancy.kept[cluster]
}

// TellRemoved tells every subscriber of the removal of a vacant cluster, within the term that ctx is part of.
func (f *Fleet) TellRemoved(ctx context.Context, cluster string) error {
	f.mu.RLock()
	subscribers := slices.Collect(maps.Values(f.subscribers))
	f.mu.RUnlock()
	told := true
	for _, s := range subscribers {
		told = s.tellRemoved(ctx, cluster) && told
	}
	if !told {
		return errors.New("a subscriber has not cleaned up")
	}
	return errors.Join(context.Cause(ctx), f.Err())
}
