package sharding

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// write changes a cluster's Lease, provided that it is still as v has it.
func (r *Replica) write(name string, v view, what action) error {
	ctx := v.leaseCtx.Context
	if err := r.requests.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.requests.Release(1)
	// A write that fails may have landed all the same.
	r.mu.Lock()
	if c := r.clusters[name]; c != nil {
		c.held = false
	}
	r.mu.Unlock()

	var written *lease
	var err error
	switch {
	case what == discard:
		err = r.Leases.Delete(ctx, v.lease.Name, unchanged(v.lease))
	case what == release:
		written, err = r.Leases.Update(ctx, withoutHolder(v.lease), metav1.UpdateOptions{})
	case v.lease == nil:
		written, err = r.Leases.Create(ctx, r.withHolder(r.newLease(r.clusterLeaseName(name)), v.id), metav1.CreateOptions{})
	default:
		written, err = r.Leases.Update(ctx, r.withHolder(v.lease, v.id), metav1.UpdateOptions{})
	}
	if isStale(err) {
		// A watch that is behind must hold nobody up.
		if changed, readErr := r.read(ctx, name, v.lease); changed || readErr != nil {
			return readErr
		}
	}
	if err != nil {
		return err
	}
	if what == acquire {
		r.Series.Acquisitions.Inc()
	}
	r.editCluster(name, func(c *clusterState) {
		c.learn(v.lease, written)
		c.held = what == acquire
	})
	return nil
}

// verify settles a disagreement between the watch and what the replica has written or read.
func (r *Replica) verify(name string, v view) error {
	if err := r.requests.Acquire(v.leaseCtx, 1); err != nil {
		return err
	}
	defer r.requests.Release(1)
	// This comes first, so that a disagreement which arises during the read gets another.
	r.setUnsure(name, false)
	if _, err := r.read(v.leaseCtx, name, v.lease); err != nil {
		r.setUnsure(name, true)
		return err
	}
	r.Enqueue(name)
	return nil
}

func (r *Replica) setUnsure(name string, unsure bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.clusters[name]; c != nil {
		c.unsure = unsure
	}
}

// read gets a cluster's Lease from the hub, and reports whether it differs from known.
func (r *Replica) read(ctx context.Context, name string, known *lease) (changed bool, err error) {
	current, err := r.Leases.Get(ctx, r.clusterLeaseName(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		current = nil
	} else if err != nil {
		return false, err
	}
	if sameLease(current, known) {
		return false, nil
	}
	r.editCluster(name, func(c *clusterState) { c.learn(known, current) })
	return true, nil
}
