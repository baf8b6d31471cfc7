// Package rows_test is the conformance suite of SQL projections: pkg/projection behind an HTTP server, over real databases.
//
// Each test has a database and a controller of its own, and serves testdata/orders.yaml with a few edits.
// What never reaches the database is tested on SQLite alone.
package rows_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"flag"
	"log"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/go-sql-driver/mysql"
	"go.uber.org/goleak"
	"k8s.io/klog/v2"
	"modernc.org/sqlite"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/test/internal/databases"
	"github.com/skein/skein/test/internal/process"
)

var (
	servers *databases.Servers
	// strayLog has what is logged without a test's context.
	strayLog process.Output
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	klog.SetLogger(loggerTo(&strayLog))
	ctrllog.SetLogger(loggerTo(&strayLog))
	var version atomic.Int64
	nextVersion := func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) { return version.Add(1), nil }
	if err := errors.Join(
		sqlite.RegisterScalarFunction("next_version", 0, nextVersion),
		mysql.SetLogger(log.New(&strayLog, "", 0)),
		flag.Set("test.parallel", "8"), // The tests mostly wait for polls. The command line still has the last word.
	); err != nil {
		return err
	}
	suite.ExitIfShort()
	if servers, err = databases.Start(context.Background(), databases.Options{}); err != nil {
		return err
	}
	m.Run()
	return errors.Join(servers.Close(), goleak.Find())
}

func loggerTo(output *process.Output) logr.Logger {
	lines := log.New(output, "", log.Lmicroseconds)
	return funcr.New(func(name, line string) { lines.Println(name, line) }, funcr.Options{Verbosity: 2})
}
