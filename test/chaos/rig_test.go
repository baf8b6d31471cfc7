package chaos_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
)

const (
	// waitTimeout ends a test that has failed. It is longer than other suites', since a wait here may span several backoffs.
	waitTimeout = 2 * time.Minute
	// A wait beyond longWait is logged, to show where a slow run spent its time.
	longWait     = 10 * time.Second
	pollInterval = 150 * time.Millisecond
)

// rig is the fleet, its writers and the controllers. Only the test's goroutine uses it.
type rig struct {
	t           *testing.T
	ctx         context.Context
	fleet       *fleettest.Fleet
	checker     *checker
	clusters    map[string]*cluster
	controllers map[string]*controller
	artifacts   string // the folder for logs and profiles
}

// cluster is one namespace of a member server, with its own proxy and credentials.
type cluster struct {
	*fleettest.Cluster
	name, namespace string
	hub             client.Client
	writer          *writer
	joins           int
}

func (c *cluster) onEast() bool { return c.Name == "east" }

func (c *cluster) clientFor(k kind) client.Client {
	if k == templates {
		return c.hub
	}
	return c.Client()
}

func (r *rig) eastClusters() []*cluster {
	return slices.DeleteFunc(slices.Collect(maps.Values(r.clusters)), func(c *cluster) bool { return !c.onEast() })
}

// controller outlives its processes. It has its own proxy to the hub, so that it can lose the hub alone.
type controller struct {
	*process
	hub  *fleettest.Cluster
	logs *os.File
}

// newRig returns with the controllers started, no cluster joined and the writers paused.
func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, ctx: t.Context(), checker: newChecker(), clusters: map[string]*cluster{}, controllers: map[string]*controller{}}
	scheme, err := newScheme()
	r.must(err)
	r.fleet = fleettest.New(t, fleettest.Options{
		Members: []string{"east", "west"}, Unjoined: true, Scheme: scheme,
		CRDs:           fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{gadgets.crd()}},
		APIServerFlags: map[string]string{"watch-cache-sizes": "configmaps#0"},
	})
	hubCRDs, err := crds.Of(append(live.Groups(), inventory.SchemeGroupVersion.Group)...)
	r.must(err)
	r.must(r.fleet.Hub.InstallCRDs(fleettest.CRDs{Objects: hubCRDs}))

	var writers sync.WaitGroup
	t.Cleanup(writers.Wait)
	for n, name := range append([]string{controlCluster}, targetClusters...) {
		server, _, _ := strings.Cut(name, "-")
		fork := r.fleet.Fork(t, server)
		c := &cluster{Cluster: fork.Member(server), name: name, namespace: fork.Namespace, hub: r.fleet.Hub.Client()}
		c.writer = newWriter(c, r.checker, rand.New(rand.NewPCG(seed, uint64(n)+1)))
		r.must(c.writer.createFixed(r.ctx))
		r.must(c.hub.Create(r.ctx, policyFor(c)))
		writers.Go(func() { c.writer.run(r.ctx) })
		r.clusters[name] = c
	}

	r.artifacts = t.ArtifactDir()
	for _, name := range processes {
		logs, err := os.Create(filepath.Join(r.artifacts, name+".log"))
		r.must(err)
		c := &controller{hub: r.fleet.Fork(t, "west").Hub, logs: logs}
		r.controllers[name] = c
		t.Cleanup(func() { r.cleanUp(c) })
		r.start(name)
	}
	return r
}

// cleanUp follows the end of the test's context, which kills the process.
func (r *rig) cleanUp(c *controller) {
	if c.process != nil {
		<-c.done
	}
	assert.NoError(r.t, c.logs.Close())
	if !r.t.Failed() {
		return
	}
	text, err := os.ReadFile(c.logs.Name())
	assert.NoError(r.t, err)
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return strings.Contains(line, errHookFailure.Error()) || strings.Contains(line, errHookPanic.Error())
	})
	r.t.Logf("the end of %s:\n%s", filepath.Base(c.logs.Name()), strings.Join(lines[max(0, len(lines)-40):], "\n"))
}

func (r *rig) start(name string) {
	r.t.Helper()
	c := r.controllers[name]
	hub := c.hub.ProxyConfig()
	cfg := config{Name: name, Hub: hub.Host, TLS: hub.TLSClientConfig, Namespace: r.fleet.Namespace, ControlNamespace: r.clusters[controlCluster].namespace}
	var err error
	c.process, err = startProcess(r.ctx, name, cfg, c.logs, r.checker)
	r.must(err)
}

func (r *rig) ask(name string, cmd command) report {
	r.t.Helper()
	answer, err := r.controllers[name].ask(cmd)
	r.must(r.checker.err())
	r.must(err)
	return answer
}

// secretOf returns a Secret in the fleet's namespace, since the policy controller reads only one.
// It lets the controllers into the cluster's namespace and a second one, which is empty.
func (r *rig) secretOf(c *cluster) *corev1.Secret {
	r.t.Helper()
	file, err := c.Kubeconfig(r.ctx)
	r.must(err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, r.fleet.Namespace, c.name, file)
	r.must(err)
	secret.Labels[registrationKey] = strconv.Itoa(c.joins)
	secret.Annotations = map[string]string{kubeconfig.NamespacesAnnotation: c.namespace + "," + r.fleet.Namespace}
	return secret
}

func (r *rig) join(c *cluster) {
	r.t.Helper()
	c.joins++
	r.must(c.hub.Create(r.ctx, r.secretOf(c)))
}

// rotate stores the new token itself, since Rotate writes it to the fork's namespace, which no controller reads.
func (r *rig) rotate(c *cluster) {
	r.t.Helper()
	r.must(c.Rotate(r.ctx))
	r.must(c.hub.Update(r.ctx, r.secretOf(c)))
}

func (r *rig) leave(c *cluster) {
	r.t.Helper()
	r.checker.willRemove(c.name)
	r.must(c.hub.Delete(r.ctx, r.secretOf(c)))
}

func (r *rig) setPaused(paused bool) {
	for _, c := range r.clusters {
		c.writer.setPaused(paused)
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

// await returns once check passes. A violation ends the wait at once.
func (r *rig) await(check func() error) {
	r.t.Helper()
	r.awaitWithin(waitTimeout, check)
}

func (r *rig) awaitWithin(timeout time.Duration, check func() error) {
	r.t.Helper()
	var last error
	for start := time.Now(); ; time.Sleep(pollInterval) {
		err := check()
		r.must(r.checker.err())
		switch waited := time.Since(start); {
		case err != nil && waited > timeout:
			r.t.Fatalf("after %s: %v", timeout, err)
		case err != nil:
			last = err
		case waited > longWait:
			r.t.Logf("waited %s, last for: %.300v", waited.Round(time.Second), last)
			return
		default:
			return
		}
	}
}
