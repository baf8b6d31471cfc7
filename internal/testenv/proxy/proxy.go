// Package proxy is a TCP proxy on the loopback interface whose network can be cut or hung.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/skein/skein/internal/util/goroutine"
)

// Mode is how the network behaves.
type Mode int

const (
	// Open passes everything.
	Open Mode = iota
	// Cut closes every connection, old and new.
	Cut
	// Hung accepts connections and passes nothing, in either direction.
	Hung
	// Reset is Cut with a TCP reset for each new connection, as from a load balancer with no backend.
	Reset
)

// Proxy forwards connections to one address.
type Proxy struct {
	listener   net.Listener
	target     string
	stop       context.CancelFunc
	goroutines goroutine.Group

	mu      sync.Mutex
	mode    Mode
	flowing chan struct{} // closed unless the mode is Hung
	clients map[net.Conn]context.CancelFunc
}

// Start listens on a free port. ctx bounds the start only: the proxy runs until Close.
func Start(ctx context.Context, target string) (*Proxy, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting a proxy to %s: %w", target, err)
	}
	p := &Proxy{listener: listener, target: target, flowing: make(chan struct{}), clients: map[net.Conn]context.CancelFunc{}}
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
	return len(p.clients)
}

// Set changes the mode. Data that a hang held back flows on when the mode is Open again.
func (p *Proxy) Set(mode Mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if mode == Cut || mode == Reset {
		for _, end := range p.clients {
			end()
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

	p.mu.Lock()
	mode := p.mode
	p.clients[client] = cancel
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}()
	if tcp, ok := client.(*net.TCPConn); ok && mode == Reset && tcp.SetLinger(0) != nil {
		return // It is closed already.
	}
	if mode == Cut || mode == Reset {
		return
	}
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return // The client sees its connection closed, as it would with no proxy in between.
	}
	context.AfterFunc(ctx, func() { hangUp(server) })

	var directions sync.WaitGroup
	directions.Go(func() { p.forward(ctx, cancel, client, server) })
	directions.Go(func() { p.forward(ctx, cancel, server, client) })
	directions.Wait()
}

// forward keeps reading through a hang, so that a client that gives up is noticed.
func (p *Proxy) forward(ctx context.Context, end context.CancelFunc, from, to net.Conn) {
	const chunkSize, chunksHeld = 16 << 10, 256
	chunks, ended := make(chan []byte, chunksHeld), make(chan struct{})
	var reader sync.WaitGroup
	defer reader.Wait()
	defer end()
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
		if !p.passes(ctx, ended) {
			return
		}
		if _, err := to.Write(chunk); err != nil {
			return
		}
	}
}

// passes waits out a hang, unless the connection ends first.
func (p *Proxy) passes(ctx context.Context, ended <-chan struct{}) bool {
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

func hangUp(conn net.Conn) {
	_ = conn.Close() // The other side learns of it by its own error.
}
