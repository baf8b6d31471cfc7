package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// selfSignedLife only needs to be longer than the process runs, since the key is never stored.
const selfSignedLife = 10 * 365 * 24 * time.Hour

// identity is the server's certificate and its CA. The CA is empty if callers should use the system's roots.
type identity struct {
	certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	authority   func() ([]byte, error)
}

func newIdentity(ctx context.Context, running *errgroup.Group, dir, address string) (identity, error) {
	if dir == "" {
		return selfSigned(address)
	}
	watcher, err := certwatcher.New(keyPairIn(dir))
	if err != nil {
		return identity{}, fmt.Errorf("--search-cert-dir: %w", err)
	}
	running.Go(func() error { return watcher.Start(ctx) })
	return identity{watcher.GetCertificate, func() ([]byte, error) {
		authority, err := os.ReadFile(filepath.Join(dir, authorityKey))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return authority, err
	}}, nil
}

func keyPairIn(dir string) (certificate, key string) {
	return filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey)
}

// selfSigned also names the loopback interface, for kubectl port-forward.
func selfSigned(address string) (identity, error) {
	parsed, err := ParseURL(address)
	if err != nil {
		return identity{}, err
	}
	chain, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{
		Host: parsed.Hostname(), AlternateDNS: []string{"localhost"}, AlternateIPs: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, MaxAge: selfSignedLife,
	})
	if err != nil {
		return identity{}, fmt.Errorf("making a certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	return identity{func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, func() ([]byte, error) { return chain, nil }}, err
}
