// Package deploy_test installs the chart with Helm on a real API server, and runs the command as its Deployments say.
//
// The tests share the release of testdata/values.yaml. The one member is also the broker.
// With -image, the command is the one in that image, and runs in a container.
package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	projection "github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/certificates"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

const (
	chart = "../../../deploy/chart"
	// The shared release's name and namespace are a boolean and a number, unless the chart quotes them.
	release, home = "yes", "1e3"
)

var (
	fleet *fleettest.Fleet
	east  *fleettest.Cluster
	// scratch is a folder. The others are files.
	scratch, helmProgram, adminKubeconfig, auditLog string
)

func TestMain(m *testing.M) {
	hub.BeTheCommand()
	suite.ExitIfShort()
	ctrl.SetLogger(logr.Discard())
	if err := runTests(context.Background(), m); err != nil {
		log.Fatal(err)
	}
}

func runTests(ctx context.Context, m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "skein-deploy-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := startFleet(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()
	if err := install(ctx); err != nil {
		return err
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with code %d", code)
	}
	return nil
}

func startFleet(ctx context.Context) error {
	scheme := runtime.NewScheme()
	flags, err := certificates.AggregatorFlags(scratch)
	if err := errors.Join(err, registrationv1.AddToScheme(scheme), multicluster.AddToScheme(scheme), projection.AddToScheme(scheme)); err != nil {
		return err
	}
	auditLog = filepath.Join(scratch, "audit.log")
	flags["audit-policy-file"], flags["audit-log-path"] = "testdata/audit.yaml", auditLog
	flags["audit-log-maxsize"] = "0" // Both servers append to the file.
	fleet, err = fleettest.Start(ctx, fleettest.Options{Members: []string{"east"}, Namespace: home, Scheme: scheme, APIServerFlags: flags})
	return err
}

func install(ctx context.Context) error {
	east = fleet.Member("east")
	prefix, err := process.Install(ctx, "kubernetes-helm", "4")
	if err != nil {
		return err
	}
	helmProgram = filepath.Join(prefix, "bin", "helm")
	if adminKubeconfig, err = hub.WriteKubeconfig(scratch, fleet.Hub.Config()); err != nil {
		return err
	}
	for _, name := range []string{exported, imported, datasources} {
		if err := fleet.Hub.Client().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return err
		}
	}
	_, err = helm(ctx, "install", release, chart, "--namespace", home, "--values", "testdata/values.yaml")
	return err
}

// helm runs as the hub's administrator, with none of the developer's settings. An error has the output too.
func helm(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, helmProgram, args...)
	cmd.Env = []string{"HOME=" + scratch, "KUBECONFIG=" + adminKubeconfig}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("helm %q: %w\n%s", args, err, output)
	}
	return string(output), err
}
