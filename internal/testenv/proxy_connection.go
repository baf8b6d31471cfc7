package testenv

import (
	"context"
	"sync"
)

type direction int

const (
	fromClient direction = iota
	fromServer
)

// connection is the state of one connection through a proxy.
type connection struct {
	close context.CancelFunc

	mu     sync.Mutex
	last   direction // of the latest data
	silent bool
	// maybeStream makes the connection silent if the server is the next to send.
	maybeStream bool
}

func (c *connection) silence() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent = true
}

func (c *connection) silenceIfStream() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maybeStream = c.last == fromServer
}

// passes notes that one side has sent something, and says whether the other side gets it.
func (c *connection) passes(way direction) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent = c.silent || c.maybeStream && way == fromServer
	c.last, c.maybeStream = way, false
	return !c.silent
}
