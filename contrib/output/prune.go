package output

import (
	"context"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/applier"
)

func (p *pass) prune(ctx context.Context) {
	for _, s := range p.kinds {
		// An object that has not been tried may be the successor of one that would be pruned.
		if s.hasUntried {
			continue
		}
		var err error
		if s.unwanted, err = s.findUnwanted(); err != nil {
			p.failures = append(p.failures, err)
		}
		for key := range s.unwanted {
			// An output with no cluster, or an unknown one, may be meant for this one.
			if s.inputs.mayBeIncomplete(s.records.of(key).sources) || s.allUnnamed || s.forUnknown.Has(key) {
				s.hold(key)
			}
		}
	}
	p.holdOwners()
	for _, s := range slices.Backward(p.kinds) {
		if !p.mustStop(ctx) {
			p.failures = append(p.failures, s.each(ctx, pruning, s.unwanted, s.pruneOne)...)
		}
	}
}

func (s *kindPass) hold(key client.ObjectKey) {
	s.counts.Held++
	delete(s.unwanted, key)
}

// findUnwanted returns the objects that are no longer desired, and forgets those that are done with.
func (s *kindPass) findUnwanted() (objects, error) {
	unwanted := objects{}
	for key, obj := range s.cached {
		if r := s.records[key]; s.desired[key] == nil && s.wrote(obj) && obj.GetDeletionTimestamp() == nil && (r == nil || !r.JustDeleted(obj)) {
			unwanted[key] = obj
		}
	}
	for key, r := range s.records {
		switch uid, version := r.Last(); {
		case s.desired[key] != nil || s.cached[key] != nil:
		case uid == "":
			delete(s.records, key)
		default:
			// The cache may not have it yet.
			obj, err := s.resolved.New()
			if err != nil {
				return nil, err
			}
			obj.SetNamespace(key.Namespace)
			obj.SetName(key.Name)
			obj.SetUID(uid)
			obj.SetResourceVersion(version)
			unwanted[key] = obj
		}
	}
	return unwanted, nil
}

// wrote reports whether obj was written for this cluster. Labels alone do not show that, since
// controllers copy them, as Kubernetes does a Service's to its EndpointSlices.
func (s *kindPass) wrote(obj metav1.Object) bool {
	if applier.LabelsCopied(labels.Set(obj.GetLabels())) {
		return false
	}
	if cluster, ok := obj.GetLabels()[ClusterLabel]; ok {
		return cluster == s.cluster && obj.GetAnnotations()[applier.FieldsAnnotation] != ""
	}
	return s.skv2Label().On(obj)
}

func (s *kindPass) pruneOne(ctx context.Context, w applier.Writer, obj client.Object, r *record) error {
	key := client.ObjectKeyFromObject(obj)
	deleted, err := w.Delete(ctx, &r.Record, obj)
	if deleted {
		s.mu.Lock()
		s.counts.Pruned++
		s.mu.Unlock()
		s.log.Debug("Pruned", zap.Stringer("kind", s.kind), zap.Stringer("object", key))
	}
	if apierrors.IsConflict(err) && s.cached[key] == nil {
		r.Record = applier.Record{} // If it is still the owner's, the retry finds it in the cache.
	}
	return err
}
