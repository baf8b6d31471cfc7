package sharding

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// write changes a cluster's Lease, provided that it is still as v has it.
func (r *Replica) write(name string, v view, what action) error {
	ctx := v.leaseCtx.Context
	select {
	case r.writers <- struct{}{}:
		defer func() { <-r.writers }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A write that fails may have landed all the same.
	r.mu.Lock()
	if c := r.clusters[name]; c != nil {
		c.held = false
	}
	r.mu.Unlock()

	written := v.lease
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
		return r.reread(ctx, name, v.lease, err)
	}
	if err != nil {
		return err
	}
	if what == acquire {
		r.Series.Acquisitions.Inc()
	}
	r.editCluster(name, func(c *clusterState) {
		c.learn(written, what == discard)
		c.held = what == acquire
	})
	return nil
}

// reread follows a refused write, so that a watch that is behind holds nobody up. It returns the refusal if it learns nothing.
func (r *Replica) reread(ctx context.Context, name string, known *lease, refusal error) error {
	current, err := r.Leases.Get(ctx, r.clusterLeaseName(name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && known == nil:
		return refusal
	case apierrors.IsNotFound(err):
		current = nil
	case err != nil:
		return err
	}
	r.editCluster(name, func(c *clusterState) {
		if c.lease == known {
			c.lease = current
		}
	})
	return nil
}
