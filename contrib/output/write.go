package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/multicluster"
)

var errUncached = errors.New("the server has it and the cache does not, so it could not be pruned after a restart; widen the cache's scope to the outputs")

// writeIndependent writes the outputs that no other output owns, and sets the rest aside.
func (s *kindPass) writeIndependent(ctx context.Context) {
	for key, desired := range s.desired {
		r := s.records.of(key)
		r.sources, r.uid = s.updateSources(r.sources), s.ownUID(s.cached[key])
		if len(applier.OwnersOf(desired)) > 0 {
			s.dependents[key] = desired
		}
	}
	todo := s.desired
	if len(s.dependents) > 0 {
		todo = maps.Clone(todo)
		maps.DeleteFunc(todo, func(key client.ObjectKey, _ client.Object) bool { return s.dependents[key] != nil })
	}
	s.write(ctx, todo)
}

func (s *kindPass) write(ctx context.Context, todo objects) {
	changed := objects{}
	for key, desired := range todo {
		s.progress()
		if r, cached := s.records[key], s.cached[key]; cached != nil && r.UpToDate(cached) {
			// Whatever is wrong with the object fails again in writeOne, which reports it.
			if _, digest, err := s.outputOf(desired); err == nil && digest == r.output {
				s.report(Result{Object: desired, State: Unchanged})
				continue
			}
		}
		changed[key] = desired
	}
	if len(changed) == 0 {
		return
	}
	s.startResumer()
	failures := s.each(ctx, applying, changed, func(ctx context.Context, w applier.Writer, desired client.Object, r *record) error {
		result, err := s.writeOne(ctx, w, desired, r)
		state := stateAfter(result, err)
		s.report(Result{desired, state, explain(ctx, err)})
		if state == Waiting && s.waiter != nil {
			return nil
		}
		return err
	})
	s.hasUntried = s.hasUntried || slices.ContainsFunc(failures, func(err error) bool { return errors.Is(err, fanout.ErrUntried) })
	s.failures = append(s.failures, failures...)
}

// outputOf returns what to apply for desired, and a digest that changes whenever that does.
func (s *kindPass) outputOf(desired client.Object) (out applier.Output, digest content.Digest, err error) {
	if out.Object, err = s.withOwners(desired); err != nil {
		return out, digest, err
	}
	if s.clusterScoped && desired.GetNamespace() != "" {
		out.Object = content.Copy(out.Object)
		out.Object.SetNamespace("")
	}
	out.Status = s.opts.WriteStatus(desired)
	digest, err = content.DigestOf(struct {
		Object client.Object
		Status bool
	}{out.Object, out.Status})
	return out, digest, err
}

func (s *kindPass) writeOne(ctx context.Context, w applier.Writer, desired client.Object, r *record) (result applier.Result, err error) {
	out, digest, err := s.outputOf(desired)
	if err != nil {
		return result, err
	}
	out.GVK, out.Labels, out.Predecessor = s.resolved.GVK, map[string]string{ClusterLabel: s.cluster}, s.skv2Label()
	out.MayReplace = func(existing metav1.Object) error { return s.mayReplace(existing, r) }
	if s.opts.Recreate(desired) {
		out.Recreate = func(existing metav1.Object) bool { return s.ownUID(existing) != "" }
	}
	key := client.ObjectKeyFromObject(out.Object)
	result, err = w.ApplyOutput(ctx, &r.OutputRecord, out, s.cached[key])
	if r.output, r.uid = (content.Digest{}), ""; err == nil {
		r.output = digest
	}
	if result.Object != nil {
		r.uid = s.ownUID(result.Object)
	}
	if result.Created {
		r.created, r.sources = time.Now(), s.inputs
	}
	switch {
	case errors.Is(err, applier.ErrTerminating) && s.waiter != nil:
		s.waiter.Poll(applier.Ref{GVK: out.GVK, Key: key}, goneFrom(s.client, out.Object, s.cached[key] != nil))
	case err != nil:
	case result.Written:
		s.log.Debug("Applied", zap.Stringer("kind", s.kind), zap.Stringer("object", key))
	case s.cached[key] == nil:
		err = errUncached
	}
	return result, err
}

// goneFrom returns a check that the object of like's name is no longer being deleted.
func goneFrom(c client.Client, like client.Object, isCached bool) func(context.Context) bool {
	return func(ctx context.Context) bool {
		var err error
		obj := content.Empty(like)
		if isCached {
			err = c.Get(ctx, client.ObjectKeyFromObject(like), obj)
		} else {
			obj, err = content.Live(ctx, c, like)
		}
		return apierrors.IsNotFound(err) || err == nil && obj.GetDeletionTimestamp() == nil
	}
}

// ownUID returns the UID of existing, which may be nil, if it is this owner's output and is not being deleted.
func (s *kindPass) ownUID(existing metav1.Object) types.UID {
	if existing == nil || existing.GetDeletionTimestamp() != nil || !s.matchesOwner(existing) || !s.wrote(existing) {
		return ""
	}
	return existing.GetUID()
}

func (s *kindPass) mayReplace(existing metav1.Object, r *record) error {
	if r.HasSeen(existing) {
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
