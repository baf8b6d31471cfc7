package cli_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
)

func allow(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}

// restricted returns a kubeconfig for c that has only these rules.
func (d *desk) restricted(c *fleettest.Cluster, rules ...rbacv1.PolicyRule) string {
	d.t.Helper()
	d.must(c.Restrict(d.ctx, rules...))
	file, err := c.Kubeconfig(d.ctx)
	d.must(err)
	path := filepath.Join(d.t.TempDir(), "restricted")
	d.must(clientcmd.WriteToFile(*file, path))

	// The server's authorizer lags: first the account has no rights, then all, and then these.
	config, err := clientcmd.BuildConfigFromFlags("", path)
	d.must(err)
	account := d.clientFor(config)
	await.That(d.t, func(check *assert.CollectT) {
		may := func(verb, group, resource string) bool {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource}
			require.NoError(check, account.Create(d.ctx, review))
			return review.Status.Allowed
		}
		assert.True(check, may(rules[0].Verbs[0], rules[0].APIGroups[0], rules[0].Resources[0]) && !may("delete", "example.com", "things"))
	})
	return path
}

func (d *desk) liveAccount() *corev1.ServiceAccount {
	d.t.Helper()
	account := d.account(d.name)
	d.must(d.east.Client().Get(d.ctx, client.ObjectKeyFromObject(account), account))
	return account
}

func TestJoinAndLeaveNeedNoRightsOfFeaturesThatAreNotUsed(t *testing.T) {
	d := newDesk(t)
	member := d.restricted(d.east, allow("", []string{"*"}, "*"), allow(rbacv1.GroupName, []string{"clusterroles", "clusterrolebindings", "rolebindings"}, "*"))
	for range 2 {
		d.ok("cluster", "join", d.name, "--member-kubeconfig", member, "--cluster-role", "view")
	}
	hub := d.restricted(d.fleet.Hub, allow("", []string{"secrets"}, "list", "delete"), allow("multicluster.skein.dev", []string{"*"}, "*"))
	d.ok("cluster", "leave", d.name, "--kubeconfig", hub)
	require.Empty(t, d.traces(d.east))
	d.fails("it has not joined", "cluster", "leave", d.name, "--kubeconfig", hub)
}

func TestJoinRevokesNothingUnaskedOrThatItCannotReplace(t *testing.T) {
	for name, verb := range map[string]string{"may not delete": "create", "may not create": "delete"} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.join(d.east, "--cluster-role", "view")
			before := d.liveAccount()
			d.must(d.east.Client().Create(d.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: before.Namespace, Name: before.Name + "-token", Labels: before.Labels}}))
			made := d.traces(d.east)

			member := d.restricted(d.east, allow(rbacv1.GroupName, []string{"*"}, "*"),
				allow("", []string{"secrets", "serviceaccounts/token"}, "*"), allow("", []string{"serviceaccounts"}, "get", "patch", verb))
			d.fails("is forbidden", "cluster", "join", d.name, "--member-kubeconfig", member, "--token-lifetime", "1h")
			require.Equal(t, before, d.liveAccount())
			require.ElementsMatch(t, made, d.traces(d.east))

			secret := d.secret()
			secret.Annotations["skein.dev/token-lifetime"] = "1h"
			d.must(d.fleet.Hub.Client().Update(d.ctx, secret))
			d.fails("pass --token-lifetime 1h0m0s to revoke", d.joinArgs(d.east)...)
			require.Equal(t, before, d.liveAccount())
		})
	}
}

func TestAJoinThatChangesTheLifetimeIsInterruptedOrFails(t *testing.T) {
	d := newDesk(t)
	d.join(d.east, "--cluster-role", "view")
	join := func(c client.Client, lifetime time.Duration) error {
		ctx, interrupt := context.WithCancel(d.ctx)
		defer interrupt()
		hub := enroll.Hub{Client: c, Namespace: d.fleet.Namespace, Say: func(format string, _ ...any) {
			if strings.Contains(format, "revokes") {
				interrupt()
			}
		}}
		return hub.Join(ctx, enroll.JoinOptions{Name: d.name, Admin: enroll.Admin{Config: d.east.Config()}, TokenLifetime: &lifetime})
	}
	require.NoError(t, join(d.fleet.Hub.Client(), time.Hour))
	require.Equal(t, time.Hour, d.stored().Expires.Sub(d.stored().Issued))
	d.awaitMayList(false, &corev1.SecretList{}, "") // A refusal shows that the server knows the new account.

	failing := interceptor.NewClient(d.fleet.Hub.Client(), interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			if slices.Contains(opts, client.UpdateOption(client.DryRunAll)) {
				return c.Update(ctx, obj, opts...)
			}
			return errors.New("the hub is down")
		},
	})
	// The hub still has the short token, so the account must still be able to renew it.
	require.ErrorContains(t, join(failing, 0), "the hub is down")
	require.Contains(t, d.traces(d.east), "Role")

	server := d.stored().Config.Host
	require.ErrorContains(t, join(failing, 10*time.Minute), "the hub cannot reach the cluster until you join again, with --server "+server)
	d.join(d.east, "--server", server)
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRoleBinding", "Role", "RoleBinding"}, d.traces(d.east))
}
