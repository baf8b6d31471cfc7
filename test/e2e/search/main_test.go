// Package search_test runs skein hub --controllers search against real API servers and a real OpenSearch.
//
// One process serves all tests, each of which joins the servers under names of its own. The tests that restart something are not parallel.
// The policy controller runs too, since it narrows the members' shared caches.
package search_test

import (
	"context"
	"errors"
	"log"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/opensearch"
)

// quickStart trades the JVM's top speed for its start.
const quickStart = "-Xms256m -Xmx256m -XX:TieredStopAtLevel=1"

var (
	servers    *fleettest.Fleet
	backend    *opensearch.Server // nil under make test, so only tests named TestSlow... may use it
	controller = hub.Process{Controllers: "search,policy"}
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
	var starting errgroup.Group
	starting.Go(startFleet)
	if !suite.SlowExcluded() {
		starting.Go(func() (err error) {
			backend, err = opensearch.New(context.Background(), quickStart)
			return err
		})
	}
	if err = starting.Wait(); err == nil {
		err = controller.Serve(m, servers.Hub.Config())
	}
	if servers != nil {
		err = errors.Join(err, servers.Stop())
	}
	if backend != nil {
		err = errors.Join(err, backend.Close())
	}
	return err
}

func startFleet() error {
	scheme := runtime.NewScheme()
	all, err := crds.All()
	if err := errors.Join(err, inventory.AddToScheme(scheme), search.AddToScheme(scheme)); err != nil {
		return err
	}
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east", "west"}, Unjoined: true, Scheme: scheme}); err != nil {
		return err
	}
	return servers.Hub.InstallCRDs(fleettest.CRDs{Objects: all})
}
