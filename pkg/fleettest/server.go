package fleettest

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv"
)

var errStopped = errors.New("its API server was stopped for good")

// server is one cluster's kube-apiserver, with an administrator's access to it.
type server struct {
	servers *servers
	dir     string // has the certificates and keys
	address string // of config, which never changes
	http1   bool
	config  *rest.Config
	client  client.WithWatch
	dialer  *connrotation.Dialer // of client
	backend atomic.Pointer[backend]

	mu        sync.Mutex     // held while the backend is stopped or replaced
	forwarder *testenv.Proxy // listens at address once the backend has moved to another
	bump      int64          // what the last restore added to the revision
	stopped   bool
}

// backend is the kube-apiserver process that serves a cluster now.
type backend struct {
	*process
	address string
	etcd    *etcd
}

func (s *server) start(ctx context.Context) (err error) {
	s.dialer = connrotation.NewDialer((&net.Dialer{}).DialContext)
	own := rest.CopyConfig(s.config)
	own.Dial = s.dialer.DialContext
	if s.client, err = client.NewWithWatch(own, client.Options{Scheme: s.servers.opts.Scheme}); err != nil {
		return err
	}
	return s.startBackend(ctx, s.address, s.servers.etcd)
}

// startBackend starts a kube-apiserver. Once that is ready, the proxies send new connections to it.
func (s *server) startBackend(ctx context.Context, address string, store *etcd) error {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	api, closeConnections, err := s.discoveryAt(address)
	if err != nil {
		return err
	}
	defer closeConnections()
	started, err := startProcess(ctx, filepath.Join(s.servers.binaries, "kube-apiserver"), s.args(store.url, port), func(ctx context.Context) error {
		return api.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	s.backend.Store(&backend{process: started, address: address, etcd: store})
	return nil
}

func (s *server) discoveryAt(address string) (api *discovery.DiscoveryClient, closeConnections func(), err error) {
	dialer := connrotation.NewDialer((&net.Dialer{}).DialContext)
	config := rest.CopyConfig(s.config)
	config.Host, config.Dial = "https://"+address, dialer.DialContext
	api, err = discovery.NewDiscoveryClientForConfig(config)
	return api, dialer.CloseAll, err
}

func (s *server) backendAddress() string { return s.backend.Load().address }

// withBackend calls do while nothing else stops or replaces the backend.
func (s *server) withBackend(ctx context.Context, do func(*backend) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errStopped
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do(s.backend.Load())
}

func (s *server) restart(ctx context.Context) error {
	return s.withBackend(ctx, func(old *backend) error {
		s.dialer.CloseAll()
		if err := old.shutDown(); err != nil {
			return err
		}
		return s.startBackend(context.WithoutCancel(ctx), old.address, old.etcd)
	})
}

func (s *server) compact(ctx context.Context) error {
	err := s.withBackend(ctx, func(b *backend) error { return b.etcd.compact(ctx) })
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

func (s *server) stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil
	}
	s.stopped = true
	err := s.killBackend(s.backend.Load())
	if s.forwarder != nil {
		err = errors.Join(err, s.forwarder.Close())
	}
	return err
}

// killBackend kills an API server, and its etcd unless that is the shared one.
func (s *server) killBackend(b *backend) error {
	s.dialer.CloseAll()
	err := b.kill()
	if b.etcd != s.servers.etcd {
		err = errors.Join(err, b.etcd.kill())
	}
	return err
}
