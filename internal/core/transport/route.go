package transport

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/skein/skein/internal/util/goroutine"
)

// SameRoute reports whether two configurations of one address are sure to lead to one cluster.
// A proxy or a gateway can lead it elsewhere, and another cluster has another CA.
func SameRoute(a, b *rest.Config) bool {
	return a.ServerName == b.ServerName && proxyOf(a) == proxyOf(b) && shareCA(a.CAData, b.CAData)
}

func proxyOf(config *rest.Config) string {
	if proxy, err := ProxyOf(config); err == nil && proxy != nil {
		return proxy.Host
	}
	return ""
}

// ProxyOf returns what config's own Proxy, which may be users' code, says of its server.
func ProxyOf(config *rest.Config) (proxy *url.URL, err error) {
	if config.Proxy == nil {
		return nil, nil
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	err = goroutine.Recover(func() (err error) {
		proxy, err = config.Proxy(&http.Request{URL: server, Host: server.Host, Header: http.Header{}})
		return err
	})
	return proxy, err
}

// shareCA holds for a CA that is being rotated, which is bundled with its successor, and where either side names none.
func shareCA(a, b []byte) bool {
	inA, errA := cert.ParseCertsPEM(a)
	inB, errB := cert.ParseCertsPEM(b)
	return errA != nil || errB != nil || slices.ContainsFunc(inA, func(x *x509.Certificate) bool {
		return slices.ContainsFunc(inB, func(y *x509.Certificate) bool {
			return bytes.Equal(x.RawSubjectPublicKeyInfo, y.RawSubjectPublicKeyInfo)
		})
	})
}
