package conformance_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/pkg/multicluster"
)

// startPolicy copies the hub's Templates to both members.
func startPolicy(ctx context.Context, r *rig, c *cell) program {
	for _, in := range []namespace{first, second} {
		r.ensure(&policy.PropagationPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace(in), Name: "templates"},
			Spec:       policy.PropagationSpec{ResourceSelectors: []policy.ResourceSelector{{APIVersion: groupVersion.String(), Kind: templateKind.Kind}}},
		})
	}
	opts := live.Options{HubID: r.fork.Namespace}
	opts.ClusterNamespace = r.fork.Namespace
	var hubCache client.Reader
	r.watch(ctx, c, opts.MemberCache(), func(hub manager.Manager, watcher *multicluster.Watcher) error {
		hubCache = hub.GetCache()
		resurvey, err := inventory.Add(ctx, hub, watcher, inventory.Options{Namespace: r.fork.Namespace, Interval: time.Minute})
		if err != nil {
			return err
		}
		return live.Add(ctx, hub, watcher, resurvey, opts)
	})

	copies := func(on *member, in namespace) collection { return r.objects(on.Cluster, templateKind, in) }
	return program{
		current: func(m *member, in namespace) error {
			got, err := copies(m, in).values()
			if err == nil {
				err = r.templates(in).matches(got, func(_, want values) {
					// A copy that a restore brings back has no Placement. Neither have a restored hub's newest copies, so it must stay.
					if r.restored && m == r.sick {
						want[nameOf(r.fork.Hub.Name, in, removed+"1")] = "1s"
					}
				})
			}
			if err != nil {
				return fmt.Errorf("the copies on %s: %w", m.Name, err)
			}
			return nil
		},
		report: func(m *member) string { return placementsOf(ctx, hubCache, m) },
		copies: []collection{copies(r.healthy, first), copies(r.healthy, second), copies(r.sick, first), copies(r.sick, second)},
	}
}

// placementsOf reports the states of a member's copies, other than Applied.
func placementsOf(ctx context.Context, hub client.Reader, m *member) string {
	var placements placement.PlacementList
	if err := hub.List(ctx, &placements); err != nil || len(placements.Items) == 0 {
		return fmt.Sprintf("there are no Placements: %v", err)
	}
	var states []string
	for _, p := range placements.Items {
		n := slices.IndexFunc(p.Status.Clusters, func(c placement.Copy) bool { return c.Name == m.joined })
		if n < 0 && p.DeletionTimestamp == nil && neverDeleted(p.Name) {
			states = append(states, fmt.Sprintf("%s is not placed: %v", p.Name, p.Status.Rejected))
		} else if n >= 0 && p.Status.Clusters[n].State != placement.StateApplied {
			states = append(states, fmt.Sprintf("%s: %s", p.Status.Clusters[n].State, p.Status.Clusters[n].Message))
		}
	}
	slices.Sort(states)
	return strings.Join(slices.Compact(states), "; ")
}
