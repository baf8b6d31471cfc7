package cli_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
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
	d.fails("it has not joined; did you mean "+d.name+"?", "cluster", "leave", d.name+"x")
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
	invalid := d.secret()
	invalid.Data = nil
	d.must(d.fleet.Hub.Client().Update(d.ctx, invalid))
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

func TestLeaveKeepsTheSecretOfAnotherTool(t *testing.T) {
	d := newDesk(t)
	file, err := d.east.Kubeconfig(d.ctx)
	d.must(err)
	for convention, tool := range map[kubeconfig.Convention]string{kubeconfig.ArgoCD: "Argo CD", kubeconfig.ClusterAPI: "Cluster API", kubeconfig.Istio: "Istio"} {
		secret, err := kubeconfig.ToSecret(convention, d.fleet.Namespace, d.name, file)
		d.must(err)
		d.must(d.fleet.Hub.Client().Create(d.ctx, secret))
		d.fails("is "+tool+"'s", "cluster", "leave", d.name, "--secret-conventions", string(convention))
		require.NoError(t, d.fleet.Hub.Client().Delete(d.ctx, secret), "the Secret of %s must still be there", tool)
	}
	// The command that the error gives does the rest.
	d.ok("cluster", "leave", d.name, "--member-kubeconfig", d.path(d.east), "--force")
}

func TestLeaveListsTheCopiesThatStay(t *testing.T) {
	d := newDesk(t)
	definitions, err := crds.Of(placement.SchemeGroupVersion.Group)
	d.must(err)
	d.must(d.fleet.Hub.InstallCRDs(fleettest.CRDs{Objects: definitions}))
	namespace := &corev1.Namespace{}
	d.must(d.fleet.Hub.Client().Get(d.ctx, client.ObjectKey{Name: d.fleet.Namespace}, namespace))

	shop := d.fleet.Namespace + "-shop"
	for _, c := range []*fleettest.Cluster{d.fleet.Hub, d.east} {
		d.must(c.Client().Create(d.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shop}}))
	}

	place := func(apiVersion, kind, name string, on placement.Copy) {
		on.Name = cmp.Or(on.Name, d.name)
		d.must(d.fleet.Hub.Client().Create(d.ctx, &placement.Placement{
			ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name}, Spec: placement.PlacementSpec{APIVersion: apiVersion, Kind: kind, Name: name},
			Status: placement.PlacementStatus{Clusters: []placement.Copy{on}, Basis: placement.Basis{UID: types.UID(d.name + name)}},
		}))
	}
	place("v1", "ConfigMap", "settings", placement.Copy{Role: placement.RolePlaced, State: placement.StateApplied})
	place("batch/v1", "CronJob", "report", placement.Copy{Role: placement.RoleEvicted})
	place("v1", "PersistentVolumeClaim", "data", placement.Copy{Role: "Retained"})
	place("v1", "ConfigMap", "refused", placement.Copy{Role: placement.RolePlaced, State: placement.StateConflict})
	place("v1", "ConfigMap", "evicted", placement.Copy{Role: placement.RoleAvoided})
	place("v1", "ConfigMap", "elsewhere", placement.Copy{Name: "another", Role: placement.RolePlaced})
	for name, hub := range map[string]string{"settings": "a-chosen-id", "forgotten": string(namespace.UID), "foreign": "another-hub"} {
		held := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name}}
		held.Labels, held.Annotations = map[string]string{"skein.dev/hub": hub}, map[string]string{"skein.dev/template-uid": d.name + name}
		d.must(d.east.Client().Create(d.ctx, held))
	}

	d.join(d.east)
	_, said := d.ok("cluster", "leave", d.name)
	require.Contains(t, said, "kubectl --kubeconfig "+d.path(d.east)+" --context east delete --namespace "+shop+" configmap/forgotten configmap/settings\n")
	require.NotContains(t, said, "foreign")
	d.must(d.east.Client().Get(d.ctx, client.ObjectKey{Namespace: shop, Name: "settings"}, &corev1.ConfigMap{}))

	// With the member gone, the hub's Placements tell.
	d.join(d.east)
	d.east.Cut()
	_, said = d.ok("cluster", "leave", d.name)
	remove := "kubectl --kubeconfig FILE delete --namespace " + shop
	require.Regexp(t, remove+" configmap/settings cronjob.batch/report\n.*data.*\n +"+remove+" persistentvolumeclaim/data\n", said)
}

func TestLeaveNamesTheProviderOfAClusterWithNoSecret(t *testing.T) {
	d := newDesk(t)
	d.join(d.east)
	d.must(d.fleet.Hub.Client().Delete(d.ctx, d.secret()))
	setState := func(state string) {
		record := named(d.name)
		d.must(d.fleet.Hub.Client().Get(d.ctx, client.ObjectKeyFromObject(record), record))
		record.Annotations = map[string]string{v1alpha1.ClusterNamespaceAnnotation: d.fleet.Namespace}
		d.must(d.fleet.Hub.Client().Update(d.ctx, record))
		record.Status.State, record.Status.Source = state, "ClusterProfile fleet/east"
		d.must(d.fleet.Hub.Client().Status().Update(d.ctx, record))
	}
	setState(v1alpha1.StateMissing)
	d.fails("kubectl delete kubernetescluster "+d.name, "cluster", "leave", d.name)
	setState("Ready")
	d.fails(`comes from "ClusterProfile fleet/east"; remove it there`, "cluster", "leave", d.name)

	// The account of the earlier join can still be removed.
	_, said := d.ok("cluster", "leave", d.name, "--member-kubeconfig", d.path(d.east))
	require.Contains(t, said, "stays in the fleet")
	require.Empty(t, d.traces(d.east))
	d.must(d.fleet.Hub.Client().Delete(d.ctx, named(d.name)))
}
