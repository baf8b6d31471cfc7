package cli_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

const shopHook, meshHook = "leaving.skein.dev/shop.orders", "leaving.skein.dev/mesh.routes"

func (d *desk) setFinalizers(names ...string) {
	d.t.Helper()
	secret := d.secret()
	secret.Finalizers = names
	d.must(d.fleet.Hub.Client().Update(d.ctx, secret))
}

func (d *desk) requireNoSecrets() {
	d.t.Helper()
	var secrets corev1.SecretList
	d.must(d.fleet.Hub.Client().List(d.ctx, &secrets, client.InNamespace(d.fleet.Namespace)))
	require.Empty(d.t, secrets.Items)
}

func TestLeaveWaitsForHooks(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--cluster-role", "cluster-admin")
	d.setFinalizers(shopHook)
	leave := d.start("cluster", "leave", d.name)
	leave.Stderr.Await(t, "Waiting up to 1m0s .*"+shopHook)

	require.NotNil(t, d.secret().DeletionTimestamp)
	d.awaitAllowed(true, d.write)
	d.must(d.fleet.Hub.Client().Get(d.ctx, client.ObjectKey{Name: d.name}, named(d.name)))
	d.setFinalizers()
	require.Zero(t, leave.Wait(), leave.Stderr.String())
	require.NotContains(t, leave.Stderr.String(), "Warning")
	require.Empty(t, d.traces(d.east))
	d.requireLeftTheHub()
	d.requireNoSecrets()
}

func TestLeaveKeepsTheAccountForAHookAndResumes(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--member-namespace", d.fleet.Namespace)
	d.setFinalizers(shopHook)
	held := &corev1.ConfigMap{ObjectMeta: d.meta("held")}
	held.Finalizers = []string{"example.com/" + d.name}
	d.must(d.east.Client().Create(d.ctx, held))
	leave := []string{"cluster", "leave", d.name, "--timeout", "300ms", "--release-finalizer", held.Finalizers[0]}

	d.fails(shopHook+`: the ClusterLeaving hook of loop "orders", in the program whose watcher is named "shop"`, leave...)
	d.fails("add --skip-hooks", leave...)
	d.fails("still being deleted, and waits for "+shopHook, d.joinArgs(d.east)...)
	require.Len(t, d.traces(d.east), 3)

	// The program comes back, and the Secret goes while no leave runs.
	d.setFinalizers()
	_, said := d.ok(leave...)
	require.Contains(t, said, "objects changed: 1")
	require.Empty(t, d.traces(d.east))
	d.requireLeftTheHub()
	d.requireNoSecrets()
}

func TestLeaveTellsOfAHookThatHasGivenUp(t *testing.T) {
	for _, resumed := range []bool{false, true} {
		t.Run(fmt.Sprint("resumed=", resumed), func(t *testing.T) {
			d := newDesk(t)
			d.join(d.east)
			d.setFinalizers(shopHook)
			secret := d.secret()
			d.must(d.fleet.Hub.Client().Create(d.ctx, &corev1.Event{
				ObjectMeta: d.meta("failed"), Reason: multicluster.ReasonLeaveFailed, Message: "it is forbidden",
				InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name, UID: secret.UID},
			}))
			if resumed {
				d.fails("has not finished leaving", "cluster", "leave", d.name, "--timeout", "0")
				d.setFinalizers()
			}
			leave := d.start("cluster", "leave", d.name)
			if !resumed {
				leave.Stderr.Await(t, "Waiting")
				d.setFinalizers()
			}
			require.Equal(t, 1, leave.Wait())
			require.Regexp(t, `has not cleaned up:\s+"it is forbidden"\n.* --force --release-finalizer NAME`, leave.Stderr.String())
			require.Empty(t, d.traces(d.east))
			d.requireNoSecrets()
		})
	}
}

func TestLeaveSkipsOnlyTheHooksFinalizers(t *testing.T) {
	d := newDesk(t)
	d.join(d.east)
	d.setFinalizers(shopHook, "example.com/backup", meshHook)
	_, said := d.ok("cluster", "leave", d.name, "--skip-hooks", "--timeout", "0")
	require.Contains(t, said, "removed the finalizer "+meshHook)
	require.Contains(t, said, "other tools are removed: example.com/backup.")
	require.Equal(t, []string{"example.com/backup"}, d.secret().Finalizers)
	require.Empty(t, d.traces(d.east))

	_, said = d.ok("cluster", "leave", d.name)
	require.NotContains(t, said, "Waiting")
	d.setFinalizers()
	d.requireNoSecrets()
}

func TestLeaveLetsAProgramsHookUseTheAccount(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--cluster-role", "cluster-admin")
	mgr, err := d.fleet.NewManager(manager.Options{})
	d.must(err)
	watcher, err := multicluster.NewWatcher(mgr, multicluster.Options{Name: "shop", Namespaces: []string{d.fleet.Namespace}})
	d.must(err)
	d.must(reconcile.NewLoop[*corev1.ConfigMap]("orders", watcher, reconcile.Options{}).Add(d.ctx, reconcile.Hooks[*corev1.ConfigMap]{
		ClusterLeaving: func(ctx context.Context, cluster string) error {
			member, err := watcher.Client(cluster)
			if err != nil {
				return err
			}
			return member.Create(ctx, &corev1.ConfigMap{ObjectMeta: d.meta("left")})
		},
	}))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(d.ctx) }()
	t.Cleanup(func() { require.NoError(t, await.Value(t, stopped)) })
	await.That(t, func(c *assert.CollectT) {
		status, err := watcher.ClusterStatus(d.name)
		require.NoError(c, err)
		assert.Equal(c, multicluster.StateReady, status.State)
		assert.Equal(c, []string{shopHook}, d.secret().Finalizers)
	})

	d.ok("cluster", "leave", d.name)
	d.must(d.east.Client().Get(d.ctx, client.ObjectKey{Namespace: d.fleet.Namespace, Name: "left"}, &corev1.ConfigMap{}))
	require.Empty(t, d.traces(d.east))
	d.requireNoSecrets()
}
