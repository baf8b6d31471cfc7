// Package projection_test runs skein projection serve behind a real kube-apiserver, over a real PostgreSQL.
//
// One process serves most tests, each of which has an API group and a database of its own. It runs as the account
// of examples/projection/rbac.yaml. The tests that restart it, or that start the cluster's controllers, are not parallel.
package projection_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/accounts"
	"github.com/skein/skein/test/internal/certificates"
	"github.com/skein/skein/test/internal/databases"
	"github.com/skein/skein/test/internal/hub"
)

// home is the namespace of the server's account, its Service and the Secrets that it may read.
const home, account = "kube-crisp", "kube-crisp-apiserver"

var (
	fleet    *fleettest.Fleet
	postgres *databases.Servers
	shared   *server
	// programs is the folder of kubectl and kube-controller-manager. auditLog is a file.
	programs, auditLog string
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
	dir, err := os.MkdirTemp("", "skein-projection-")
	if err != nil {
		return err
	}
	var starting errgroup.Group
	starting.Go(func() error { return startCluster(ctx, dir) })
	starting.Go(func() (err error) {
		benchmarking := flag.Lookup("test.bench").Value.String() != ""
		postgres, err = databases.Start(ctx, databases.Options{Drivers: []string{databases.Postgres}, Durable: benchmarking})
		return err
	})
	if err = starting.Wait(); err == nil {
		err = serve(ctx, m, dir)
	}
	if fleet != nil {
		err = errors.Join(err, fleet.Stop())
	}
	if postgres != nil {
		err = errors.Join(err, postgres.Close())
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func startCluster(ctx context.Context, dir string) (err error) {
	if programs, err = testenv.ServersDir(ctx, os.Stderr); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	flags, err := certificates.AggregatorFlags(dir)
	if err := errors.Join(err, registrationv1.AddToScheme(scheme)); err != nil {
		return err
	}
	auditLog = filepath.Join(dir, "audit.log")
	flags["audit-policy-file"], flags["audit-log-path"] = "testdata/audit.yaml", auditLog
	fleet, err = fleettest.Start(ctx, fleettest.Options{
		Scheme:         scheme,
		CRDs:           fleettest.CRDs{Paths: []string{"../../../deploy/crds/crisp.kubecrisp.io_customresourceprojections.yaml"}},
		APIServerFlags: flags,
	})
	if err != nil {
		return err
	}
	roles, err := yaml.ReadManifests([]string{"../../../examples/projection/rbac.yaml"}, false, nil)
	for _, document := range roles {
		err = errors.Join(err, fleet.Hub.Client().Create(ctx, document.Object))
	}
	return err
}

// serve runs the tests with the shared server running. The cluster checks that server's certificate.
func serve(ctx context.Context, m *testing.M, dir string) error {
	certificate, key, err := certificates.Write(dir, account+"."+home+".svc")
	if err != nil {
		return err
	}
	shared, err = newServer(ctx, dir, account, "--tls-cert-file", certificate, "--tls-private-key-file", key,
		"--apiservice-ca-bundle-file", certificate, "--projection-group-suffixes", "example.com", "--has-peers")
	if err == nil {
		err = shared.start()
	}
	if err != nil {
		return err
	}
	if code := m.Run(); code != 0 {
		err = fmt.Errorf("the tests ended with code %d", code)
	}
	return errors.Join(err, shared.stop())
}

// configOf returns the access of a ServiceAccount.
func configOf(ctx context.Context, namespace, name string) (*rest.Config, error) {
	return accounts.Config(ctx, fleet.Hub.Client(), fleet.Hub.Config(), namespace, name)
}
