package cli_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (d *desk) requireLeftTheHub() {
	d.t.Helper()
	d.awaitGone(d.fleet.Hub, &corev1.Secret{ObjectMeta: d.meta(d.name)})
	d.awaitGone(d.fleet.Hub, named(d.name))
}

func TestLeaveUndoesJoin(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--member-namespace", d.fleet.Namespace)
	require.Len(t, d.traces(d.east), 3)
	_, said := d.ok("cluster", "leave", d.name)
	require.NotContains(t, said, "Warning")
	require.Empty(t, d.traces(d.east))
	d.requireLeftTheHub()
	d.fails("has not joined", "cluster", "leave", d.name)
}

func TestLeaveWhenTheMemberIsGone(t *testing.T) {
	d := newDesk(t)
	d.join(d.east)
	d.east.Hang()
	_, said := d.ok("cluster", "leave", d.name, "--release-finalizer", "example.com/a")
	require.Contains(t, said, "no finalizer was released")
	require.Contains(t, said, "skein cluster leave "+d.name+" --member-kubeconfig FILE --cluster-namespace "+d.fleet.Namespace)
	d.requireLeftTheHub()
	require.NotEmpty(t, d.traces(d.east))

	d.east.Heal()
	d.ok("cluster", "leave", d.name, "--member-kubeconfig", d.path(d.east))
	require.Empty(t, d.traces(d.east))
}

func TestLeaveReleasesOnlyTheNamedFinalizers(t *testing.T) {
	for name, withAdmin := range map[string]bool{"as the administrator": true, "with the hub's credentials": false} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.join(d.east, "--cluster-role", "cluster-admin")
			if !withAdmin {
				d.must(os.Remove(d.path(d.east)))
			}
			ours, theirs := "example.com/"+d.name, "example.com/theirs"
			live, stuck := &corev1.ConfigMap{ObjectMeta: d.meta("live")}, &corev1.ServiceAccount{ObjectMeta: d.meta("stuck")}
			live.Finalizers, stuck.Finalizers = []string{ours, theirs}, []string{ours}
			d.must(d.east.Client().Create(d.ctx, live))
			d.must(d.east.Client().Create(d.ctx, stuck))
			d.must(d.east.Client().Delete(d.ctx, stuck))

			_, said := d.ok("cluster", "leave", d.name, "--release-finalizer", ours)
			require.Contains(t, said, "objects changed: 2")
			d.awaitGone(d.east, stuck)
			d.must(d.east.Client().Get(d.ctx, client.ObjectKeyFromObject(live), live))
			require.Equal(t, []string{theirs}, live.Finalizers)
			require.Equal(t, withAdmin, len(d.traces(d.east)) == 0)
		})
	}
}

func TestLeaveTouchesNoClusterThatItCannotIdentify(t *testing.T) {
	d := newDesk(t)
	held := &corev1.ConfigMap{ObjectMeta: d.meta("held")}
	held.Finalizers = []string{"example.com/" + d.name}
	d.must(d.west.Client().Create(d.ctx, held))
	onWest := []string{"cluster", "leave", d.name, "--member-kubeconfig", d.path(d.west), "--release-finalizer", held.Finalizers[0]}
	d.fails("has no ServiceAccount", onWest...)

	d.join(d.east)
	d.fails("may lead to another cluster", onWest...)
	spoilt := d.secret()
	spoilt.Data = nil
	d.must(d.fleet.Hub.Client().Update(d.ctx, spoilt))
	d.fails("may lead to another cluster", onWest...)

	_, said := d.ok(append(onWest, "--force")...)
	require.Contains(t, said, "objects changed: 1")
}

func TestLeaveDistrustsTheFileThatTheSecretNames(t *testing.T) {
	d := newDesk(t)
	for file, want := range map[string]string{d.path(d.west): "has another address", "/dev/stdin": "is not a file here"} {
		d.join(d.east)
		secret := d.secret()
		secret.Annotations["skein.dev/joined-with"], secret.Annotations["skein.dev/joined-with-context"] = file, "west"
		d.must(d.fleet.Hub.Client().Update(d.ctx, secret))
		_, said := d.ok("cluster", "leave", d.name)
		require.Contains(t, said, want)
		d.requireLeftTheHub()
	}
}

func TestLeaveRemovesABareSecret(t *testing.T) {
	d := newDesk(t)
	secret := d.register(d.name, d.east)
	_, said := d.ok("cluster", "leave", d.name)
	require.NotContains(t, said, "Warning")
	d.awaitGone(d.fleet.Hub, secret)
}
