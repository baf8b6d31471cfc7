package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/skein/skein/internal/util/goroutine"
)

// ProxyMode is how the network behaves.
type ProxyMode int

const (
	// Open passes everything.
	Open ProxyMode = iota
	// Cut closes every connection, old and new.
	Cut
	// Hung accepts connections and passes nothing, in either direction.
	Hung
	// Reset is Cut with a TCP reset for each new connection, as from a load balancer with no backend.
	Reset
)

// Proxy forwards TCP connections. It can be cut, hung, throttled or silenced.
type Proxy struct {
	listener   net.Listener
	target     func() string
	stop       context.CancelFunc
	goroutines goroutine.Group
	limiters   [2]atomic.Pointer[rate.Limiter] // by direction; nil unless throttled

	mu          sync.Mutex
	mode        ProxyMode
	flowing     chan struct{} // closed unless the mode is Hung
	connections map[*connection]struct{}
}

// StartProxy listens on a free port. ctx bounds the start only: the proxy runs until Close.
func StartProxy(ctx context.Context, target string) (*Proxy, error) {
	return StartProxyAt(ctx, "127.0.0.1:0", func() string { return target })
}

// StartProxyAt is StartProxy with a given address, and a target that is looked up for each new connection.
func StartProxyAt(ctx context.Context, address string, target func() string) (*Proxy, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("starting a proxy to %s: %w", target(), err)
	}
	p := &Proxy{listener: listener, target: target, flowing: make(chan struct{}), connections: map[*connection]struct{}{}}
	close(p.flowing)
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.goroutines.Go(func() { p.accept(ctx) })
	return p, nil
}

// Addr returns the host and port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Connections returns how many clients are connected.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.connections)
}

// Set changes the mode. Data that a hang held back flows on when the mode is Open again.
func (p *Proxy) Set(mode ProxyMode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if mode == Cut || mode == Reset {
		for conn := range p.connections {
			conn.close()
		}
	}
	switch {
	case mode == Hung && p.mode != Hung:
		p.flowing = make(chan struct{})
	case mode != Hung && p.mode == Hung:
		close(p.flowing)
	}
	p.mode = mode
}

// Throttle limits each direction to a rate that all connections share. A rate of 0 or less lifts the limit.
func (p *Proxy) Throttle(bytesPerSecond int) {
	const piecesPerSecond = 20
	for way := range p.limiters {
		var limiter *rate.Limiter
		if bytesPerSecond > 0 {
			limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), max(1, bytesPerSecond/piecesPerSecond))
		}
		p.limiters[way].Store(limiter)
	}
}

// Silence makes the connections that are open now drop all data from here on. New connections work.
// A silent connection stays open until its client closes it or the proxy is cut.
func (p *Proxy) Silence() { p.each((*connection).silence) }

// SilenceStreams is Silence for the open connections on which the server goes on sending without a new request, as for
// a watch over HTTP/1.1. It spares a connection whose client waits for an answer, or is the next to send.
func (p *Proxy) SilenceStreams() { p.each((*connection).silenceIfStream) }

func (p *Proxy) each(do func(*connection)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.connections {
		do(conn)
	}
}

// Close ends all connections and waits for them. It may be called twice.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	p.stop()
	p.goroutines.Wait()
	return err
}

func (p *Proxy) accept(ctx context.Context) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		if !p.goroutines.Go(func() { p.serve(ctx, client) }) {
			hangUp(client)
		}
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { hangUp(client) })
	conn := &connection{close: cancel}

	p.mu.Lock()
	mode := p.mode
	p.connections[conn] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.connections, conn)
	}()
	if tcp, ok := client.(*net.TCPConn); ok && mode == Reset && tcp.SetLinger(0) != nil {
		return // It is closed already.
	}
	if mode == Cut || mode == Reset {
		return
	}
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.target())
	if err != nil {
		return // The client sees its connection closed, as it would with no proxy in between.
	}
	context.AfterFunc(ctx, func() { hangUp(server) })

	var directions sync.WaitGroup
	directions.Go(func() { p.forward(ctx, conn, fromClient, client, server) })
	directions.Go(func() { p.forward(ctx, conn, fromServer, server, client) })
	directions.Wait()
}

// forward keeps reading through a hang, so that a client that gives up is noticed.
func (p *Proxy) forward(ctx context.Context, conn *connection, way direction, from, to net.Conn) {
	const chunkSize, chunksHeld = 16 << 10, 256
	chunks, ended := make(chan []byte, chunksHeld), make(chan struct{})
	var reader sync.WaitGroup
	defer reader.Wait()
	defer func() {
		// The client of a silent connection does not learn that the server has closed it.
		if way == fromClient || conn.passes(way) {
			conn.close()
		}
	}()
	reader.Go(func() {
		defer close(ended)
		defer close(chunks)
		buffer := make([]byte, chunkSize)
		for {
			n, err := from.Read(buffer)
			select {
			case chunks <- append([]byte(nil), buffer[:n]...):
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	})

	for chunk := range chunks {
		if !p.awaitFlow(ctx, ended) {
			return
		}
		if conn.passes(way) && p.write(ctx, way, to, chunk) != nil {
			conn.close()
			return
		}
	}
}

// awaitFlow waits out a hang. It returns false if the connection ends first.
func (p *Proxy) awaitFlow(ctx context.Context, ended <-chan struct{}) bool {
	p.mu.Lock()
	flowing, hung := p.flowing, p.mode == Hung
	p.mu.Unlock()
	if hung {
		select {
		case <-flowing:
		case <-ended:
			return false
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// write sends data in small pieces while the proxy is throttled, so that the connections take turns.
func (p *Proxy) write(ctx context.Context, way direction, to net.Conn, data []byte) error {
	for len(data) > 0 {
		size := len(data)
		if limiter := p.limiters[way].Load(); limiter != nil {
			size = min(size, limiter.Burst())
			if err := limiter.WaitN(ctx, size); err != nil {
				return err
			}
		}
		if _, err := to.Write(data[:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func hangUp(conn net.Conn) {
	_ = conn.Close() // The other side learns of it by its own error.
}
