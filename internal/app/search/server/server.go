// Package server serves the catalog over HTTPS, in Kubernetes' list format and under Karmada's path.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/util/logging"
)

// Path is where Kubernetes' own paths begin.
const Path = "/apis/search.karmada.io/v1alpha1/search/cache"

// DefaultBindAddress is a free port that only this machine reaches.
const DefaultBindAddress = "127.0.0.1:0"

const (
	readTimeout = 10 * time.Second
	idleTimeout = 90 * time.Second
	maxHeader   = 256 << 10
)

// Options say where the API is served.
type Options struct {
	BindAddress string
	// URL is where callers reach it. The default is the address that it is bound to.
	URL string
	// CertDir has tls.crt, tls.key and, for a private CA, ca.crt. The default is a certificate that is made at the start.
	CertDir string
}

// Validate names the flag that is wrong.
func (o Options) Validate() error {
	host, _, err := net.SplitHostPort(o.BindAddress)
	if err != nil {
		return fmt.Errorf("--search-bind-address: %w", err)
	}
	// Check the certificate now, or a standby replica would fail only when it becomes the leader.
	if o.CertDir != "" {
		if _, err := tls.LoadX509KeyPair(keyPairIn(o.CertDir)); err != nil {
			return fmt.Errorf("--search-cert-dir: %w", err)
		}
	}
	if o.URL != "" {
		if _, err := ParseURL(o.URL); err != nil {
			return fmt.Errorf("--search-url: %w", err)
		}
	} else if host == "" || net.ParseIP(host).IsUnspecified() {
		return errors.New("--search-bind-address names no one address; say where callers reach it with --search-url")
	}
	return nil
}

// ParseURL takes only https, since callers send their credentials there.
func ParseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		return nil, errors.New("it must be an https URL with no user or query, such as https://search.example.com:8443")
	}
	return parsed, nil
}

// Server runs on the hub's leader, which alone has the catalog.
type Server struct {
	Options
	Hub manager.Manager
	// Namespace is where the address is published.
	Namespace string
	Catalog   *catalog.Catalog
	Metrics   *metrics.Search
	// Planned must be closed before the server starts.
	Planned <-chan struct{}
	// Published gets nil when callers can find the address, and the reason when they cannot.
	Published func(error)
}

// Start implements manager.Runnable.
func (s *Server) Start(ctx context.Context) error {
	select {
	case <-s.Planned:
	case <-ctx.Done():
		return nil
	}
	ctx = logging.Into(ctx, logging.Unwrap(s.Hub.GetLogger()))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.BindAddress)
	if err != nil {
		return fmt.Errorf("--search-bind-address: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	if err := s.serve(ctx, running, listener); err != nil {
		stop()
		return errors.Join(fmt.Errorf("serving the search API: %w", err), listener.Close(), running.Wait())
	}
	return running.Wait()
}

func (s *Server) serve(ctx context.Context, running *errgroup.Group, listener net.Listener) error {
	address := s.URL
	if address == "" {
		address = "https://" + listener.Addr().String()
	}
	identity, err := newIdentity(ctx, running, s.CertDir, address)
	if err != nil {
		return err
	}
	hub, err := kubernetes.NewForConfigAndClient(s.Hub.GetConfig(), s.Hub.GetHTTPClient())
	if err != nil {
		return err
	}
	accessChecker, err := newAccessChecker(ctx, running, hub)
	if err != nil {
		return err
	}
	errorLog, err := zap.NewStdLogAt(logging.From(ctx), zap.DebugLevel)
	if err != nil {
		return err
	}

	server := s.newHTTPServer(ctx, newAPI(s.Catalog, accessChecker), identity, errorLog)
	running.Go(func() error {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serving the search API: %w", err)
		}
		return nil
	})
	running.Go(func() error {
		logging.From(ctx).Info("Serving the search API", zap.String("url", address+Path))
		s.keepPublished(ctx, hub, address, identity)
		return server.Close()
	})
	return nil
}

func (s *Server) newHTTPServer(ctx context.Context, handler http.Handler, identity identity, errorLog *log.Logger) *http.Server {
	return &http.Server{
		Handler:     promhttp.InstrumentHandlerCounter(s.Metrics.Requests, handler),
		BaseContext: func(net.Listener) context.Context { return ctx },
		// The accessChecker verifies a client's certificate, against the hub's current CA.
		TLSConfig:   &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: identity.certificate, ClientAuth: tls.RequestClientCert},
		ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader, ErrorLog: errorLog,
	}
}
