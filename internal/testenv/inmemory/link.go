package inmemory

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

var errCut = errors.New("the test has cut the connection")

// Link is an http.RoundTripper to a server that a test can cut.
type Link struct {
	server *Server

	mu         sync.Mutex
	connection context.Context
	cut        context.CancelCauseFunc
}

// NewLink returns a link that works.
func NewLink(server *Server) *Link {
	l := &Link{server: server}
	l.connection, l.cut = context.WithCancelCause(context.Background())
	return l
}

// RoundTrip implements http.RoundTripper.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) {
	return l.server.roundTrip(l.current(), req)
}

func (l *Link) current() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connection
}

// Cut breaks the open watches, and fails each request until Heal.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut(errCut)
}

// Heal undoes Cut.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connection.Err() != nil {
		l.connection, l.cut = context.WithCancelCause(context.Background())
	}
}

// IsCut reports whether requests fail.
func (l *Link) IsCut() bool { return l.current().Err() != nil }
