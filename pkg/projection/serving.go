package projection

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/endpoint"
	"github.com/skein/skein/pkg/projection/internal/metrics"
	"github.com/skein/skein/pkg/projection/internal/store"
)

// serving is one running version of a projection, with its connections and handlers.
type serving struct {
	config
	db       *database.Client
	store    *store.Store
	endpoint *endpoint.Endpoint
	series   *metrics.Projection

	stopWatches context.CancelFunc
	// busy counts the poller, and the requests that are not watches.
	busy sync.WaitGroup
}

// open starts a version of a projection. It sends nothing to the database.
func (c *Controller) open(ctx context.Context, of id, from config) (*serving, error) {
	s, changed := &serving{config: from}, func() { c.reports.Add(of) }
	var err error
	if s.db, err = c.opts.Pools.pools.Open(database.Source{Driver: from.plan.Spec.DataSource.Driver, DSN: from.dsn}, from.plan.Pool, c.series, changed); err != nil {
		return nil, fmt.Errorf("spec.dataSource: %w", err)
	}
	s.series = c.series.Projection(of.name, from.plan.Resource.GroupResource().String())
	if s.store, err = store.New(from.plan, s.db, s.series, changed); err == nil {
		s.endpoint, err = endpoint.New(from.plan, s.store, c.opts.Router.permission)
	}
	if err != nil {
		s.series.Release()
		return nil, errors.Join(err, s.db.Close())
	}
	ctx, s.stopWatches = context.WithCancel(ctx)
	s.busy.Go(func() { s.store.Run(ctx) })
	return s, nil
}

// verify has the database prepare every statement.
func (s *serving) verify(ctx context.Context) error {
	for _, query := range s.plan.Queries {
		for _, statement := range query.Statements {
			if err := s.db.Check(ctx, statement.Statement); database.IsDown(err) {
				return fmt.Errorf("spec.dataSource: %w", err)
			} else if err != nil {
				return fmt.Errorf("%s: %w", statement.Field, err)
			}
		}
	}
	return nil
}

func (s *serving) warn(log *zap.Logger) {
	if s.db.AllowsPlaintext() {
		log.Warn("The DSN allows a connection without TLS")
	}
	for _, hint := range s.plan.Hints {
		log.Warn("The projection may be mistaken", zap.String("detail", hint))
	}
}

// retire ends the watches of a version that the router no longer has, and releases the rest once its requests are answered.
func (c *Controller) retire(ctx context.Context, s *serving) {
	if s == nil {
		return
	}
	s.stopWatches()
	c.running.Go(func() {
		s.busy.Wait()
		if err := s.db.Close(); err != nil {
			logging.From(ctx).Warn("Cannot close the database's connections", zap.Error(err))
		}
		s.series.Release()
	})
}
