package store

import (
	"context"
	"sync"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// locks lets one request at a time read and write an object. Its zero value has none held.
type locks struct {
	mu   sync.Mutex
	held map[rowmap.Key]*lock
}

type lock struct {
	turn  chan struct{}
	users int
}

func (l *locks) lock(ctx context.Context, key rowmap.Key) (unlock func(), err error) {
	own := l.count(key, 1)
	select {
	case own.turn <- struct{}{}:
		return func() {
			<-own.turn
			l.count(key, -1)
		}, nil
	case <-ctx.Done():
		l.count(key, -1)
		return nil, ctx.Err()
	}
}

func (l *locks) count(key rowmap.Key, users int) *lock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[rowmap.Key]*lock{}
	}
	own := l.held[key]
	if own == nil {
		own = &lock{turn: make(chan struct{}, 1)}
		l.held[key] = own
	}
	if own.users += users; own.users == 0 {
		delete(l.held, key)
	}
	return own
}
