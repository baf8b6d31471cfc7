package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/content"
	"github.com/skein/skein/internal/kind"
	"github.com/skein/skein/internal/objectset"
	"github.com/skein/skein/internal/queue"
	"github.com/skein/skein/pkg/multicluster"
)

// pass is one apply on one cluster.
type pass struct {
	snap    *Snapshot
	opts    OutputOpts
	cluster string
	// complete is whether the inputs lacked no cluster.
	complete bool
	memory   memory
	log      *zap.Logger
	client   client.Client

	mu     sync.Mutex
	counts Counts
}

// shelf is one kind in a pass.
type shelf struct {
	*pass
	kind    sets.Kind
	form    kind.Kind
	records records
	wanted  map[client.ObjectKey]client.Object
	// existing are the objects that match the owner, whichever cluster they were written for.
	existing map[client.ObjectKey]client.Object
}

func (p *pass) run(ctx context.Context, clusters multicluster.Client) (failures []error) {
	var err error
	if p.client, err = clusters.Cluster(p.cluster); err != nil {
		if p.cluster == multicluster.LocalCluster && errors.Is(err, multicluster.ErrClusterNotFound) {
			err = fmt.Errorf("an output names no cluster, and the hub is not a member; name one with ezkube.SetClusterName: %w", multicluster.ErrClusterNotFound)
		}
		return []error{err}
	}
	hopeless := func() bool {
		return slices.ContainsFunc(failures, fanout.Fatal) || ctx.Err() != nil && len(failures) > 0
	}

	var shelves []*shelf
	for _, group := range p.snap.groups {
		switch s, err := p.read(ctx, group); {
		case meta.IsNoMatchError(err) && !hasAny(group.Set, p.cluster):
			// There is nothing to write, and nothing can be there to prune.
		case err != nil:
			failures = append(failures, fmt.Errorf("listing %s: %w", group.Kind, err))
		default:
			shelves = append(shelves, s)
			failures = append(failures, s.write(ctx)...)
		}
		if hopeless() {
			return failures
		}
	}
	for _, s := range slices.Backward(shelves) {
		if failures = append(failures, s.prune(ctx)...); hopeless() {
			break
		}
	}
	return failures
}

func hasAny(set *objectset.Set, cluster string) bool {
	for range set.In(cluster) {
		return true
	}
	return false
}

func (p *pass) count(tally *int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*tally++
}

func (p *pass) read(ctx context.Context, group objectset.Group) (s *shelf, err error) {
	s = &shelf{
		pass: p, kind: group.Kind, records: p.memory.of(group.Kind.GroupVersionKind()),
		wanted: map[client.ObjectKey]client.Object{}, existing: map[client.ObjectKey]client.Object{},
	}
	if s.form, err = objectset.Resolve(group.Kind, p.client.Scheme()); err != nil {
		return nil, err
	}
	if err := s.list(ctx); err != nil {
		return nil, err
	}
	mapping, err := p.client.RESTMapper().RESTMapping(s.form.GVK.GroupKind(), s.form.GVK.Version)
	if err != nil {
		return nil, err
	}
	for e := range group.Set.In(p.cluster) {
		obj := e.Object
		// The server would drop the namespace, and then the object would look unwanted.
		if e.Namespace != "" && mapping.Scope.Name() == meta.RESTScopeNameRoot {
			obj = content.Copy(obj)
			obj.SetNamespace("")
		}
		s.wanted[client.ObjectKeyFromObject(obj)] = obj
	}
	return s, nil
}

const (
	// cacheLag is how long after its creation an object that the cache lacks is taken to be on its way there.
	cacheLag  = 2 * time.Second
	cachePoll = 5 * time.Millisecond
)

func (s *shelf) list(ctx context.Context) error {
	list, err := s.form.NewList()
	if err != nil {
		return err
	}
	if err := s.client.List(ctx, list, client.MatchingLabelsSelector{Selector: s.snap.owner}); err != nil {
		return err
	}
	if err := meta.EachListItem(list, func(item runtime.Object) error {
		if obj, ok := item.(client.Object); ok {
			s.existing[client.ObjectKeyFromObject(obj)] = obj
		}
		return nil
	}); err != nil {
		return err
	}

	for key, r := range s.records {
		for s.existing[key] == nil && time.Since(r.created) < cacheLag && !r.pruned && ctx.Err() == nil {
			obj, err := s.get(ctx, key)
			if err != nil || obj != nil && !s.matchesOwner(obj) {
				break // Writing the object reads it again, and reports what is wrong.
			}
			if obj == nil {
				queue.Pause(ctx, cachePoll, nil)
			} else {
				s.existing[key] = obj
			}
		}
	}
	return nil
}

// get returns the object of key, or nil.
func (s *shelf) get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	obj, err := s.form.New()
	if err == nil {
		err = s.client.Get(ctx, key, obj)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

func (s *shelf) failure(v verb, obj client.Object, err error) error {
	if err == nil {
		return nil
	}
	return &objectError{verb: v, kind: s.kind, obj: obj, err: err}
}
