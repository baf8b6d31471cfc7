package database

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/projection/internal/metrics"
)

const (
	connectTimeout = 5 * time.Second
	// recoveryInterval is how often a database that is down is tried, so that its return is seen without a request.
	recoveryInterval = time.Second
)

// pool holds the connections to one database, and tracks whether it is reachable.
type pool struct {
	target
	dialect Dialect
	dsn     string
	db      *sql.DB
	// zones is nil for a database without time zones.
	zones *zoneConnector
	wake  goroutine.Signal
	close func() error

	mu        sync.Mutex
	clients   map[*Client]bool
	keepAlive time.Duration
	down      error
}

func newPool(source Source, series *metrics.Projections) (*pool, error) {
	p := &pool{dialect: DialectOf(source.Driver), dsn: source.DSN, wake: goroutine.NewSignal(), clients: map[*Client]bool{}}
	var err error
	if p.target, err = p.dialect.parse(source.DSN); err != nil {
		return nil, err
	}
	if dialect, ok := p.dialect.(zoned); ok {
		p.zones = &zoneConnector{Connector: p.connector, dialect: dialect}
		p.connector = p.zones
	}
	p.db = sql.OpenDB(boundedConnector{p.connector})
	// A hash of the whole DSN would let whoever reads the metrics test guesses at the password.
	hash := sha256.Sum256([]byte(p.withoutPassword()))
	forget := series.Pool(fmt.Sprintf("%s-%x", source.Driver, hash[:4]), func() (inUse, idle int) {
		stats := p.db.Stats()
		return stats.InUse, stats.Idle
	})

	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { p.watch(ctx) })
	p.close = func() error {
		stop()
		watching.Wait()
		forget()
		return p.explain(context.Background(), p.db.Close())
	}
	return p, nil
}

func (p *pool) withoutPassword() string {
	if p.password != "" && !strings.Contains(p.dsn, p.password) {
		return p.dsn[strings.LastIndexByte(p.dsn, '@')+1:] // The password is escaped in the DSN, so drop everything before the host.
	}
	return strings.ReplaceAll(p.dsn, p.password, "")
}

func (p *pool) join(client *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[client] = true
	p.configure()
}

func (p *pool) leave(client *Client) (unused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, client)
	p.configure()
	return len(p.clients) == 0
}

func (p *pool) configure() {
	var settings Settings
	for client := range p.clients {
		settings = settings.shared(client.settings)
	}
	p.db.SetMaxOpenConns(settings.MaxOpen)
	p.db.SetMaxIdleConns(settings.MaxIdle)
	p.db.SetConnMaxLifetime(settings.MaxLifetime)
	p.db.SetConnMaxIdleTime(settings.MaxIdleTime)
	p.keepAlive = settings.KeepAlive
	p.wake.Raise()
}

// recordResult classifies the error of a call, and updates whether the database is down.
func (p *pool) recordResult(ctx context.Context, err error) error {
	err = p.explain(ctx, err)
	if errors.Is(err, context.Canceled) || Is(err, TimedOut) {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if IsDown(err) == (p.down != nil) {
		return err
	}
	if p.down = nil; IsDown(err) {
		p.down = err
	}
	p.wake.Raise()
	for client := range p.clients {
		client.changed()
	}
	return err
}

func (p *pool) watch(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-p.nextPing():
			p.pingIdle(ctx)
		case <-p.wake:
		case <-ctx.Done():
		}
	}
}

func (p *pool) nextPing() <-chan time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.down != nil:
		return time.After(recoveryInterval)
	case p.keepAlive > 0:
		return time.After(p.keepAlive)
	default:
		return nil
	}
}

// pingIdle pings every idle connection. It holds each until the end, or the pool would return the same one again. A failed ping drops its
// connection.
func (p *pool) pingIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	var held []*sql.Conn
	for range max(p.db.Stats().Idle, 1) {
		conn, err := p.db.Conn(ctx)
		if err == nil {
			held, err = append(held, conn), conn.PingContext(ctx)
		}
		if p.recordResult(ctx, err) != nil || p.db.Stats().Idle == 0 {
			break
		}
	}
	for _, conn := range held {
		_ = conn.Close() // Its only error is that a failed ping has closed it already.
	}
}

// boundedConnector gives connecting its own timeout, so that an unreachable database is not mistaken for a slow query.
type boundedConnector struct{ driver.Connector }

func (c boundedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, connectError{err}
	}
	return conn, nil
}

func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
