// Package chaos_test checks G1 to G8, G11, and outputs and propagated copies, while random faults hit a fleet that is being written to.
//
// The controllers under test are subprocesses of the test binary. Each streams a journal of its hooks,
// which a checker compares with what the test did and with what the servers hold.
package chaos_test

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

var (
	seedFlag       = flag.Uint64("chaos.seed", 0, "chooses the faults; 0 picks one at random")
	durationFlag   = flag.Duration("chaos.duration", 40*time.Second, "how long faults go on; every kind occurs at least once")
	checkpointFlag = flag.Duration("chaos.checkpoint", 3*time.Minute, "the time between comparisons with the servers")
)

// controllerVariable makes the test binary run a controller in place of the tests.
const controllerVariable = "SKEIN_CHAOS_CONTROLLER"

func TestMain(m *testing.M) {
	if os.Getenv(controllerVariable) != "" {
		if err := runController(os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m)
}
