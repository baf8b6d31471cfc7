// Package core_test checks the core's guarantees on real API servers, through its public API alone.
package core_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
)

// servers is forked by every test.
var servers *fleettest.Fleet

func TestMain(m *testing.M) {
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	servers, err = fleettest.Start(context.Background(), fleettest.Options{Members: []string{"east", "west"}, Unjoined: true})
	if err != nil {
		log.Fatal(err)
	}
	if code := m.Run(); code != 0 {
		err = fmt.Errorf("the tests ended with code %d", code)
	}
	// controller-runtime's own cache, which Single uses, can leave this behind a metadata-only watch. skein never starts one.
	upstream := goleak.IgnoreTopFunction("k8s.io/apimachinery/pkg/watch.(*filteredWatch).loop")
	if err := errors.Join(err, servers.Stop(), goleak.Find(upstream)); err != nil {
		log.Fatal(err)
	}
}
