package output

import (
	"context"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
)

func (s *shelf) prune(ctx context.Context) []error {
	unwanted, err := s.unwanted()
	if err != nil {
		return []error{err}
	}
	var doomed []client.Object
	for _, key := range sortedKeys(unwanted) {
		if s.records[key] == nil {
			s.records[key] = &record{}
		}
		if s.complete || s.records[key].accounted {
			doomed = append(doomed, unwanted[key])
		} else {
			s.count(&s.counts.Held)
		}
	}
	return fanout.Each(ctx, doomed, s.opts.Workers, func(obj client.Object) error { return s.failure(pruning, obj, s.pruneOne(ctx, obj)) })
}

// unwanted returns the objects to prune, and forgets those that are done with.
func (s *shelf) unwanted() (map[client.ObjectKey]client.Object, error) {
	unwanted := map[client.ObjectKey]client.Object{}
	for key, obj := range s.existing {
		if r := s.records[key]; s.wanted[key] == nil && s.wrote(obj) && obj.GetDeletionTimestamp() == nil && (r == nil || !r.buried(obj)) {
			unwanted[key] = obj
		}
	}
	for key, r := range s.records {
		switch {
		case s.wanted[key] != nil || s.existing[key] != nil:
		case r.pruned || r.uid == "":
			delete(s.records, key)
		default:
			// The cache may not have it yet.
			obj, err := s.form.New()
			if err != nil {
				return nil, err
			}
			obj.SetNamespace(key.Namespace)
			obj.SetName(key.Name)
			obj.SetUID(r.uid)
			obj.SetResourceVersion(r.version)
			unwanted[key] = obj
		}
	}
	return unwanted, nil
}

// wrote reports whether obj was written for this cluster. Labels alone do not show that:
// Kubernetes copies a Service's to its EndpointSlices.
func (s *shelf) wrote(obj client.Object) bool {
	if cluster, ok := obj.GetLabels()[ClusterLabel]; ok {
		return cluster == s.cluster && obj.GetAnnotations()[FieldsAnnotation] != ""
	}
	return s.writtenBySKV2(obj)
}

// pruneOne deletes obj only in the state in which it was judged, since it may have changed hands since.
func (s *shelf) pruneOne(ctx context.Context, obj client.Object) error {
	key := client.ObjectKeyFromObject(obj)
	r := s.records[key]
	if !r.knows(obj) {
		r.uid, r.version = obj.GetUID(), obj.GetResourceVersion()
	}
	r.touched, r.wanted = true, digest{}
	err := s.client.Delete(ctx, obj, client.Preconditions{UID: new(r.uid), ResourceVersion: new(r.version)}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	switch {
	case err == nil:
		s.count(&s.counts.Pruned)
		s.log.Debug("Pruned", zap.Stringer("kind", s.kind), zap.Stringer("object", key))
	case apierrors.IsConflict(err) && s.existing[key] == nil:
		// If it is still the owner's, the retry finds it in the cache.
		r.uid = ""
		return err
	case !apierrors.IsNotFound(err):
		return err
	}
	r.pruned = true
	return nil
}
