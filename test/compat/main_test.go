// Package compat_test checks that the current code reads what each release stored, from the frozen samples in testdata/v*.
//
// The samples keep their names, and one API server stands for every cluster, so no test is parallel.
package compat_test

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	crisp "github.com/skein/skein/api/projection/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// hubID is the --hub-id under which the samples are recorded.
const hubID = "sample-hub"

var (
	servers     *fleettest.Fleet
	definitions []*apiextensionsv1.CustomResourceDefinition
)

func TestMain(m *testing.M) {
	hub.BeTheCommand()
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(inventory.AddToScheme, placement.AddToScheme, policy.AddToScheme, crisp.AddToScheme, search.AddToScheme)
	definitions, err = crds.All()
	if err := errors.Join(err, groups.AddToScheme(scheme)); err != nil {
		return err
	}
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Scheme: scheme, Unjoined: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if err := servers.Hub.InstallCRDs(fleettest.CRDs{Objects: definitions}); err != nil {
		return err
	}
	m.Run()
	return nil
}

func releases(t *testing.T) (all []release) {
	dirs, err := filepath.Glob("testdata/v*")
	require.NoError(t, err)
	require.Contains(t, dirs, "testdata/v0.1.0")
	for _, dir := range dirs {
		all = append(all, release{t, dir})
	}
	return all
}

func eachRelease(t *testing.T, test func(t *testing.T, r release)) {
	for _, r := range releases(t) {
		t.Run(filepath.Base(r.dir), func(t *testing.T) { test(t, release{t, r.dir}) })
	}
}

// run calls a function in the background until the test ends.
func run(t *testing.T, start func(context.Context) error) {
	stopped := make(chan error, 1)
	go func() { stopped <- start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, await.Value(t, stopped)) })
}

func watch(t *testing.T, opts multicluster.Options) *multicluster.Watcher {
	mgr, err := servers.NewManager(manager.Options{})
	require.NoError(t, err)
	opts.Namespaces, opts.IncludeHub, opts.WithoutEvents = []string{servers.Namespace}, true, true
	watcher, err := multicluster.NewWatcher(mgr, opts)
	require.NoError(t, err)
	run(t, mgr.Start)
	return watcher
}

// startHub runs skein hub with all its controllers until the test ends.
func startHub(t *testing.T) {
	path, err := hub.WriteKubeconfig(t.TempDir(), servers.Hub.Config())
	require.NoError(t, err)
	address, err := process.FreeAddress(t.Context())
	require.NoError(t, err)
	process.Start(t, hub.Env(), os.Args[0], "hub", "--kubeconfig", path, "--controllers", "cluster,policy,search",
		"--hub-id", hubID, "--search-bind-address", address, "--search-url", searchURL)
}
