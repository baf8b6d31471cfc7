package output

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/content"
)

// write compares every wanted object before it writes any, so that the cluster's time goes to those that need it.
func (s *shelf) write(ctx context.Context) (failures []error) {
	var changed []client.ObjectKey
	for _, key := range sortedKeys(s.wanted) {
		if s.records[key] == nil {
			s.records[key] = &record{}
		}
		r := s.records[key]
		r.accounted = r.accounted || s.complete
		switch same, err := s.unchanged(r, s.wanted[key], s.existing[key]); {
		case err != nil:
			failures = append(failures, s.failure(applying, s.wanted[key], err))
		case same:
			s.count(&s.counts.Unchanged)
		default:
			changed = append(changed, key)
		}
	}
	return append(failures, fanout.Each(ctx, changed, s.opts.Workers, func(key client.ObjectKey) error {
		return s.failure(applying, s.wanted[key], s.writeOne(ctx, key))
	})...)
}

func sortedKeys[V any](byKey map[client.ObjectKey]V) []client.ObjectKey {
	return slices.SortedFunc(maps.Keys(byKey), func(a, b client.ObjectKey) int {
		if a.Namespace != b.Namespace {
			return strings.Compare(a.Namespace, b.Namespace)
		}
		return strings.Compare(a.Name, b.Name)
	})
}

// unchanged reports whether applying wanted would leave existing, which may be nil, as it is.
func (s *shelf) unchanged(r *record, wanted, existing client.Object) (bool, error) {
	if existing == nil || r.pruned || existing.GetDeletionTimestamp() != nil {
		return false, nil
	}
	sum, err := digestOf(wanted)
	if err != nil || r.touched && (r.wanted != sum || r.uid != existing.GetUID()) {
		return false, err
	}
	if r.touched && r.knows(existing) {
		return true, nil
	}

	manifest, err := manifestOf(wanted, s.form.GVK, s.cluster)
	if err != nil {
		return false, err
	}
	stored, err := content.Unstructured(existing, s.form.GVK)
	if err != nil {
		return false, err
	}
	body, err := digestOf(content.Body(stored.Object))
	if err != nil {
		return false, err
	}
	same := coversMetadata(stored, manifest)
	if r.touched {
		// This holds whatever the server and its webhooks made of the manifest.
		same = same && body == r.body
	} else {
		same = same && covers(content.Body(stored.Object), content.Body(manifest.Object))
	}
	if same {
		r.touched, r.wanted, r.uid, r.version, r.body = true, sum, existing.GetUID(), existing.GetResourceVersion(), body
	}
	return same, nil
}

var errTerminating = errors.New("it is being deleted, and will be made again once it is gone")

func (s *shelf) writeOne(ctx context.Context, key client.ObjectKey) (err error) {
	r, wanted, existing := s.records[key], s.wanted[key], s.existing[key]
	if existing == nil {
		if existing, err = s.get(ctx, key); err != nil {
			return err
		}
	}
	switch {
	case existing == nil || r.buried(existing):
		existing = nil
	case existing.GetDeletionTimestamp() != nil:
		return errTerminating
	case !s.opts.Overwrite && !s.matchesOwner(existing) && !s.writtenBySKV2(existing) && r.uid != existing.GetUID():
		return ErrNotOwned
	}

	r.touched, r.wanted, r.pruned = true, digest{}, false
	manifest, err := manifestOf(wanted, s.form.GVK, s.cluster)
	if err != nil {
		return err
	}
	stored, err := s.applyOver(ctx, manifest, existing)
	if err != nil {
		return err
	}
	if existing == nil {
		r.created, r.accounted = time.Now(), true
	}
	if stored.GetDeletionTimestamp() != nil {
		return errTerminating
	}
	s.count(&s.counts.Written)
	s.log.Debug("Applied", zap.Stringer("kind", s.kind), zap.Stringer("object", key))
	return r.remember(wanted, stored)
}

func (s *shelf) matchesOwner(obj client.Object) bool {
	return s.snap.owner.Matches(labels.Set(obj.GetLabels()))
}

// apply returns the server's copy afterwards.
func (s *shelf) apply(ctx context.Context, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored := manifest.DeepCopy()
	return stored, s.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner(s.opts.FieldManager), client.ForceOwnership)
}

func (r *record) remember(wanted client.Object, stored *unstructured.Unstructured) error {
	r.uid, r.version = stored.GetUID(), stored.GetResourceVersion()
	// The cache holds the Go type, which may know fewer fields than the server or write them another way.
	typed, err := content.As(wanted, stored.Object)
	if err != nil {
		return err
	}
	fields, err := content.Of(typed)
	if err != nil {
		return err
	}
	if r.body, err = digestOf(content.Body(fields)); err != nil {
		return err
	}
	r.wanted, err = digestOf(wanted)
	return err
}
