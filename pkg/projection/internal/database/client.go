package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// Client is one projection's handle on a shared pool.
type Client struct {
	// Close releases the pool, and closes it if no other client is left.
	Close func() error

	pool     *pool
	settings Settings
	changed  func()
	prepared preparedSet

	list       sqltext.Statement
	listValues Values
	// listZones has every column of the list's last result.
	listZones atomic.Pointer[rowmap.Zones]
}

// Down returns why the database could not be used when it was last tried, or nil.
func (c *Client) Down() error {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.pool.down
}

// AllowsPlaintext reports whether the DSN allows a connection over a network without TLS.
func (c *Client) AllowsPlaintext() bool { return c.pool.plaintext }

// MaxOpen is the number of connections that the client was granted.
func (c *Client) MaxOpen() int { return c.settings.MaxOpen }

// Check has the database parse and plan a statement, without running it.
func (c *Client) Check(ctx context.Context, statement sqltext.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	conn, err := c.pool.db.Conn(ctx)
	if err != nil {
		return c.pool.recordResult(ctx, err)
	}
	err = c.pool.dialect.check(ctx, conn, statement.SQL)
	return c.pool.recordResult(ctx, errors.Join(err, conn.Close()))
}

// Session returns a session that runs statements outside any transaction.
func (c *Client) Session() Session { return Session{client: c} }

// Isolation says what a transaction is for.
type Isolation int

// The isolations.
const (
	// Atomic writes all or nothing.
	Atomic Isolation = iota
	// Guarded also fails if a row that it has read is changed before it writes.
	Guarded
	// Snapshot only reads, and sees one state.
	Snapshot
)

// Transact commits if work succeeds, and otherwise returns its error as it is.
func (c *Client) Transact(ctx context.Context, isolation Isolation, work func(Session) error) error {
	var options sql.TxOptions
	switch isolation {
	case Atomic:
	case Guarded:
		options.Isolation = c.pool.dialect.guardedIsolation()
	case Snapshot:
		options = sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	tx, err := c.pool.db.BeginTx(ctx, &options)
	if err != nil {
		return c.pool.recordResult(ctx, err)
	}
	// A rollback fails only after a commit, or with its connection, which undoes the transaction too.
	defer func() { _ = tx.Rollback() }()
	if err := work(Session{client: c, tx: tx}); err != nil {
		return err
	}
	return c.pool.recordResult(ctx, tx.Commit())
}

// Listen holds a connection of its own until ctx ends or the connection fails.
func (c *Client) Listen(ctx context.Context, channel string, listening, notified func()) error {
	dialect, ok := c.pool.dialect.(listener)
	if !ok {
		return fmt.Errorf("the database cannot listen on %s", channel)
	}
	return c.pool.explain(ctx, dialect.listen(ctx, c.pool.dsn, channel, listening, notified))
}
