package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/multicluster"
)

// kindPass is one kind in a pass.
type kindPass struct {
	*pass
	kind          objectset.Kind
	resolved      kind.Kind
	records       records
	clusterScoped bool
	desired       objects
	// dependents are the desired objects that other outputs own, until they have been written.
	dependents objects
	// cached are the objects that match the owner, whichever cluster they were written for.
	cached objects
	// unwanted are the objects to prune.
	unwanted objects
	// allUnnamed is set if every output of the kind should name a cluster, and does not. A program that
	// does not know its clusters may have got the objects' names wrong too.
	allUnnamed bool
	hasUntried bool
	// forUnknown are the names of the outputs for unknown clusters.
	forUnknown k8ssets.Set[client.ObjectKey]
}

type objects map[client.ObjectKey]client.Object

func (p *pass) read(ctx context.Context, group objectset.Group) (s *kindPass, err error) {
	s = &kindPass{pass: p, kind: group.Kind, records: p.state.of(group.Kind.GroupVersionKind()), desired: objects{}, dependents: objects{}, cached: objects{}}
	s.allUnnamed = slices.Contains(p.unknown, multicluster.LocalCluster) && hasAny(group.Set, multicluster.LocalCluster) &&
		!slices.ContainsFunc(p.snap.clusters, func(name string) bool { return name != multicluster.LocalCluster && hasAny(group.Set, name) })
	if s.resolved, err = objectset.Resolve(group.Kind, p.client.Scheme()); err != nil {
		return nil, err
	}
	p.withTimeout(ctx, step{listing, s.resolved.GVK}, func(ctx context.Context, _ func()) { err = explain(ctx, s.list(ctx)) })
	if err != nil {
		return nil, err
	}
	p.progress()
	s.awaitCreated(ctx)
	mapping, err := p.client.RESTMapper().RESTMapping(s.resolved.GVK.GroupKind(), s.resolved.GVK.Version)
	if err != nil {
		return nil, err
	}
	s.clusterScoped = mapping.Scope.Name() == meta.RESTScopeNameRoot
	for e := range group.Set.In(p.cluster) {
		s.desired[s.scoped(e.Key())] = e.Object
	}
	s.forUnknown = k8ssets.New[client.ObjectKey]()
	for _, cluster := range p.unknown {
		for e := range group.Set.In(cluster) {
			s.forUnknown.Insert(s.scoped(e.Key()))
		}
	}
	return s, nil
}

// scoped drops the namespace of a kind that has none. The server would too, and then the object would be pruned.
func (s *kindPass) scoped(key client.ObjectKey) client.ObjectKey {
	if s.clusterScoped {
		key.Namespace = ""
	}
	return key
}

// list fills s.cached. Where the cluster refuses some namespaces, outputs in those fail by themselves, and the others go on.
func (s *kindPass) list(ctx context.Context) error {
	err := s.listIn(ctx, metav1.NamespaceAll)
	if partly, ok := errors.AsType[*cache.PartlyForbiddenError](err); ok {
		err = nil
		for _, namespace := range partly.Readable {
			err = errors.Join(err, s.listIn(ctx, namespace))
		}
	}
	return err
}

func (s *kindPass) listIn(ctx context.Context, namespace string) error {
	list, err := s.resolved.NewList()
	if err != nil {
		return err
	}
	if err := s.client.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: s.snap.owner}); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		if obj, ok := item.(client.Object); ok {
			s.cached[client.ObjectKeyFromObject(obj)] = obj
		}
		return nil
	})
}

const cachePoll = 5 * time.Millisecond

// awaitCreated spares an apply that follows another at once from asking the server about each new object.
func (s *kindPass) awaitCreated(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, applier.CacheLag)
	defer cancel()
	for key, r := range s.records {
		uid, _ := r.Last()
		for uid != "" && s.cached[key] == nil && time.Since(r.created) < applier.CacheLag && ctx.Err() == nil {
			obj, err := s.resolved.New()
			if err == nil {
				err = s.client.Get(ctx, key, obj)
			}
			if apierrors.IsNotFound(err) {
				workqueue.Pause(ctx, cachePoll, nil)
				continue
			}
			// Otherwise, writing the object reads it again and reports what is wrong.
			if err == nil && s.matchesOwner(obj) {
				s.cached[key] = obj
			}
			break
		}
	}
}

func (s *kindPass) matchesOwner(obj metav1.Object) bool {
	return s.snap.owner.Matches(labels.Set(obj.GetLabels()))
}

// each runs work on the objects in order of name. Those that have failed come last, so that one that hangs holds up no others.
func (s *kindPass) each(ctx context.Context, v verb, todo objects, work func(context.Context, applier.Writer, client.Object, *record) error) (failures []error) {
	keys := slices.SortedFunc(maps.Keys(todo), func(a, b client.ObjectKey) int {
		return cmp.Or(s.records[a].failedAt.Compare(s.records[b].failedAt), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if len(keys) == 0 {
		return nil
	}
	s.withTimeout(ctx, step{v, s.resolved.GVK}, func(ctx context.Context, progress func()) {
		w := applier.Writer{Client: s.client, FieldManager: s.opts.FieldManager, Exact: true, Waiter: s.waiter, OnRequest: func(string) { progress() }}
		failures = fanout.Each(ctx, keys, s.opts.Workers, func(key client.ObjectKey) error {
			defer progress()
			if ctx.Err() != nil {
				return &objectError{verb: v, kind: s.kind, obj: todo[key], err: fmt.Errorf("%w: %w", fanout.ErrUntried, context.Cause(ctx))}
			}
			r := s.records[key]
			r.failedAt = time.Time{}
			if err := explain(ctx, work(ctx, w, todo[key], r)); err != nil {
				r.failedAt = time.Now()
				return &objectError{verb: v, kind: s.kind, obj: todo[key], err: err}
			}
			return nil
		})
	})
	return failures
}
