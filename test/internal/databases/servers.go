// Package databases runs a real PostgreSQL and a real MySQL for the end-to-end suites, and gives each test a database of its own.
package databases

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/test/internal/process"
)

// The drivers, as a projection names them.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// Drivers are all three.
var Drivers = []string{Postgres, MySQL, SQLite}

// Options say what to start.
type Options struct {
	// Drivers defaults to all. SQLite is always there.
	Drivers []string
	// Durable leaves each database's defaults, as a benchmark should. Otherwise nothing is flushed to disk.
	Durable bool
}

// Servers is one server of each kind. They listen on the loopback interface and ask for passwords.
type Servers struct {
	durable bool
	files   string
	running map[string]*server
	created atomic.Int64
}

// Start installs the servers if need be, and returns when they answer.
func Start(ctx context.Context, options Options) (_ *Servers, err error) {
	s := &Servers{durable: options.Durable, running: map[string]*server{}}
	if s.files, err = os.MkdirTemp("", "skein-sqlite-"); err != nil {
		return nil, err
	}
	var starting errgroup.Group
	for driver, engine := range engines {
		if options.Drivers == nil || slices.Contains(options.Drivers, driver) {
			one := &server{engine: engine}
			s.running[driver] = one
			starting.Go(func() error { return one.start(ctx, options.Durable) })
		}
	}
	if err := starting.Wait(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops the servers and removes all databases.
func (s *Servers) Close() error {
	err := os.RemoveAll(s.files)
	for _, one := range s.running {
		if one.admin != nil {
			err = errors.Join(err, one.admin.Close())
		}
		if one.process != nil {
			err = errors.Join(err, one.process.Close())
		}
	}
	return err
}

type server struct {
	engine
	process *process.Server
	address string
	admin   *sql.DB
}

func (s *server) start(ctx context.Context, durable bool) (err error) {
	if s.process, err = process.NewServer(ctx, s.conda, s.version); err != nil {
		return err
	}
	if s.relocate != nil {
		if err := s.relocate(ctx, s.process.Dir); err != nil {
			return err
		}
	}
	password := rand.Text()
	s.process.Env = []string{"PASSWORD=" + password, "TMPDIR=" + s.process.Dir}
	if err := s.process.Prepare(ctx, s.initialize); err != nil {
		return err
	}
	if s.address, err = process.FreeAddress(ctx); err != nil {
		return err
	}
	if s.admin, err = sql.Open(s.sqlDriver, s.dsn(s.administrator, password, s.address, "")); err != nil {
		return err
	}
	command := slices.Concat(s.command, []string{"--port=" + process.PortOf(s.address)})
	if !durable {
		command = append(command, s.quick...)
	}
	return s.process.Ensure(ctx, s.stop, func(ctx context.Context) bool { return s.admin.PingContext(ctx) == nil }, command...)
}
