package core_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// knowing returns the journal's hooks, with a Known that names keys on east.
func (r *rig) knowing(keys ...client.ObjectKey) reconcile.Hooks[configMap] {
	hooks := r.hooks()
	hooks.Known = func(_ context.Context, cluster string) (known []reconcile.Request, _ error) {
		for _, key := range keys {
			if cluster == "east" {
				known = append(known, reconcile.Request{NamespacedName: key})
			}
		}
		return known, nil
	}
	return hooks
}

// knowingClusters returns the journal's hooks, with a KnownClusters that writes "asked".
func (r *rig) knowingClusters(names ...string) reconcile.Hooks[configMap] {
	hooks := r.hooks()
	hooks.KnownClusters = func(context.Context) ([]string, error) {
		r.note("asked")
		return names, nil
	}
	return hooks
}

func TestG3KnownObjectsThatHaveGoneAreDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.join(r.east, r.west)
	r.put(r.east, "kept", "1")
	hooks := r.knowing(r.key("kept"), r.key("gone"), client.ObjectKey{Namespace: "not-cached", Name: "unseen"}, r.key("gone-too"))
	var failing atomic.Bool
	failing.Store(true)
	known := hooks.Known
	hooks.Known = func(ctx context.Context, cluster string) ([]reconcile.Request, error) {
		if failing.Load() {
			return nil, errors.New("the store is down")
		}
		return known(ctx, cluster)
	}
	r.east.Cut()
	r.loop(hooks, reconcile.Options{})
	r.start()
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	r.east.Heal()

	r.await("east reconcile kept=1")
	r.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		require.Len(c, status.Stuck, 1)
		assert.Equal(c, "Known: the store is down", status.Stuck[0].Message)
	})
	failing.Store(false)
	r.awaitExactly("deleted", "east deleted gone", "east deleted gone-too")
}

func TestG3KnownObjectsOfARefusedNamespaceWait(t *testing.T) {
	t.Parallel()
	fleet := servers.Fork(t)
	var other string
	r := rigOn(t, fleet, func(s *setup) {
		other = fleet.Namespace + "-refused"
		s.watcher.Cache.Scopes = []multicluster.Scope{{Namespaces: []string{fleet.Namespace, other}}}
	})
	require.Equal(t, other, r.namespace("refused", r.east))
	r.join(r.east)
	r.must(r.east.Restrict(r.ctx))
	r.must(r.east.Client().Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: r.meta("skein"),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts"}},
	}))
	r.loop(r.knowing(client.ObjectKey{Namespace: other, Name: "hidden"}, r.key("gone")), reconcile.Options{})
	r.start()
	r.await("east deleted gone")
	r.flush(r.east)
	require.Empty(t, r.about("hidden"))

	r.must(r.east.Unrestrict(r.ctx))
	r.awaitExactly("deleted", "east deleted gone", "east deleted hidden")
}

func TestG3KnownClustersThatHaveGoneAreRemoved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.loop(r.knowingClusters("east", "north", "excluded"), reconcile.Options{Clusters: func(name string) bool { return name != "excluded" }})
	r.start()
	r.await("asked")
	// With no cluster at all, the namespace may be mistyped. And a cluster that is down has not gone.
	r.east.Cut()
	r.note("joining")
	r.join(r.east)
	r.await("north removed")
	r.east.Heal()
	r.flush(r.east)
	require.Equal(t, []string{"asked", "joining", "north removed"}, r.about(""))
}

func TestG3KnownClosesTheGapAtAHandover(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a := r.serving(identityA, shortLease)
	a.await("east reconcile x=1", "west reconcile x=1")
	a.stop()
	r.delete(r.east, "x")
	r.must(r.west.Leave(r.ctx))

	b := r.replica(identityB, shortLease)
	hooks := b.knowing(r.key("x"))
	hooks.KnownClusters = b.knowingClusters("east", "west").KnownClusters
	b.loop(hooks, reconcile.Options{})
	b.start()
	b.await("east deleted x", "west removed")
	require.Empty(t, b.about("east removed"))
}

func TestKnownNeedsAHookToCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	loop := reconcile.NewLoop[configMap]("maps", r.watcher, reconcile.Options{})
	hooks := r.knowing()
	hooks.Deleted = nil
	require.ErrorContains(t, loop.Add(r.ctx, hooks), "the Known hook has no Deleted hook")
	hooks = r.knowingClusters()
	hooks.ClusterRemoved = nil
	require.ErrorContains(t, loop.Add(r.ctx, hooks), "the KnownClusters hook has no ClusterRemoved hook")
}
