package output

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/multicluster"
)

func (s *kindPass) write(ctx context.Context) []error {
	changed := objects{}
	for key, desired := range s.desired {
		r := s.records.of(key)
		r.basis = s.rebase(r.basis)
		// An object that cannot be encoded fails again in writeOne, which reports it.
		if same, err := s.unchanged(r, desired, s.cached[key]); err == nil && same {
			s.count(&s.counts.Unchanged)
		} else {
			changed[key] = desired
		}
	}
	return s.each(ctx, applying, changed, s.writeOne)
}

var (
	errTerminating = errors.New("it is being deleted, and will be made again once it is gone")
	errUncached    = errors.New("the server has it and the cache does not, so it could not be pruned after a restart; widen the cache's scope to the outputs")
)

func (s *kindPass) writeOne(ctx context.Context, desired client.Object, r *record) (err error) {
	existing := s.cached[client.ObjectKeyFromObject(desired)]
	if existing == nil || r.isPruned(existing) {
		// A cache that lags, or that a scope has narrowed, does not show that the name is free.
		if existing, err = s.live(ctx, desired, r); err != nil {
			return err
		}
		if same, err := s.unchanged(r, desired, existing); err == nil && same {
			return errUncached
		}
	}
	if err = s.writeOver(ctx, desired, existing, r); !apierrors.IsConflict(err) {
		return err
	}
	// Someone has made, deleted or replaced the object since it was read.
	if existing, err = s.live(ctx, desired, r); err != nil {
		return err
	}
	return s.writeOver(ctx, desired, existing, r)
}

// live returns the server's object of desired's name, or nil.
func (s *kindPass) live(ctx context.Context, desired client.Object, r *record) (client.Object, error) {
	existing, err := content.Live(ctx, s.client, desired)
	if err != nil || r.isPruned(existing) {
		return nil, client.IgnoreNotFound(err)
	}
	return existing, nil
}

func (s *kindPass) writeOver(ctx context.Context, desired, existing client.Object, r *record) error {
	if existing != nil {
		if err := s.mayReplace(existing, r); err != nil {
			return err
		}
	}

	manifest, err := manifestOf(desired, s.form.GVK, s.cluster)
	if err != nil {
		return err
	}
	r.state = unsure
	stored, err := s.applyOver(ctx, manifest, existing)
	if err != nil {
		return err
	}
	if stored.GetDeletionTimestamp() != nil {
		return errTerminating
	}
	if existing == nil {
		r.created, r.basis = time.Now(), s.coverage
	}
	s.count(&s.counts.Written)
	s.log.Debug("Applied", zap.Stringer("kind", s.kind), zap.Stringer("object", client.ObjectKeyFromObject(desired)))
	return r.remember(desired, manifest, stored)
}

func (s *kindPass) mayReplace(existing client.Object, r *record) error {
	switch cluster, labelled := existing.GetLabels()[ClusterLabel]; {
	case existing.GetDeletionTimestamp() != nil:
		return errTerminating
	case r.knows(existing):
		return nil // The cache is behind this applier's own write.
	case !s.opts.Overwrite && !s.matchesOwner(existing):
		return ErrNotOwned
	case r.uid == existing.GetUID() && labelled && cluster != s.cluster && !s.hasLeft(cluster):
		// Taking it back would never end.
		return fmt.Errorf("it is also an output for %s, which is the same server", transport.Describe(cluster))
	default:
		return nil
	}
}

// hasLeft reports whether other is known to be no member. Between the hub and a member, one applier cannot tell.
func (s *kindPass) hasLeft(other string) bool {
	_, err := s.clusters.Cluster(other)
	return other != multicluster.LocalCluster && s.cluster != multicluster.LocalCluster && errors.Is(err, multicluster.ErrClusterNotFound)
}

func (r *record) remember(desired client.Object, manifest, stored *unstructured.Unstructured) error {
	r.uid, r.version = stored.GetUID(), stored.GetResourceVersion()
	// The cache holds the Go type, which may know fewer fields than the server or write them another way.
	typed, err := content.As(desired, stored.Object)
	if err != nil {
		return err
	}
	fields, err := content.Of(typed)
	if err != nil {
		return err
	}
	var errs [3]error
	r.body, errs[0] = content.DigestOf(content.Body(fields))
	r.manifest, errs[1] = content.DigestOf(manifest.Object)
	r.output, errs[2] = content.DigestOf(desired)
	if err = errors.Join(errs[:]...); err == nil {
		r.state = applied
	}
	return err
}
