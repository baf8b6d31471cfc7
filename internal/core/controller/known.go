package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/util/logging"
)

// sweep reports which of the objects that Config.Known names have gone, once for each connection.
//
// It is queued under the empty key, which no object has. So it is limited, retried and shown like any hook.
type sweep struct {
	registration *registration
	asked        bool
	undecided    []client.ObjectKey
}

func (w *sweep) run(ctx context.Context) error {
	s := w.registration.source
	if !w.asked {
		keys, err := s.config.Known(ctx, s.cluster)
		if err != nil {
			return fmt.Errorf("Known: %w", err) //nolint:staticcheck // It is the hook's name.
		}
		w.asked, w.undecided = true, keys
	}
	var failure error
	w.undecided = slices.DeleteFunc(w.undecided, func(key client.ObjectKey) bool {
		gone, err := w.isGone(ctx, key)
		if gone {
			s.reportGone(w.registration.run.Context, key)
		}
		failure = cmp.Or(failure, err)
		return err == nil
	})
	if failure != nil {
		return fmt.Errorf("cannot tell yet whether %d of the objects that Known names are gone: %w", len(w.undecided), failure)
	}
	w.undecided = nil
	return nil
}

// isGone is false for an object in a namespace that is not cached, since a mistyped namespace must delete nothing.
func (w *sweep) isGone(ctx context.Context, key client.ObjectKey) (bool, error) {
	reg := w.registration
	if key.Name == "" || reg.source.has(key) {
		return false, nil
	}
	if reg.informer != nil {
		// A read would wait for a namespace that is refused, for each of its objects.
		if err := reg.informer.CheckNamespace(key.Namespace); errors.Is(err, cache.ErrNamespaceNotCached) {
			logging.From(ctx).Debug("Known names an object outside the cache's namespaces", zap.Stringer("object", key))
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	obj, err := reg.source.config.Kind.New()
	if err != nil {
		return false, err
	}
	// The cache also knows of this process's writes whose events have not come, and of objects that do not decode.
	err = reg.run.Connection.Manager.GetCache().Get(ctx, key, obj)
	if apierrors.IsNotFound(err) && reg.run.Connection.Contested() {
		return false, errors.New("a provider that comes first has not synced, and may give the cluster's name to another server")
	}
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

func (s *source) has(key client.ObjectKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known.Get(key).Stored != nil
}

// reportGone passes on a deletion, unless the object has been created since it was found missing.
func (s *source) reportGone(ctx context.Context, key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil && s.known.Get(key).Stored == nil {
		s.observe(Change{Type: Delete, Object: &object.Stored{Key: key}, Passed: true, inferred: true})
	}
}
