package database

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/metrics"
)

// Settings are what one projection asks of a pool. A duration of zero is no limit, or no pings.
type Settings struct {
	MaxOpen, MaxIdle                    int
	MaxLifetime, MaxIdleTime, KeepAlive time.Duration
	Prepared                            bool
}

// shared returns the settings that serve both: the larger pool, and the shorter times.
func (s Settings) shared(other Settings) Settings {
	shorter := func(a, b time.Duration) time.Duration {
		if a == 0 || b == 0 {
			return max(a, b)
		}
		return min(a, b)
	}
	return Settings{
		MaxOpen: max(s.MaxOpen, other.MaxOpen), MaxIdle: max(s.MaxIdle, other.MaxIdle),
		MaxLifetime: shorter(s.MaxLifetime, other.MaxLifetime), MaxIdleTime: shorter(s.MaxIdleTime, other.MaxIdleTime),
		KeepAlive: shorter(s.KeepAlive, other.KeepAlive),
	}
}

// Pools has one pool for each driver and DSN that a Client uses. Its zero value puts no cap on their size.
type Pools struct {
	// MaxOpen caps the connections of each pool.
	MaxOpen int

	mu   sync.Mutex
	open map[Source]*pool
}

// Source is a database.
type Source struct {
	Driver v1alpha1.Driver
	DSN    string
}

// Open connects to nothing yet. It calls changed, which must not block, when Client.Down may give another answer.
func (p *Pools) Open(source Source, settings Settings, series *metrics.Projections, changed func()) (*Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := p.open[source]
	if shared == nil {
		var err error
		if shared, err = newPool(source, series); err != nil {
			return nil, fmt.Errorf("the DSN cannot be used with the driver %s: %w", source.Driver, err)
		}
		if p.open == nil {
			p.open = map[Source]*pool{}
		}
		p.open[source] = shared
	}
	if p.MaxOpen > 0 {
		settings.MaxOpen = min(settings.MaxOpen, p.MaxOpen)
	}
	client := &Client{pool: shared, settings: settings, changed: changed}
	client.Close = sync.OnceValue(func() error { return errors.Join(client.prepared.close(), p.release(source, client)) })
	shared.join(client)
	return client, nil
}

func (p *Pools) release(source Source, client *Client) error {
	p.mu.Lock()
	unused := client.pool.leave(client)
	if unused {
		delete(p.open, source)
	}
	p.mu.Unlock()
	if unused {
		return client.pool.close()
	}
	return nil
}
