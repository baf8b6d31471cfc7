// Package policy_test runs skein hub --controllers policy against real API servers.
//
// One process serves all tests, each of which joins the servers under names of its own. The tests that restart it are not parallel.
package policy_test

import (
	"context"
	"errors"
	"log"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/hub"
)

var (
	servers    *fleettest.Fleet
	controller = hub.Process{Controllers: "policy"}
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
	all, err := crds.All()
	if err := errors.Join(err, inventory.AddToScheme(scheme), policy.AddToScheme(scheme), placement.AddToScheme(scheme)); err != nil {
		return err
	}
	if servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east", "west", "north"}, Unjoined: true, Scheme: scheme}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if err := servers.Hub.InstallCRDs(fleettest.CRDs{Objects: all}); err != nil {
		return err
	}
	return controller.Serve(m, servers.Hub.ProxyConfig())
}
