// Package cli_test runs the skein command against real API servers.
package cli_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

var servers *fleettest.Fleet

func TestMain(m *testing.M) {
	hub.BeTheCommand()
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	var err error
	if servers, err = startFleet(fleettest.Options{Members: []string{"east", "west"}}); err != nil {
		log.Fatal(err)
	}
	if code := m.Run(); code != 0 {
		err = fmt.Errorf("the tests ended with code %d", code)
	}
	if err := errors.Join(err, servers.Stop(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

func startFleet(opts fleettest.Options) (*fleettest.Fleet, error) {
	opts.Unjoined, opts.Scheme = true, runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(opts.Scheme), placement.AddToScheme(opts.Scheme)); err != nil {
		return nil, err
	}
	return fleettest.Start(context.Background(), opts)
}

func startSkein(t *testing.T, env []string, args ...string) *process.Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	// With no home, a test cannot come upon the developer's own clusters.
	return process.Start(t, slices.Concat(hub.Env(), []string{"KUBECONFIG=", "HOME=" + t.TempDir(), "KUBERNETES_SERVICE_HOST=", "BROKER_K8S_APISERVER=", "BROKER_K8S_SECRET="}, env), self, args...)
}

// desk is an operator with kubeconfigs for a fork of the servers.
type desk struct {
	t          *testing.T
	ctx        context.Context
	fleet      *fleettest.Fleet
	east, west *fleettest.Cluster
	dir        string
	// name is for the test's cluster. KubernetesClusters and ClusterRoles have no namespace to keep tests apart.
	name string
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	t.Parallel()
	d := deskAt(t, servers.Fork(t))
	d.east, d.west = d.fleet.Member("east"), d.fleet.Member("west")
	return d
}

func deskAt(t *testing.T, fleet *fleettest.Fleet) *desk {
	t.Helper()
	d := &desk{t: t, ctx: t.Context(), fleet: fleet, dir: t.TempDir(), name: "c-" + fleet.Namespace}
	for _, c := range append(fleet.Members(), fleet.Hub) {
		file, err := kubeconfig.FromRESTConfig(c.Name, c.ProxyConfig())
		d.must(err)
		d.must(clientcmd.WriteToFile(*file, d.path(c)))
	}
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	require.NoError(d.t, err)
}

func (d *desk) path(c *fleettest.Cluster) string { return filepath.Join(d.dir, c.Name+".kubeconfig") }

func (d *desk) start(args ...string) *process.Process {
	d.t.Helper()
	return startSkein(d.t, []string{"KUBECONFIG=" + d.path(d.fleet.Hub)}, append([]string{"--cluster-namespace", d.fleet.Namespace}, args...)...)
}

// ok runs a command that must succeed.
func (d *desk) ok(args ...string) (stdout, stderr string) {
	d.t.Helper()
	p := d.start(args...)
	require.Zero(d.t, p.Wait(), p.Stderr.String())
	return p.Stdout.String(), p.Stderr.String()
}

// fails runs a command that must fail with a message that contains want, and print no data.
func (d *desk) fails(want string, args ...string) {
	d.t.Helper()
	p := d.start(args...)
	require.Equal(d.t, 1, p.Wait())
	require.Contains(d.t, p.Stderr.String(), want)
	require.Empty(d.t, p.Stdout.String())
}

func (d *desk) joinArgs(member *fleettest.Cluster, flags ...string) []string {
	return append([]string{"cluster", "join", d.name, "--member-kubeconfig", d.path(member)}, flags...)
}

// join returns what the command said.
func (d *desk) join(member *fleettest.Cluster, flags ...string) string {
	d.t.Helper()
	_, said := d.ok(d.joinArgs(member, flags...)...)
	return said
}

func (d *desk) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: d.fleet.Namespace, Name: name}
}

func (d *desk) secret() *corev1.Secret {
	d.t.Helper()
	secret := &corev1.Secret{ObjectMeta: d.meta(d.name)}
	d.must(d.fleet.Hub.Client().Get(d.ctx, client.ObjectKeyFromObject(secret), secret))
	return secret
}

func (d *desk) stored() kubeconfig.Cluster {
	d.t.Helper()
	clusters, err := kubeconfig.Read(d.secret(), kubeconfig.Options{})
	d.must(err)
	require.Len(d.t, clusters, 1)
	d.must(clusters[0].Err)
	return clusters[0]
}

func (d *desk) clientFor(config *rest.Config) client.Client {
	d.t.Helper()
	c, err := client.New(config, client.Options{})
	d.must(err)
	return c
}

// register writes a bare Secret for member, as any tool might.
func (d *desk) register(name string, member *fleettest.Cluster) *corev1.Secret {
	d.t.Helper()
	file, err := member.Kubeconfig(d.ctx)
	d.must(err)
	secret, err := kubeconfig.ToSecret(kubeconfig.SKV2, d.fleet.Namespace, name, file)
	d.must(err)
	d.must(d.fleet.Hub.Client().Create(d.ctx, secret))
	return secret
}

func (d *desk) awaitRecord(name string, check func(*assert.CollectT, *v1alpha1.KubernetesCluster)) (record *v1alpha1.KubernetesCluster) {
	d.t.Helper()
	await.That(d.t, func(c *assert.CollectT) {
		record = &v1alpha1.KubernetesCluster{}
		require.NoError(c, d.fleet.Hub.Client().Get(d.ctx, client.ObjectKey{Name: name}, record))
		check(c, record)
	})
	return record
}

func (d *desk) awaitGone(c *fleettest.Cluster, obj client.Object) {
	d.t.Helper()
	await.That(d.t, func(collect *assert.CollectT) {
		err := c.Client().Get(d.ctx, client.ObjectKeyFromObject(obj), obj)
		assert.True(collect, apierrors.IsNotFound(err), "%T %s is still there: %v", obj, obj.GetName(), err)
	})
}

func named(name string) *v1alpha1.KubernetesCluster {
	return &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
}
