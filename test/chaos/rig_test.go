package chaos_test

import (
	"context"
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

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
)

const (
	// waitTimeout ends a test that has failed. It is longer than other suites', since a wait here may span several backoffs.
	waitTimeout  = 2 * time.Minute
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
	namespaces  []string // on the hub: that of the Leases, and one for each cluster's Secret
	artifacts   string   // the folder for logs and profiles
}

// cluster is one namespace of a member server, with its own proxy and credentials.
type cluster struct {
	*fleettest.Cluster
	name, namespace string
	writer          *writer
	joins           int
}

func (c *cluster) onEast() bool { return c.Name == "east" }

// controller outlives its processes. It has its own proxy to the hub, so that it can lose the hub alone.
type controller struct {
	*process
	hub  *fleettest.Cluster
	logs *os.File
}

// newRig returns with the controllers started, no cluster joined and the writers paused.
func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, ctx: t.Context(), checker: newChecker(), clusters: map[string]*cluster{}, controllers: map[string]*controller{}}
	r.fleet = fleettest.New(t, fleettest.Options{
		Members: []string{"east", "west"}, Unjoined: true,
		APIServerFlags: map[string]string{"watch-cache-sizes": "configmaps#0"},
	})
	r.namespaces = []string{r.fleet.Namespace}

	var writers sync.WaitGroup
	t.Cleanup(writers.Wait)
	for n, name := range append([]string{controlCluster}, targetClusters...) {
		server, _, _ := strings.Cut(name, "-")
		fork := r.fleet.Fork(t, server)
		c := &cluster{Cluster: fork.Member(server), name: name, namespace: fork.Namespace}
		c.writer = newWriter(c, r.checker, rand.New(rand.NewPCG(seed, uint64(n)+1)))
		r.must(c.writer.createCanary(r.ctx))
		writers.Go(func() { c.writer.run(r.ctx) })
		r.clusters[name], r.namespaces = c, append(r.namespaces, fork.Namespace)
	}

	r.artifacts = t.ArtifactDir()
	for _, name := range append([]string{unsharded}, replicas...) {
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
	cfg := config{Hub: hub.Host, TLS: hub.TLSClientConfig, Namespaces: r.namespaces}
	if name != unsharded {
		cfg.Identity = name
	}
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

// join writes the Secret where Rotate and Leave look for it, with annotations that survive a rotation.
func (r *rig) join(c *cluster) {
	r.t.Helper()
	file, err := c.Kubeconfig(r.ctx)
	r.must(err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, c.namespace, c.Name, file)
	r.must(err)
	c.joins++
	secret.Labels[registrationKey] = strconv.Itoa(c.joins)
	secret.Annotations = map[string]string{kubeconfig.NameAnnotation: c.name, kubeconfig.NamespacesAnnotation: c.namespace}
	r.must(r.fleet.Hub.Client().Create(r.ctx, secret))
}

func (r *rig) leave(c *cluster) {
	r.t.Helper()
	r.checker.willRemove(c.name)
	r.must(c.Leave(r.ctx))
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
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(pollInterval) {
		err := check()
		r.must(r.checker.err())
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("after %s: %v", waitTimeout, err)
		}
	}
}
