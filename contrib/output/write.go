package output

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/multicluster"
)

var errUncached = errors.New("the server has it and the cache does not, so it could not be pruned after a restart; widen the cache's scope to the outputs")

func (s *kindPass) write(ctx context.Context) []error {
	changed := objects{}
	for key, desired := range s.desired {
		s.progress()
		r, cached := s.records.of(key), s.cached[key]
		r.sources = s.updateSources(r.sources)
		if cached != nil && r.UpToDate(cached) {
			// An object that cannot be encoded fails again in writeOne, which reports it.
			if output, err := content.DigestOf(desired); err == nil && output == r.output {
				s.count(&s.counts.Unchanged)
				continue
			}
		}
		changed[key] = desired
	}
	return s.each(ctx, applying, changed, s.writeOne)
}

func (s *kindPass) writeOne(ctx context.Context, w applier.Writer, desired client.Object, r *record) error {
	manifest, err := manifestOf(desired, s.resolved.GVK, s.cluster)
	if err == nil {
		err = r.setDesired(desired, manifest)
	}
	key := client.ObjectKeyFromObject(desired)
	req := applier.Request{
		Ref: applier.Ref{GVK: s.resolved.GVK, Key: key}, Predecessor: s.skv2Label(),
		Manifest: func(existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return manifest, s.mayReplace(existing, r)
		},
	}
	if err == nil && s.cached[key] != nil {
		req.Cached, err = content.Unstructured(s.cached[key], s.resolved.GVK)
	}
	if err != nil {
		return err
	}
	// The cache holds the Go type, which may know fewer fields than the server or write them another way.
	w.AsCached = func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		typed, err := content.As(desired, stored.Object)
		if err != nil {
			return nil, err
		}
		return content.Unstructured(typed, s.resolved.GVK)
	}

	result, err := w.Apply(ctx, &r.Record, req)
	switch {
	case err != nil:
		return err
	case result.Written:
		s.count(&s.counts.Written)
		s.log.Debug("Applied", zap.Stringer("kind", s.kind), zap.Stringer("object", key))
	case req.Cached == nil:
		return errUncached
	default:
		s.count(&s.counts.Unchanged)
	}
	if result.Created {
		r.created, r.sources = time.Now(), s.inputs
	}
	return nil
}

func (r *record) setDesired(desired client.Object, manifest *unstructured.Unstructured) error {
	output, errOutput := content.DigestOf(desired)
	sum, errManifest := content.DigestOf(manifest.Object)
	if err := errors.Join(errOutput, errManifest); err != nil {
		return err
	}
	if r.manifest != sum && r.manifest != (content.Digest{}) {
		r.Invalidate()
	}
	r.output, r.manifest = output, sum
	return nil
}

// mayReplace takes nil for a name that is free.
func (s *kindPass) mayReplace(existing *unstructured.Unstructured, r *record) error {
	if existing == nil || existing.GetDeletionTimestamp() != nil || r.HasSeen(existing) {
		return nil
	}
	uid, _ := r.Last()
	switch cluster, labelled := existing.GetLabels()[ClusterLabel]; {
	case !s.opts.Overwrite && !s.matchesOwner(existing):
		return ErrNotOwned
	case uid == existing.GetUID() && labelled && cluster != s.cluster && !s.hasLeft(cluster):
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

// skv2Label is what skv2 has in place of ClusterLabel.
func (s *kindPass) skv2Label() applier.Label {
	return applier.Label{Key: "cluster.multicluster.solo.io", Value: s.cluster}
}
