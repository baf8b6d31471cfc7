// Package contrib_test checks generated code and the packages behind it on real API servers, through their public API alone.
package contrib_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	accessv1 "github.com/skein/skein/test/internal/fixture/access/v1"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
)

// servers is forked by every test. All serve Route, and east alone serves Gadget and Grant.
var servers *fleettest.Fleet

func TestMain(m *testing.M) {
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := errors.Join(runTests(m), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	crd := func(plural string) fleettest.CRDs {
		return fleettest.CRDs{Paths: []string{"../../internal/fixture/crds/test.skein.dev_" + plural + ".yaml"}}
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(testv1.AddToScheme(scheme), accessv1.AddToScheme(scheme), apiextensionsv1beta1.AddToScheme(scheme)); err != nil {
		return err
	}
	options := fleettest.Options{Members: []string{"east", "west"}, Scheme: scheme, CRDs: crd("routes")}
	if servers, err = fleettest.Start(context.Background(), options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	onlyEast := crd("gadgets")
	onlyEast.Paths = append(onlyEast.Paths, "../../internal/fixture/access/crds")
	if err := servers.Member("east").InstallCRDs(onlyEast); err != nil {
		return err
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with code %d", code)
	}
	return nil
}
