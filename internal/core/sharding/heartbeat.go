package sharding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// Fractions of the lease time. What is left after the renew deadline is for hooks to return, and writes to land.
func (r *Replica) renewDeadline() time.Duration { return r.Duration * 2 / 3 }
func (r *Replica) renewInterval() time.Duration { return r.Duration / 5 }
func (r *Replica) renewTimeout() time.Duration  { return r.Duration / 3 }
func (r *Replica) retryInterval() time.Duration { return r.Duration / 20 }

// Run renews the replica's Lease until ctx ends. Call it once Observe has had the first list.
func (r *Replica) Run(ctx context.Context) {
	for created := ""; ctx.Err() == nil; {
		r.mu.Lock()
		id, leaving := r.id, r.leaving
		r.mu.Unlock()

		if leaving && created != id {
			return // A new Lease would only draw clusters away from the others.
		}

		sent := time.Now()
		var err error
		if created == id {
			err = r.renewLease(ctx, id, leaving)
		} else if err = r.create(ctx, id); err == nil || apierrors.IsAlreadyExists(err) {
			created = id
		}

		pause := r.retryInterval()
		switch {
		case ctx.Err() != nil:
		case err == nil:
			r.renewed(ctx, sent)
			pause = r.renewInterval()
		case created == id && isLost(err):
			r.lost(ctx)
		default:
			r.failed(ctx, err)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			r.Reconnect()
		}
		workqueue.Pause(ctx, pause, r.renew)
	}
}

func (r *Replica) create(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, r.renewTimeout())
	defer cancel()
	own := r.withHolder(r.newLease(r.replicaLeaseName(id)), id)
	own.Spec.RenewTime = own.Spec.AcquireTime
	_, err := r.Leases.Create(ctx, own, metav1.CreateOptions{})
	return err
}

func (r *Replica) renewLease(ctx context.Context, id string, leaving bool) error {
	edits := []edit{{Op: "add", Path: "/spec/renewTime", Value: metav1.NowMicro()}}
	if leaving {
		edits = append(edits, edit{Op: "add", Path: "/metadata/annotations", Value: map[string]string{leavingAnnotation: "true"}})
	}
	return r.editOwn(ctx, id, edits...)
}

// edit is an operation of a JSON patch.
type edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

const holderPath = "/spec/holderIdentity"

// editOwn edits the replica's Lease if it still names the replica. Unlike an update, it needs no answer to the one before.
func (r *Replica) editOwn(ctx context.Context, id string, edits ...edit) error {
	patch, err := json.Marshal(append([]edit{{Op: "test", Path: holderPath, Value: r.holder(id)}}, edits...))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.renewTimeout())
	defer cancel()
	_, err = r.Leases.Patch(ctx, r.replicaLeaseName(id), types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

// isLost reports whether editOwn found the Lease gone or emptied.
func isLost(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsInvalid(err) }

func (r *Replica) renewed(ctx context.Context, sent time.Time) {
	r.mu.Lock()
	recovered := r.failure != nil
	r.failure = nil
	r.mu.Unlock()
	if recovered {
		r.Refresh()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leaseCtx.Extend(sent.Add(r.renewDeadline())) {
		return
	}
	r.leaseCtx = leasectx.New(ctx, sent.Add(r.renewDeadline()), r.Expired)
	logging.From(ctx).Info("This replica holds its Lease", zap.String("lease", r.replicaLeaseName(r.id)))
	r.leaseChangedLocked()
	context.AfterFunc(r.leaseCtx.Context, func() {
		if ctx.Err() == nil {
			logging.From(ctx).Warn("This replica's Lease has lapsed; its clusters are stopped")
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.leaseChangedLocked()
	})
}

func (r *Replica) leaseChangedLocked() {
	r.Series.SetHeld(r.leaseCtx.Valid())
	r.enqueueAllLocked()
	for id := range r.peers {
		r.peerSteps.Add(id)
	}
}

func (r *Replica) lost(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	logging.From(ctx).Warn("This replica's Lease was taken away; it joins again with a new one", zap.String("lease", r.replicaLeaseName(r.id)))
	r.leaseCtx.End()
	r.id = newID()
	r.leaseChangedLocked()
}

func (r *Replica) failed(ctx context.Context, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		logging.From(ctx).Error("Cannot renew this replica's Lease", zap.Error(err))
	}
	r.failure = err
}

// Release frees all the clusters that still name the replica. Call it last: when
// the context given to New has ended, Run has returned, and the workload has stopped.
func (r *Replica) Release(ctx context.Context) error {
	<-r.clusterSteps.Idle()
	<-r.peerSteps.Idle()
	r.mu.Lock()
	id, began := r.id, r.leaseCtx != nil
	for _, c := range r.clusters {
		r.countLocked(c, "")
	}
	r.mu.Unlock()
	if err := r.editOwn(ctx, id, edit{Op: "remove", Path: holderPath}); began && err != nil && !isLost(err) {
		return fmt.Errorf("giving up Lease %s: %w", r.replicaLeaseName(id), err)
	}
	return nil
}
